//! Reads `sartor_open`'s options.

use std::ffi::{CStr, OsStr};
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use sartor_runtime::{Builder, Limits, Sartor};

pub(crate) struct Options {
    pub builder: Builder,
    pub watches: bool,
}

pub(crate) fn read<'a>(options: impl Iterator<Item = &'a CStr>) -> Result<Options, String> {
    let (mut builder, mut limits, mut watches) = (Sartor::builder(), Limits::default(), true);
    for option in options {
        let mut parts = option.to_bytes().splitn(2, |byte| *byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let bytes = parts.next().ok_or_else(|| format!("write the option {name:?} as NAME=VALUE"))?;
        let text = || str::from_utf8(bytes).map_err(|_| format!("the option {name} is not valid UTF-8"));
        let pair = || text()?.split_once('=').ok_or_else(|| format!("write the option as {name}=KEY=VALUE"));
        match &*name {
            "policy" => builder = builder.path(OsStr::from_bytes(bytes)),
            "cache-dir" => builder = builder.cache_dir(OsStr::from_bytes(bytes)),
            "text" => builder = builder.text(text()?),
            "target" => builder = builder.target(text()?),
            "target-label" => builder = pair().map(|(key, value)| builder.target_label(key, value))?,
            "var" => builder = pair().map(|(key, value)| builder.var(key, value))?,
            "namespace" => builder = builder.namespace(text()?),
            "admission" => builder = builder.admission(text()?),
            "max-input" => builder = builder.max_input(parsed::<NonZeroUsize>(&name, text()?)?.get()),
            "time-limit" => {
                limits.time = Duration::from_millis(parsed::<NonZeroU32>(&name, text()?)?.get().into())
            }
            "memory-limit" => limits.memory = usize::from(parsed::<NonZeroU16>(&name, text()?)?.get()) << 20,
            "watch" => watches = parsed(&name, text()?)?,
            _ => return Err(format!("there is no option {name:?}; sartor.h lists them")),
        }
    }
    Ok(Options { builder: builder.limits(limits), watches })
}

fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(name: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|why| format!("the option {name} cannot be {text:?}: {why}"))
}
