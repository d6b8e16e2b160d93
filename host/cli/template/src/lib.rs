//! Gives every container an image pull policy, unless it has one.

use sartor_sdk::{Context, Invalid, Json, Module, Rule, Setup, Stop};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Always, IfNotPresent or Never.
    pull_policy: String,
}

struct Policy;

sartor_sdk::export!(Policy);

impl Module for Policy {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Settings = Settings;
    type Plan = String;

    fn prepare(settings: Settings, _: &Setup) -> Result<Vec<Rule<String>>, Invalid> {
        match settings.pull_policy.as_str() {
            "Always" | "IfNotPresent" | "Never" => Ok(vec![Rule::for_pods(settings.pull_policy)]),
            _ => Err(Invalid::new("/pullPolicy", "use Always, IfNotPresent or Never")),
        }
    }

    fn evaluate(pull_policy: &String, object: &mut Json, context: &Context) -> Result<(), Stop> {
        context.each_container(object, |container| {
            if container["imagePullPolicy"].is_null() {
                container.set("imagePullPolicy", pull_policy);
            }
            Ok(())
        })
    }
}

#[test]
fn a_containers_own_choice_stays() {
    let pod = "{apiVersion: v1, kind: Pod, spec: {containers: [{imagePullPolicy: Never}]}}";
    assert_eq!(
        sartor_sdk::testing::render::<Policy>("pullPolicy: Always", pod),
        Ok(sartor_sdk::testing::yaml(pod))
    );
}
