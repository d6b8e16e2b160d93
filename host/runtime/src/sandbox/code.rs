//! The settings that shape machine code. The build script shares them, for the code that it makes.

use wasmtime::Config;

pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    config.native_unwind_info(cfg!(windows));
    // The same result on every processor.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config
}
