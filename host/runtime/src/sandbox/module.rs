//! One compiled component, and its three calls, each in a new instance.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use wasmtime::component::Component;
use wasmtime::{PoolConcurrencyLimitError, Store, Trap, UpdateDeadline};

use super::imports::{State, Terms};
use super::{BUNDLED, Limits, Shared, TICK, wasi, wit};
use crate::{Json, Stage};

/// The version in `wit/policy.wit`.
const CONTRACT: &str = "0.1.0";

/// A loaded policy module.
pub struct Module {
    /// Its name.
    pub name: String,
    /// Its semantic version.
    pub version: String,
    /// The digest of the component.
    pub digest: String,
    /// The version of the contract that it was built for.
    pub contract: String,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// The JSON Schema of its settings.
    pub settings_schema: Json,
    /// The other projects' documents that it takes, each as `group/Kind`.
    pub foreign_kinds: Vec<String>,
    instances: Instances,
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// A call that did not return.
pub(crate) struct Fault {
    pub message: String,
    pub timed_out: bool,
}

impl Fault {
    /// The module's own misdeed, which no change to the object or the settings is sure to cure.
    pub fn of_module(what: impl std::fmt::Display) -> Self {
        format!("the module {what}; fix the module or use another version of it").into()
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { message, timed_out: false }
    }
}

impl Module {
    pub(super) fn load(shared: &Shared, bytes: &[u8], digest: &str) -> Result<Self, String> {
        let component = compile(shared, bytes, digest)?;
        let (engine, outline) = (&shared.engine, component.component_type());
        let imports = outline.imports(engine).map(|(name, _)| name.to_owned()).collect();
        let contract = outline
            .exports(engine)
            .find_map(|(name, _)| name.strip_prefix("sartor:policy/policy@"))
            .unwrap_or(CONTRACT)
            .to_owned();
        if contract.split('.').take(2).ne(CONTRACT.split('.').take(2)) {
            return Err(format!(
                "it is built for the contract sartor:policy@{contract}, and this sartor runs {CONTRACT}; build it again, or use another sartor"
            ));
        }
        let mut linker = shared.linker.clone();
        let linked = wasi::add_to(&mut linker, &component)
            .and_then(|()| linker.instantiate_pre(&component))
            .and_then(wit::ModulePre::new);
        let linked = linked
            .map_err(|error| format!("it does not fit the contract sartor:policy@{CONTRACT}: {error:#}"))?;
        let instances = Instances { linked, limits: shared.limits, _clock: shared.clock.clone() };
        let description = instances.call(Terms::default(), |guest, store| guest.call_describe(store));
        let wit::Description { name, version, settings_schema, foreign_kinds } =
            description.map_err(|fault| fault.message)?;
        let settings_schema =
            Json::parse(&settings_schema).map_err(|note| format!("its schema is unusable: {note}"))?;
        Ok(Self {
            name,
            version,
            digest: digest.into(),
            contract,
            imports,
            settings_schema,
            foreign_kinds,
            instances,
        })
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.instances.limits
    }

    pub(crate) fn prepare(&self, setup: wit::Setup) -> Result<Result<Vec<wit::Rule>, wit::Invalid>, Fault> {
        self.instances.call(Terms::default(), |guest, store| guest.call_prepare(store, setup))
    }

    pub(crate) fn evaluate(
        &self,
        plan: &[u8],
        request: wit::Request,
        terms: Terms,
    ) -> Result<wit::Response, Fault> {
        Ok(self.instances.call(terms, |guest, store| guest.call_evaluate(store, plan, request))??)
    }
}

fn compile(shared: &Shared, bytes: &[u8], digest: &str) -> Result<Component, String> {
    if let Some(component) = shared.cache.as_ref().and_then(|cache| cache.get(&shared.engine, digest)) {
        return Ok(component);
    }
    match bytes {
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            return Err(
                "it is a core WebAssembly module, not a component; wrap it with `wasm-tools component new`"
                    .into(),
            );
        }
        [0, b'a', b's', b'm', ..] => {}
        _ => return Err("it is not a WebAssembly component; name the built .wasm file".into()),
    }
    let component = precompiled(shared, digest)
        .map_or_else(|| Component::from_binary(&shared.engine, bytes), Ok)
        .map_err(|error| format!("it is not a valid WebAssembly component: {error:#}"))?;
    shared.cache.as_ref().and_then(|cache| cache.put(&component, digest));
    Ok(component)
}

/// It is cached like any other, since mapping a file is faster than copying this. wasmtime refuses it for an older
/// processor or other settings.
fn precompiled(shared: &Shared, digest: &str) -> Option<Component> {
    let code = BUNDLED.iter().find(|bundled| bundled.digest == digest)?.code?;
    #[allow(unsafe_code, reason = "wasmtime trusts precompiled code")]
    // SAFETY: the build script had wasmtime make it, and it is part of this program.
    unsafe { Component::deserialize(&shared.engine, code) }.ok()
}

/// Stops a call that is past its budget only if it has since run for half a tick. A quick one whose thread was kept
/// waiting, on a busy or throttled machine, must not pass for slow.
fn stop_if_running(store: &mut Store<State>) {
    let mut when_due = None;
    store.epoch_deadline_callback(move |_| {
        let used = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let has_run = used - *when_due.get_or_insert(used) >= TICK / 2;
        Ok(if has_run { UpdateDeadline::Interrupt } else { UpdateDeadline::Continue(1) })
    });
}

struct Instances {
    linked: wit::ModulePre<State>,
    limits: Limits,
    _clock: std::sync::Arc<crate::Ticker>,
}

impl Instances {
    fn call<T>(
        &self,
        mut terms: Terms,
        call: impl FnOnce(&wit::Guest, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let time = terms.time_budget.unwrap_or(self.limits.time).min(self.limits.time);
        let mut waiting_since = None;
        loop {
            let state = State {
                memory_left: self.limits.memory,
                ran_out_of_memory: false,
                log: String::new(),
                terms,
            };
            let mut store = Store::new(self.linked.engine(), state);
            store.limiter(|state| state);
            let ticks = time.as_nanos().div_ceil(TICK.as_nanos()) as u64;
            if store.data().terms.time_budget.is_some() {
                store.set_epoch_deadline(ticks);
                stop_if_running(&mut store);
            } else {
                // The tick under way may be nearly over, so it does not count.
                store.set_epoch_deadline(ticks + 1);
            }
            let result = match self.linked.instantiate(&mut store) {
                Ok(instance) => call(instance.sartor_policy_policy(), &mut store),
                Err(error)
                    if error.is::<PoolConcurrencyLimitError>()
                        && waiting_since.get_or_insert_with(Instant::now).elapsed() < time =>
                {
                    terms = store.into_data().terms;
                    std::thread::sleep(Duration::from_micros(100));
                    continue;
                }
                Err(error) => Err(error),
            };
            return result.map_err(|error| self.fault(&error, store.data(), time));
        }
    }

    fn fault(&self, error: &wasmtime::Error, state: &State, time: Duration) -> Fault {
        let trap = error.downcast_ref::<Trap>();
        let what = match trap {
            Some(Trap::Interrupt) => format!("ran past its time limit of {time:?}"),
            _ if state.ran_out_of_memory => {
                format!("ran past its memory limit of {} MiB", self.limits.memory >> 20)
            }
            Some(Trap::StackOverflow) => "overflowed its stack".into(),
            // A log that is cut short could hold part of a value, which scrubbing would miss.
            _ if state.terms.is_confidential => {
                "crashed; its message is withheld, as the object is a Secret".into()
            }
            _ if !state.log.is_empty() => format!("crashed: {}", state.log.replace('\n', " ")),
            _ => format!("crashed: {}", error.root_cause()),
        };
        Fault { timed_out: trap == Some(&Trap::Interrupt), ..Fault::of_module(what) }
    }
}

impl From<Stage> for wit::Stage {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Render => Self::Render,
            Stage::Create => Self::Create,
            Stage::Update => Self::Update,
            Stage::Delete => Self::Delete,
            Stage::Read => Self::Read,
            Stage::Reconcile => Self::Reconcile,
        }
    }
}
