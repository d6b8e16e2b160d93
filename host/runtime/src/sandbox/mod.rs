//! The WebAssembly engine. Nothing outside this module names wasmtime.

mod cache;
mod code;
mod imports;
mod module;
mod wasi;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::{Registry, Ticker};
use cache::Cache;
pub(crate) use imports::Terms;
pub(crate) use module::Fault;
pub use module::Module;

/// The contract, as wasmtime renders it.
pub(crate) mod wit {
    wasmtime::component::bindgen!({ world: "module", ownership: Borrowing { duplicate_if_necessary: false } });
    pub use self::sartor::policy::types::Operator;
    pub use exports::sartor::policy::policy::*;
}

/// A module that is part of sartor.
pub struct Bundled {
    /// The name that policies use.
    pub name: &'static str,
    /// The digest of its bytes.
    pub digest: &'static str,
    /// The component.
    pub bytes: &'static [u8],
    /// Its machine code, with the feature `precompiled`.
    code: Option<&'static [u8]>,
}

/// The modules that are part of sartor.
pub static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// What one call of a module may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Elapsed time; by default 2 s.
    pub time: Duration,
    /// Bytes of memory; by default 256 MiB.
    pub memory: usize,
    /// Bytes in a patch; by default 8 MiB.
    pub patch: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(2), memory: 256 << 20, patch: 8 << 20 }
    }
}

/// How to set up a [`Runtime`].
#[derive(Clone, Debug)]
pub struct Options {
    /// What one call may use.
    pub limits: Limits,
    /// Where compiled modules are kept. One that cannot be used only makes starting slower.
    pub cache_dir: Option<PathBuf>,
    /// Where `oci://` modules come from. Without it, policies cannot name any.
    pub registry: Option<Arc<dyn Registry>>,
    /// Whether traps may be caught as signals. That is faster than checking each access, but another handler of
    /// SIGSEGV or SIGILL in the process would get them.
    pub handles_signals: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            cache_dir: dirs::cache_dir().map(|cache| cache.join("sartor")),
            registry: None,
            handles_signals: true,
        }
    }
}

/// How often running modules are checked against their time limit.
const TICK: Duration = Duration::from_millis(5);

/// How many calls can run at once from the pool. More wait their turn.
const SLOTS: u32 = 128;

/// Compiles modules and runs their calls. Clones share one engine.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    engine: Engine,
    clock: Arc<Ticker>,
    linker: Linker<imports::State>,
    limits: Limits,
    cache: Option<Cache>,
    registry: Option<Arc<dyn Registry>>,
    /// By digest. A module is freed with the last set that uses it.
    loaded: Mutex<HashMap<String, Weak<Module>>>,
}

impl Runtime {
    /// Starts an engine.
    pub fn new(options: Options) -> std::io::Result<Self> {
        let failed =
            |error: wasmtime::Error| std::io::Error::other(format!("cannot start WebAssembly: {error:#}"));
        // The pool reserves much address space, which `ulimit -v` may not allow.
        let engine =
            Engine::new(&pooled(&options)).or_else(|_| Engine::new(&frugal(&options))).map_err(failed)?;
        let linker = imports::linker(&engine).map_err(failed)?;
        let ticking = engine.clone();
        let clock = Arc::new(Ticker::new("sartor-clock", TICK, move || ticking.increment_epoch()));
        clock.keep_running()?;
        let cache = options.cache_dir.and_then(|directory| Cache::open(&directory.join("compiled"), &engine));
        Ok(Self(Arc::new(Shared {
            engine,
            clock,
            linker,
            limits: options.limits,
            cache,
            registry: options.registry,
            loaded: Mutex::default(),
        })))
    }

    /// What one call may use.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// In the child of a fork, lets time limits hold again.
    pub(crate) fn survive_fork(&self) -> std::io::Result<()> {
        self.0.clock.keep_running()
    }

    /// Loads a component.
    pub fn module(&self, bytes: &[u8]) -> Result<Arc<Module>, String> {
        self.load(bytes, &crate::stored::digest(bytes))
    }

    /// Loads a bundled module.
    pub fn bundled(&self, module: &Bundled) -> Result<Arc<Module>, String> {
        self.load(module.bytes, module.digest)
    }

    pub(crate) fn fetched(
        &self,
        reference: &str,
        lock: Option<&std::path::Path>,
    ) -> Result<Arc<Module>, String> {
        let (bytes, digest) =
            self.0.registry.as_ref().ok_or("this program cannot fetch modules")?.fetch(reference, lock)?;
        self.load(&bytes, &digest)
    }

    fn load(&self, bytes: &[u8], digest: &str) -> Result<Arc<Module>, String> {
        let loaded = || self.0.loaded.lock();
        if let Some(module) = loaded().get(digest).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let module = Arc::new(Module::load(&self.0, bytes, digest)?);
        loaded().retain(|_, module| module.strong_count() > 0);
        loaded().insert(digest.into(), Arc::downgrade(&module));
        Ok(module)
    }
}

fn common(options: &Options) -> Config {
    let mut config = code::config();
    if !options.handles_signals {
        config
            .signals_based_traps(false)
            .memory_reservation(options.limits.memory as u64)
            .memory_guard_size(0);
    }
    config
}

/// Instances reuse mapped memory, of which only the pages that a call wrote are reset.
fn pooled(options: &Options) -> Config {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS).total_memories(SLOTS).total_tables(4 * SLOTS);
    pool.total_core_instances(32 * SLOTS)
        .max_memory_size(options.limits.memory)
        .table_elements(imports::MAX_TABLE_ELEMENTS);
    pool.linear_memory_keep_resident(2 << 20).table_keep_resident(64 << 10).max_unused_warm_slots(16);
    pool.pagemap_scan(Enabled::Auto);
    let mut config = common(options);
    config.allocation_strategy(pool);
    config
}

/// Instances map just the memory that they use, and check each access in code.
fn frugal(options: &Options) -> Config {
    let mut config = common(options);
    config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    config
}
