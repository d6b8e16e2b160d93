//! An empty WASI 0.2, for components whose language runtime imports one.
//!
//! Each function gives the least value of its result type, so that a call depends on its arguments alone: time
//! stands still, random bytes repeat, and there are no files, sockets or variables. Output goes to the log.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, Resource, ResourceType, Type, Val};
use wasmtime::{Result, StoreContextMut, bail};

use super::imports::State;

const MAX_RANDOM_BYTES: u64 = 64 << 10;

/// Every stream, pollable and other handle.
struct Nothing;

pub(super) fn add_to(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let (engine, outline) = (component.engine(), component.component_type());
    for (interface, import) in outline.imports(engine).filter(|(name, _)| name.starts_with("wasi:")) {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let is_denied = !["wasi:io/", "wasi:cli/"].iter().any(|harmless| interface.starts_with(harmless));
        let mut instance = linker.instance(interface)?;
        for (name, item) in items.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<Nothing>(), |_, _| Ok(()))?
                }
                ComponentItem::ComponentFunc(_) => {
                    let function = name.to_owned();
                    instance.func_new(name, move |mut store, signature, arguments, results| {
                        release(arguments, &mut store)?;
                        let special = special(&function, arguments, store.data_mut())?;
                        if let Some((result, kind)) = results.first_mut().zip(signature.results().next()) {
                            *result = special.map_or_else(|| least(&kind, is_denied, &mut store), Ok)?;
                        }
                        Ok(())
                    })?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// wasmtime fails a call that keeps a borrowed handle.
fn release(arguments: &[Val], store: &mut StoreContextMut<State>) -> Result<()> {
    arguments.iter().try_for_each(|argument| match argument {
        Val::Resource(handle) => handle.resource_drop(&mut *store),
        Val::List(items) => release(items, store),
        _ => Ok(()),
    })
}

/// The result of a function whose least one would make its caller wait for ever.
fn special(function: &str, arguments: &[Val], state: &mut State) -> Result<Option<Val>> {
    Ok(Some(match (function, arguments) {
        ("exit" | "exit-with-code", _) => bail!("it called exit"),
        ("get-random-bytes" | "get-insecure-random-bytes", [Val::U64(length @ ..=MAX_RANDOM_BYTES)]) => {
            Val::List((0..*length).map(|at| Val::U8((at * 151 + 7) as u8)).collect())
        }
        ("get-random-bytes" | "get-insecure-random-bytes", _) => {
            bail!("it asked for over 64 KiB of random bytes")
        }
        ("poll", [Val::List(pollables)]) => Val::List((0..pollables.len() as u32).map(Val::U32).collect()),
        ("[method]pollable.ready", _) => Val::Bool(true),
        ("[method]output-stream.check-write", _) => Val::Result(Ok(Some(Val::U64(4096).into()))),
        (_, [_, Val::List(bytes)]) if function.starts_with("[method]output-stream.") => {
            let bytes: Vec<u8> = bytes
                .iter()
                .filter_map(|byte| if let Val::U8(byte) = byte { Some(*byte) } else { None })
                .collect();
            String::from_utf8_lossy(&bytes).chars().for_each(|character| state.note(character));
            return Ok(None);
        }
        (_, [_, Val::U64(_)]) if function.starts_with("[method]input-stream.") => {
            Val::Result(Err(Some(Val::Variant("closed".into(), None).into())))
        }
        _ => return Ok(None),
    }))
}

/// With `is_denied`, a result is its first error, which for files and sockets is that access is denied.
fn least(kind: &Type, is_denied: bool, store: &mut StoreContextMut<State>) -> Result<Val> {
    let mut inner =
        |kind: Option<Type>| kind.map(|kind| least(&kind, is_denied, store).map(Box::new)).transpose();
    Ok(match kind {
        Type::Bool => Val::Bool(false),
        Type::U8 => Val::U8(0),
        Type::U16 => Val::U16(0),
        Type::U32 => Val::U32(0),
        Type::U64 => Val::U64(0),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Flags(_) => Val::Flags(Vec::new()),
        Type::Enum(cases) => Val::Enum(cases.names().next().unwrap_or_default().into()),
        Type::Variant(cases) if let Some(first) = cases.cases().next() => {
            Val::Variant(first.name.into(), inner(first.ty)?)
        }
        Type::Result(sides) if is_denied => Val::Result(Err(inner(sides.err())?)),
        Type::Result(sides) => Val::Result(Ok(inner(sides.ok())?)),
        Type::Tuple(parts) => {
            Val::Tuple(parts.types().map(|part| least(&part, is_denied, store)).collect::<Result<_>>()?)
        }
        Type::Record(record) => {
            let fields =
                record.fields().map(|field| Ok((field.name.into(), least(&field.ty, is_denied, store)?)));
            Val::Record(fields.collect::<Result<_>>()?)
        }
        Type::Own(_) => Val::Resource(Resource::<Nothing>::new_own(0).try_into_resource_any(store)?),
        _ => bail!("it called a WASI function that has no empty answer"),
    })
}
