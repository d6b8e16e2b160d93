//! Server-side apply: the manifest is edited and stays an apply, so that its manager owns the result.

use hyper::StatusCode;
use sartor::engine::{Json, Stage};
use sartor::manifest::patch::put;
use sartor::manifest::workload::pod_spec_path;
use sartor::manifest::{diff, pointer};
use sartor_server::{Judgement, Refusal};

use super::APPLY;
use crate::Exchange;

impl Exchange {
    pub(super) async fn apply(&self, manifest: &Json) -> Result<Judgement, Refusal> {
        let Some(stored) = self.stored().await? else { return self.judge(manifest, None).await };
        let is_partial = self.is_partial(manifest, &stored);
        let mut edited =
            Judgement { object: manifest.clone(), is_hidden: false, changed_by: None, warnings: Vec::new() };
        // What the first apply gained must be there each time, or the API server removes it. Denials wait for
        // the whole object.
        for stage in [Stage::Create, Stage::Update] {
            if let Ok(judged) =
                self.live.judge(&edited.object, &self.circumstances(stage, Some(stored.clone()))).await
            {
                edited.object =
                    if is_partial { replacements(&edited.object, &judged.object) } else { judged.object };
                edited.changed_by = edited.changed_by.or(judged.changed_by);
            }
        }

        let merged = self.dry_run(APPLY, edited.object.to_string().into()).await.map_err(|mut refusal| {
            if let Some(policies) =
                edited.changed_by.as_ref().filter(|_| refusal.code() == StatusCode::CONFLICT)
            {
                refusal
                    .0
                    .set("message", format!("{} (policy {policies} edits this manifest)", refusal.message()));
            }
            refusal
        })?;
        let judged = self.judge(&merged, Some(stored.clone())).await?;
        let written = diff::changes(&stored, &merged);
        let is_written = |path: &str| {
            written.iter().any(|it| pointer::is_within(path, &it.path) || pointer::is_within(&it.path, path))
        };
        if let Some(missed) =
            diff::changes(&merged, &judged.object).iter().find(|it| is_partial || is_written(&it.path))
        {
            let message = format!(
                "policy {} must set {}, and this manifest is too partial to carry that; apply the whole object with its labels, or use sartor's webhook",
                judged.changed_by.unwrap_or_default(),
                pointer::dotted(&missed.path)
            );
            return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message));
        }
        Ok(Judgement { warnings: judged.warnings, ..edited })
    }

    /// Whether `manifest` is a workload's that could not have created it.
    fn is_partial(&self, manifest: &Json, stored: &Json) -> bool {
        let Some(pod_spec) = pod_spec_path(self.route.group(), self.kind()) else { return false };
        let has_selector = |object: &Json| object["spec"]["selector"].has_children();
        let containers = manifest.at(pod_spec)["containers"].items();
        !containers.iter().any(|container| container.get("image").is_some())
            || (self.route.group() == "apps" && has_selector(stored) && !has_selector(manifest))
    }
}

/// `manifest` with the values that `edited` replaces, but with no new field: those are another manager's.
fn replacements(manifest: &Json, edited: &Json) -> Json {
    let mut result = manifest.clone();
    for change in diff::changes(manifest, edited) {
        if change.new.is_some()
            && change.old.is_some()
            && manifest.pointer(&change.path) == change.old.as_ref()
        {
            put(&mut result, &change.path, change.new.as_ref());
        }
    }
    result
}
