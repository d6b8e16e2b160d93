//! What a call gives back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sartor_runtime::engine::status;
use sartor_runtime::{Error, Rendered};

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace")]
pub enum Code {
    /// It succeeded.
    SartorOk = 0,
    /// A policy refuses an object.
    SartorDenied = 1,
    /// The input is not what the call takes.
    SartorBadInput = 2,
    /// The input is over max-input.
    SartorTooLarge = 3,
    /// A module crashed, or ran past a limit.
    SartorPolicyFailed = 4,
    /// The policies do not load.
    SartorBadPolicy = 5,
    /// A NULL pointer, or a wrong or missing option.
    SartorMisuse = 6,
    /// A fault of the system, or of sartor.
    SartorInternal = 7,
}

/// The result of one call.
pub struct Outcome {
    pub(crate) code: Code,
    pub(crate) http_status: u16,
    /// These two end with a NUL.
    pub(crate) body: String,
    pub(crate) message: String,
}

impl Outcome {
    /// Runs `call` so that no panic and no fork comes in between.
    pub(crate) fn of(call: impl FnOnce() -> Result<Self, Self>) -> *mut Self {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            crate::host::between_forks(call).unwrap_or_else(|failure| failure)
        }));
        let outcome = outcome.unwrap_or_else(|_| {
            Self::failure(Code::SartorInternal, 500, "sartor has a bug; its message is on stderr")
        });
        Box::into_raw(outcome.into())
    }

    fn new(code: Code, http_status: u16, body: String, message: &str) -> Self {
        Self { code, http_status, body: body + "\0", message: message.replace('\0', " ") + "\0" }
    }

    fn failure(code: Code, http_status: u16, message: &str) -> Self {
        Self::new(code, http_status, status::failure(http_status, message).to_string(), message)
    }

    pub(crate) fn misuse(message: impl AsRef<str>) -> Self {
        Self::failure(Code::SartorMisuse, 500, message.as_ref())
    }
}

impl Default for Outcome {
    fn default() -> Self {
        String::new().into()
    }
}

impl From<String> for Outcome {
    fn from(body: String) -> Self {
        Self::new(Code::SartorOk, 200, body, "")
    }
}

impl From<Rendered> for Outcome {
    fn from(rendered: Rendered) -> Self {
        Self::new(Code::SartorOk, 200, rendered.text, &rendered.warnings.join("\n"))
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Denied { .. } => Code::SartorDenied,
            Error::Input(_) => Code::SartorBadInput,
            Error::TooLarge { .. } => Code::SartorTooLarge,
            Error::Failed(_) => Code::SartorPolicyFailed,
            Error::Load(_) => Code::SartorBadPolicy,
            Error::NoAdmission => Code::SartorMisuse,
            _ => Code::SartorInternal,
        };
        Self::failure(code, error.http_status(), &error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_result() {
        // SAFETY: `of` gives up a box.
        let outcome = unsafe { Box::from_raw(Outcome::of(|| panic!("a bug"))) };
        assert_eq!((outcome.code, outcome.http_status), (Code::SartorInternal, 500));
    }
}
