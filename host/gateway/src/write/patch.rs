//! Patches, whose result only the API server knows: a dry run shows it, and the commit is pinned to that version.

use hyper::StatusCode;
use hyper::body::Bytes;
use sartor::Json;
use sartor::manifest::patch::{pinned, put};
use sartor::manifest::{diff, pointer};
use sartor_server::Refusal;

use super::{JSON_PATCH, Write};
use crate::{Exchange, MAX_TRIES};

const VERSION: &str = "/metadata/resourceVersion";

/// A dry run fills these with placeholders, which a commit would be refused for.
const ALLOCATED: [&str; 3] = ["/spec/clusterIPs/*", "/spec/ports/*/nodePort", "/spec/healthCheckNodePort"];

impl Exchange {
    pub(super) async fn patch(&self, media: &str, sent: &Json, body: &Bytes) -> Result<Write, Refusal> {
        let (stored, patched) = self.before_and_after(media, body).await?;
        let judged = self.judge(&patched, Some(stored.clone())).await?;
        let (mut commit, mut content_type) = (sent.clone(), None);
        if let Some(policies) = &judged.changed_by {
            if self.needs_allocation(&stored, &patched, sent) {
                let why = "and the patch needs a new address or port; use kubectl apply --server-side or replace, or sartor's webhook";
                return Err(Refusal::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    format!("policy {policies} edits this Service, {why}"),
                ));
            }
            let mut wanted = judged.object;
            // The API server works these out again.
            for key in ["managedFields", "generation"].into_iter().filter(|key| !sent.text().contains(key)) {
                put(&mut wanted, &format!("/metadata/{key}"), stored["metadata"].get(key));
            }
            commit =
                diff::patch(&stored, &wanted).map_or(Json::empty_array(), |patch| Json::from_valid(&patch));
            content_type = Some(JSON_PATCH);
        }
        Ok(Write {
            body: pinned(commit, &stored).to_string().into(),
            content_type,
            warnings: judged.warnings,
            is_pinned: true,
        })
    }

    /// One version of the object, and what the patch makes of it.
    async fn before_and_after(&self, media: &str, body: &Bytes) -> Result<(Json, Json), Refusal> {
        for _ in 0..MAX_TRIES {
            let patched =
                self.dry_run(media, body.clone()).await.map_err(|refusal| self.with_remedy(refusal))?;
            if let Some(stored) =
                self.stored().await?.filter(|stored| stored.at(VERSION) == patched.at(VERSION))
            {
                return Ok((stored, patched));
            }
        }
        Err(self.refusal(StatusCode::CONFLICT, "it keeps changing; try again"))
    }

    /// A manifest that is applied again asks for the values that a policy replaced, and those may be immutable.
    fn with_remedy(&self, refusal: Refusal) -> Refusal {
        if refusal.code() != StatusCode::UNPROCESSABLE_ENTITY
            || !refusal.message().contains("field is immutable")
        {
            return refusal;
        }
        let why = "the API server refuses the patch first. If it undoes the policy's own edit, use kubectl apply --server-side";
        self.refusal(refusal.code(), format!("{why}: {}", refusal.message()))
    }

    fn needs_allocation(&self, stored: &Json, patched: &Json, sent: &Json) -> bool {
        let values = |of: &Json, pattern| {
            pointer::expand(of, pattern).iter().map(|path| of.at(path).to_string()).collect::<Vec<_>>()
        };
        let is_allocated = |pattern| {
            let known = values(stored, pattern);
            values(patched, pattern)
                .iter()
                .any(|value| !known.contains(value) && !sent.text().contains(value))
        };
        self.route.plural == "services"
            && self.route.group().is_empty()
            && ALLOCATED.into_iter().any(is_allocated)
    }

    /// A Scale has no room for a policy's edit, so it passes only if the policies accept its number.
    pub(super) async fn scale(&self, media: &str, body: &Bytes) -> Result<Write, Refusal> {
        const REPLICAS: &str = "/spec/replicas";
        if self.is_covered_write() {
            let wanted =
                self.dry_run(media, body.clone()).await?.pointer(REPLICAS).cloned().unwrap_or(0.into());
            let stored = self.stored().await?;
            let mut scaled = stored.clone().unwrap_or_default();
            put(&mut scaled, REPLICAS, Some(&wanted));
            let judged = self.judge(&scaled, stored).await?;
            if let Some(policies) = judged.changed_by.filter(|_| *judged.object.at(REPLICAS) != wanted) {
                let set = judged.object.at(REPLICAS);
                let message = format!(
                    "policy {policies} sets this {}'s replicas to {set}; change the policy to scale it",
                    self.kind()
                );
                return Err(Refusal::new(StatusCode::FORBIDDEN, message));
            }
        }
        Ok(Write::of(body.clone()))
    }
}
