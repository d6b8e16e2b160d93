//! sartor as a C library. The rules for ownership and threads are at the top of `cbindgen.toml`.

#![allow(unsafe_code, reason = "C hands over pointers")]

mod engine;
mod host;
mod options;
mod outcome;

use std::ffi::{CStr, c_char};

use engine::Engine;
use outcome::{Code, Outcome};

/// The version of this library.
#[unsafe(no_mangle)]
pub extern "C" fn sartor_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Loads policies, and sets `*engine`, to NULL if that fails. Each option is `NAME=VALUE`:
///
///   policy=PATH             a file or folder of policies and targets; may be repeated
///   text=YAML               policies and targets as text
///   target=NAME             target-label=KEY=VALUE     var=KEY=VALUE     namespace=NAME
///   admission=NAMESPACE     allows sartor_review; no policy covers this namespace
///   watch=false             stops changed files from being swapped in; a failure to is written to stderr
///   time-limit=2000         milliseconds, and memory-limit=256 MiB, for one call of a module
///   max-input=8388608       bytes
///   cache-dir=PATH          where compiled modules are kept
///
/// # Safety
/// `options` is an array of C strings that ends with NULL, and `engine` can be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_open(
    options: *const *const c_char,
    engine: *mut *mut Engine,
) -> *mut Outcome {
    Outcome::of(|| {
        // SAFETY: the caller's promise.
        let engine = unsafe { engine.as_mut() }.ok_or_else(|| Outcome::misuse("engine is NULL"))?;
        *engine = std::ptr::null_mut();
        if options.is_null() {
            return Err(Outcome::misuse("options is NULL"));
        }
        // SAFETY: the array goes on until its NULL.
        let pointers = (0..).map(|at| unsafe { *options.add(at) }).take_while(|option| !option.is_null());
        // SAFETY: each is a C string.
        let options = pointers.map(|option| unsafe { CStr::from_ptr(option) });
        *engine = Box::into_raw(Engine::open(options::read(options).map_err(Outcome::misuse)?)?.into());
        Ok(Outcome::default())
    })
}

/// Applies the policies to a stream of YAML or JSON manifests. The body is what `sartor render` would print.
///
/// # Safety
/// `engine` is open, and `manifests` has `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_render(
    engine: *const Engine,
    manifests: *const c_char,
    length: usize,
) -> *mut Outcome {
    // SAFETY: the caller's promise.
    unsafe { with_input(engine, manifests, length, |sartor, input| sartor.render(input).map(Into::into)) }
}

/// Answers an AdmissionReview v1. The body is the answer, and a denial in it is SARTOR_OK too.
///
/// # Safety
/// `engine` is open, and `review` has `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_review(
    engine: *const Engine,
    review: *const c_char,
    length: usize,
) -> *mut Outcome {
    // SAFETY: the caller's promise.
    unsafe { with_input(engine, review, length, |sartor, input| sartor.review(input).map(Into::into)) }
}

/// Puts these policies in place of those that were given as text. After an error the old ones stay.
///
/// # Safety
/// `engine` is open, and `policies` has `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_swap(
    engine: *const Engine,
    policies: *const c_char,
    length: usize,
) -> *mut Outcome {
    let swap = |sartor: &sartor_runtime::Sartor, input: &[u8]| {
        let text = str::from_utf8(input).map_err(|error| sartor_runtime::Error::Input(error.to_string()))?;
        host::without_signals(|| sartor.swap(text)).map(|()| Outcome::default())
    };
    // SAFETY: the caller's promise.
    unsafe { with_input(engine, policies, length, swap) }
}

/// Reads the files again now. After an error the old policies stay.
///
/// # Safety
/// `engine` is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_reload(engine: *const Engine) -> *mut Outcome {
    let reload = |sartor: &sartor_runtime::Sartor, _: &[u8]| {
        host::without_signals(|| sartor.reload()).map(|()| Outcome::default())
    };
    // SAFETY: the caller's promise.
    unsafe { with_input(engine, c"".as_ptr(), 0, reload) }
}

/// Ends an engine's threads, and frees it. Its results stay valid.
///
/// # Safety
/// `engine` is open and not in use, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_close(engine: *mut Engine) {
    if !engine.is_null() {
        // SAFETY: it came from `sartor_open`, and is given up.
        let engine = std::panic::AssertUnwindSafe(unsafe { Box::from_raw(engine) });
        let _ = std::panic::catch_unwind(move || { engine }.0.close());
    }
}

unsafe fn with_input(
    engine: *const Engine,
    input: *const c_char,
    length: usize,
    call: impl FnOnce(&sartor_runtime::Sartor, &[u8]) -> Result<Outcome, sartor_runtime::Error>,
) -> *mut Outcome {
    Outcome::of(|| {
        // SAFETY: it is open, or NULL.
        let engine = unsafe { engine.as_ref() }.ok_or_else(|| Outcome::misuse("engine is NULL"))?;
        if input.is_null() || isize::try_from(length).is_err() {
            return Err(Outcome::misuse("the input is NULL, or its length is negative"));
        }
        // SAFETY: it has that many bytes.
        Ok(call(engine.sartor()?, unsafe { std::slice::from_raw_parts(input.cast(), length) })?)
    })
}

/// Whether the call succeeded, and if not, why. NULL gives SARTOR_MISUSE.
///
/// # Safety
/// `result` has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_result_code(result: *const Outcome) -> Code {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.map_or(Code::SartorMisuse, |result| result.code)
}

/// 200 on success, and otherwise the HTTP status for a proxy to answer with.
///
/// # Safety
/// `result` has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_result_http_status(result: *const Outcome) -> u16 {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.map_or(500, |result| result.http_status)
}

/// On success the output, and otherwise a Kubernetes Status in JSON. It is UTF-8, and a NUL follows it.
/// Sets `*length`, unless that is NULL.
///
/// # Safety
/// `result` has not been freed, and `length` can be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_result_body(result: *const Outcome, length: *mut usize) -> *const c_char {
    // SAFETY: the caller's promise.
    let (result, length) = unsafe { (result.as_ref(), length.as_mut()) };
    let body = result.map_or("\0", |result| &result.body);
    length.into_iter().for_each(|length| *length = body.len() - 1);
    body.as_ptr().cast()
}

/// On success the policies' warnings, a line each, and otherwise what went wrong. Never NULL.
///
/// # Safety
/// `result` has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_result_message(result: *const Outcome) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.map_or("\0", |result| &result.message).as_ptr().cast()
}

/// Frees a result and its text.
///
/// # Safety
/// `result` has not been freed, or is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sartor_result_free(result: *mut Outcome) {
    if !result.is_null() {
        // SAFETY: it came from `Outcome::of`, and is given up.
        drop(unsafe { Box::from_raw(result) });
    }
}
