//! Write a sartor policy module in Rust: implement [`Module`], and name it in [`export!`].
//!
//! A module edits the object as a tree, and the SDK builds the smallest patch from what it did. An edit whose
//! result is already there therefore changes nothing.
//!
//! ```
//! use sartor_sdk::{Context, Invalid, Json, Module, Rule, Setup, Stop};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! #[serde(deny_unknown_fields)]
//! struct Settings {
//!     policy: String,
//! }
//!
//! struct PullPolicy;
//!
//! impl Module for PullPolicy {
//!     const NAME: &str = "pull-policy";
//!     const VERSION: &str = "1.0.0";
//!     type Settings = Settings;
//!     type Plan = String;
//!
//!     fn prepare(settings: Settings, _: &Setup) -> Result<Vec<Rule<String>>, Invalid> {
//!         Ok(vec![Rule::for_pods(settings.policy)])
//!     }
//!
//!     fn evaluate(policy: &String, object: &mut Json, context: &Context) -> Result<(), Stop> {
//!         context.each_container(object, |container| Ok(container.set("imagePullPolicy", policy)))
//!     }
//! }
//!
//! sartor_sdk::export!(PullPolicy);
//!
//! let pod = "{apiVersion: v1, kind: Pod, spec: {containers: [{name: web}]}}";
//! let pod = sartor_sdk::testing::render::<PullPolicy>("policy: Always", pod).unwrap();
//! assert_eq!(pod["spec"]["containers"][0]["imagePullPolicy"], "Always");
//! ```

#[doc(hidden)]
pub mod bindings;
mod context;
pub mod flags;
#[doc(hidden)]
pub mod glue;
#[cfg(target_arch = "wasm32")]
mod heap;
mod lookup;
mod rule;
pub mod testing;

pub use bindings::exports::sartor::policy::policy::User;
pub use bindings::sartor::policy::types::Stage;
pub use context::{Context, Stop, containers_mut};
pub use rule::{Rule, Selector, Setup, Target};
pub use sartor_manifest::{self as manifest, Invalid, Json};

/// A policy module.
pub trait Module {
    /// The module's name.
    const NAME: &'static str;
    /// Its semantic version.
    const VERSION: &'static str;
    /// Other projects' documents that [`Module::prepare_documents`] takes, each as `group/Kind`.
    const FOREIGN_KINDS: &'static [&'static str] = &[];

    /// A Policy's `spec.settings`. Doc comments become the descriptions in its schema.
    type Settings: serde::de::DeserializeOwned + schemars::JsonSchema;
    /// What `prepare` hands to `evaluate`. It is decoded for each object, so keep it small.
    type Plan: serde::Serialize + serde::de::DeserializeOwned;

    /// Checks the settings, and says which objects get which plan.
    fn prepare(settings: Self::Settings, setup: &Setup) -> Result<Vec<Rule<Self::Plan>>, Invalid>;

    /// As [`Module::prepare`], for all foreign documents of one API group. An error has the document's position.
    fn prepare_documents(
        _documents: &[Json],
        _setup: &Setup,
    ) -> Result<Vec<Rule<Self::Plan>>, (usize, Invalid)> {
        Err((0, Invalid::new("", "this module takes no foreign documents")))
    }

    /// Edits `object`, or stops. Edits made before a [`Stop`] are dropped.
    fn evaluate(plan: &Self::Plan, object: &mut Json, context: &Context) -> Result<(), Stop>;
}

/// Makes a [`Module`] the component's export.
#[macro_export]
macro_rules! export {
    ($module:ty) => {
        const _: () = {
            type Exported = $crate::glue::Exported<$module>;
            #[cfg(target_arch = "wasm32")]
    $crate::bindings::export_world!(Exported with_types_in $crate::bindings);
            // A native build exports nothing, and would find the module unused.
            let _ = <Exported as $crate::bindings::exports::sartor::policy::policy::Guest>::evaluate;
        };
    };
}
