//! A module that does whatever `settings.does` names, written on the raw contract so that it can break it.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use sartor_sdk::Json;
use sartor_sdk::bindings::exports::sartor::policy::policy::{
    Decision, Denial, Description, Guest, Invalid, Request, Response, Rule, Selector, Settings, Setup,
};
use sartor_sdk::bindings::sartor::policy::{log, lookup};

/// The component's export.
pub struct Unruly;

#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "generated")]
const _: () = {
    sartor_sdk::bindings::export_world!(Unruly with_types_in sartor_sdk::bindings);
};

static CALLS: AtomicU32 = AtomicU32::new(0);

impl Guest for Unruly {
    fn describe() -> Description {
        Description {
            name: "unruly".into(),
            version: "1.0.0".into(),
            settings_schema: "true".into(),
            foreign_kinds: Vec::new(),
        }
    }

    fn prepare(setup: Setup) -> Result<Vec<Rule>, Invalid> {
        let Settings::Policy(plan) = setup.settings else { panic!("no foreign kinds were declared") };
        let settings = Json::from_valid(&plan);
        assert!(settings["does"] != "panic-early", "too early");
        let everything = Selector {
            kinds: Vec::new(),
            api_version: None,
            namespace: None,
            name: None,
            labels: Vec::new(),
            namespaced: false,
            pod_level: false,
        };
        let lookups = settings["declares"].items().iter().map(|kind| kind.str_or_empty().into()).collect();
        let (any_of, unless) = (vec![everything], Vec::new());
        Ok(vec![Rule {
            any_of,
            unless,
            stages: setup.stages,
            phase: 0,
            document: None,
            path: String::new(),
            lookups,
            plan: plan.into(),
        }])
    }

    fn evaluate(plan: Vec<u8>, request: Request) -> Result<Response, String> {
        std::panic::set_hook(Box::new(|panic| panic.to_string().chars().for_each(log::put)));
        let settings = Json::from_valid(&String::from_utf8_lossy(&plan));
        let argument = settings["with"].str_or_empty();
        let record =
            |value: Json| Decision::Patch(format!(r#"[{{"op":"add","path":"/seen","value":{value}}}]"#));
        let decision = match settings["does"].str_or_empty() {
            "loop" => loop {
                black_box(());
            },
            "panic" => panic!("cannot handle {}", request.object),
            "recurse" => record(recurse(0).into()),
            "eat" => loop {
                std::mem::forget(black_box(vec![0u8; 16 << 20]));
            },
            "chatter" => {
                "\u{1b}[2J".repeat(100_000).chars().for_each(log::put);
                panic!("done");
            }
            "patch" => Decision::Patch(argument.into()),
            "flood" => record("x".repeat(20 << 20).into()),
            "count" => record(i64::from(CALLS.fetch_add(1, Ordering::Relaxed)).into()),
            "look" => record(lookup::find(argument, "", &[], 10)?.len().to_string().into()),
            "deny" => Decision::Deny(Denial { message: argument.into(), field: "/spec".into(), code: 403 }),
            "hide" => Decision::Hide,
            other => return Err(format!("nothing is known of {other}")),
        };
        Ok(Response { decision, warnings: Vec::new() })
    }
}

fn recurse(depth: i64) -> i64 {
    if black_box(depth) < 0 { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
