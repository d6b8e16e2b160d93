//! Addresses in flags and environment variables.

use sartor_sdk::flags::{self, Change, Syntax};
use sartor_sdk::manifest::workload::{CONTAINER_LISTS, group_of, pod_spec_path};
use sartor_sdk::{Json, containers_mut};

use crate::settings::{HOST_VARIABLE, HUB_FLAG, PORT_VARIABLE, Site};
use crate::{Rewrite, address};

impl Rewrite<'_> {
    pub fn pod_spec(&self, spec: &mut Json) {
        for container in containers_mut(spec, &CONTAINER_LISTS) {
            if self.plan.has(Site::Yurthub)
                && is_hub(container)
                && !flags::edit(container, HUB_FLAG, |old| self.flag_value(HUB_FLAG, old))
                && is_named_hub(container["name"].str_or_empty())
            {
                self.context.warn(format!(
                    "container {} has no {HUB_FLAG}; add it, with any value",
                    container["name"]
                ));
            }
            for flag in &self.plan.flags {
                flags::edit(container, flag, |old| self.flag_value(flag, old));
            }
            if self.plan.has(Site::Env) {
                self.variables(container);
            }
        }
    }

    /// Rewrites a document from inside a string, if it is a workload.
    pub fn embedded_pod(&self, document: &mut Json) {
        let path =
            pod_spec_path(group_of(document["apiVersion"].str_or_empty()), document["kind"].str_or_empty());
        if let Some(spec) = path.and_then(|path| document.pointer_mut(path)).filter(|spec| spec.is_object()) {
            self.pod_spec(spec);
        }
    }

    pub fn unit(&self, unit: &mut Json) {
        let is_hub = self.plan.has(Site::Yurthub)
            && [&unit["text"], &unit["path"]].iter().any(|text| text.str_or_empty().contains("yurthub"));
        for flag in is_hub.then_some(HUB_FLAG).into_iter().chain(self.plan.flags.iter().map(String::as_str)) {
            let text = unit["text"].str_or_empty();
            if let Some(edited) =
                flags::edit_script(text, flag, Syntax::Unit, |old| self.flag_value(flag, old))
            {
                unit.set("text", edited);
            }
        }
    }

    fn flag_value(&self, flag: &str, old: Option<&str>) -> Change {
        let old = old.unwrap_or_default();
        let new = if flag == HUB_FLAG || old.contains(',') { &self.plan.list } else { &self.plan.first.url };
        if self.accepts(old, new) { Change::Set(new.clone()) } else { Change::Keep }
    }

    /// Sets the two service variables where they are declared.
    fn variables(&self, container: &mut Json) {
        let declared =
            |name: &str| container["env"].items().iter().rfind(|variable| variable["name"] == name);
        if declared(HOST_VARIABLE).or(declared(PORT_VARIABLE)).is_none() {
            return;
        }
        let value = |name| declared(name).map_or("", |variable| variable["value"].str_or_empty());
        let first = &self.plan.first;
        if !self.accepts(&address::endpoint(value(HOST_VARIABLE), value(PORT_VARIABLE)), &first.endpoint()) {
            return;
        }
        for variable in container.child("env").items_mut() {
            let value = match variable["name"].str_or_empty() {
                HOST_VARIABLE => first.host.clone(),
                PORT_VARIABLE => first.port.to_string(),
                _ => continue,
            };
            variable.set("value", value);
            variable.remove("valueFrom");
        }
    }
}

fn is_named_hub(name: &str) -> bool {
    matches!(name, "yurthub" | "yurt-hub")
}

/// Other programs have a flag of the same name, so yurthub is known by its name, image or command.
fn is_hub(container: &Json) -> bool {
    fn last_segment(path: &str) -> &str {
        path.split('@').next().and_then(|path| path.rsplit('/').next()?.split(':').next()).unwrap_or_default()
    }
    let command = container["command"].items().iter().chain(container["args"].items());
    let programs =
        command.flat_map(|word| word.str_or_empty().split_whitespace()).filter(|word| !word.starts_with('-'));
    is_named_hub(container["name"].str_or_empty())
        || is_named_hub(last_segment(container["image"].str_or_empty()))
        || programs.filter(|word| !word.starts_with("/var/")).any(|word| last_segment(word) == "yurthub")
}
