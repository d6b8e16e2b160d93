//! Works out which of a cluster's resources the policies cover.

use anyhow::Result;
use kube::core::ApiResource;
use kube::discovery::{Scope, verbs};
use kube::{Api, Client};
use sartor::engine::{Coverage, PolicySet, Subject};

use crate::Finding;
use crate::reconcile::Reconciler;
use crate::stored::Stored;

/// A resource in one namespace, or in all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Watched {
    pub resource: ApiResource,
    namespace: Option<String>,
}

impl Watched {
    pub fn api(&self, client: &Client) -> Api<Stored> {
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource),
            None => Api::all_with(client.clone(), &self.resource),
        }
    }
}

/// Policies that name their namespaces need rights, and memory, for those alone.
pub(crate) async fn by(set: &PolicySet, reconciler: &Reconciler) -> Result<Vec<Watched>> {
    let (coverage, given) = (set.coverage(), &reconciler.arguments.kinds);
    let mut all = Vec::new();
    for (resource, abilities) in reconciler.server.cluster.discover().await? {
        let covers = |it: &&Coverage| {
            it.kinds
                .as_ref()
                .unwrap_or(given)
                .iter()
                .any(|kind| kind.includes(&resource.group, &resource.kind))
        };
        let named = coverage
            .iter()
            .filter(covers)
            .map(|it| it.namespaces.clone().filter(|_| abilities.scope == Scope::Namespaced));
        let mut namespaces: Vec<Option<String>> = named
            .collect::<Option<Vec<_>>>()
            .map_or(vec![None], |lists| lists.into_iter().flatten().map(Some).collect());
        namespaces
            .retain(|_| [verbs::WATCH, verbs::PATCH].iter().all(|verb| abilities.supports_operation(verb)));
        namespaces.sort();
        namespaces.dedup();
        all.extend(namespaces.into_iter().map(|namespace| Watched { resource: resource.clone(), namespace }));
    }
    all.sort_by(|a, b| (&a.resource.kind, &a.namespace).cmp(&(&b.resource.kind, &b.namespace)));
    let unnamed = given.is_empty() && coverage.iter().any(|it| it.kinds.is_none());
    let idle = unnamed.then_some("some name no kinds, so pass --kind for each kind that they are for");
    if let Some(why) =
        idle.or(all.is_empty().then_some("none covers a kind that this cluster has, at the reconcile stage"))
    {
        let policies = Subject { kind: "policies".into(), ..Subject::default() };
        reconciler.say_once(&policies, Finding::Warning(why.into()));
    }
    Ok(all)
}
