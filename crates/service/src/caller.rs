//! Who calls a use case, and which rights they have.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_engine::access::{Authorizer, Permission, User};
use drover_engine::{Engine, connect};
use drover_model::declared::Resource;
use drover_model::rights::{Denied, Right, Rights, RightsOver};
use drover_model::{Cluster, names};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Error, Result, Snapshot};

const REVIEWS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Caller {
    pub(crate) engine: Engine,
    identity: Identity,
    /// The id of the session through which the call came, if it came through one.
    pub(crate) session: Option<String>,
}

#[derive(Clone)]
enum Identity {
    /// The engine uses the caller's own credentials, so the API server checks each request itself.
    Kubeconfig { recorded_as: Option<&'static str> },
    /// The engine uses Drover's credentials, so Drover must ask the API server about this user first.
    SignedIn(User, Arc<Authorizer>),
}

impl Caller {
    /// The user of the kubeconfig with which `engine` connected.
    pub fn kubeconfig(engine: Engine) -> Self {
        Self { engine, identity: Identity::Kubeconfig { recorded_as: None }, session: None }
    }

    /// Has the kubeconfig's rights, but appears as `name` in the activity log.
    pub fn kubeconfig_recorded_as(engine: Engine, name: &'static str) -> Self {
        Self { engine, identity: Identity::Kubeconfig { recorded_as: Some(name) }, session: None }
    }

    pub(crate) fn signed_in(engine: Engine, user: User, authorizer: Arc<Authorizer>) -> Self {
        Self { engine, identity: Identity::SignedIn(user, authorizer), session: None }
    }

    /// Notes which session the caller uses, so that a list of sessions can mark it.
    pub fn set_session(&mut self, id: String) {
        self.session = Some(id);
    }

    /// The name under which the caller's actions are recorded.
    pub async fn name(&self) -> String {
        match &self.identity {
            Identity::Kubeconfig { recorded_as: None } => connect::current_user(&self.engine).await,
            Identity::Kubeconfig { recorded_as: Some(name) } => (*name).into(),
            Identity::SignedIn(user, _) => user.name().into(),
        }
    }

    /// Asks the API server now, with no cache. An empty namespace means the whole cluster.
    pub(crate) async fn require(&self, right: Right, namespace: &str) -> Result<()> {
        let Identity::SignedIn(user, authorizer) = &self.identity else { return Ok(()) };
        match authorizer.allows(user, permission(right), namespace).await.map_err(Error::RightsUnknown)? {
            true => Ok(()),
            false => Err(Denied { right, namespace: namespace.into() }.into()),
        }
    }

    /// Like [`Self::require`], for a namespace that the caller typed. It must be a valid name.
    pub(crate) async fn require_in(&self, right: Right, namespace: &str) -> Result<()> {
        if !names::is_valid(namespace) {
            return Err(Error::InvalidNamespace(namespace.into()));
        }
        self.require(right, namespace).await
    }

    pub(crate) async fn require_cluster_wide(&self, rights: &[Right]) -> Result<()> {
        for right in rights {
            self.require(*right, "").await?;
        }
        Ok(())
    }

    /// The rights that every page needs to know. The answers may come from a short-lived cache.
    pub async fn rights(&self, snapshot: &Snapshot) -> Result<Rights> {
        self.rights_among(&Right::ALL, snapshot).await
    }

    pub async fn rights_among(&self, asked: &[Right], snapshot: &Snapshot) -> Result<Rights> {
        self.review(asked, || snapshot.namespaces().clone()).await
    }

    /// Whether any page would have something for the caller.
    pub async fn may_see_anything(&self, snapshot: &Snapshot) -> Result<bool> {
        for right in [Right::See, Right::SeeNodes, Right::SeeArchives, Right::SeeServices, Right::SeeVolumes]
        {
            if self.rights_among(&[right], snapshot).await?.has_anywhere(right) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The rights to see, declare, change and delete a resource. Only that resource's pages and routes need them.
    pub async fn rights_over(&self, resource: Resource, snapshot: &Snapshot) -> Result<Rights> {
        let RightsOver { see, declare, change, delete } = Right::over(resource);
        let namespaces = || {
            let mut known = snapshot.namespaces().clone();
            self.engine.read(|Cluster { declared, .. }| {
                let own = declared.nfs_volumes.namespaces().chain(declared.microservices.namespaces());
                known.extend(own.map(Into::into));
            });
            known
        };
        self.review(&[see, declare, change, delete], namespaces).await
    }

    /// Asks about each right for the whole cluster. If that is denied, asks about each of `namespaces`.
    async fn review(&self, asked: &[Right], namespaces: impl Fn() -> BTreeSet<String>) -> Result<Rights> {
        let mut rights = Vec::new();
        for &right in asked {
            let mut within = self.allowed_among(right, BTreeSet::from([String::new()])).await?;
            if within.is_empty() && !is_about_nodes(right) && !Right::OVER_SETTINGS.contains(&right) {
                within = self.allowed_among(right, namespaces()).await?;
            }
            rights.push((right, within));
        }
        Ok(Rights(rights))
    }

    async fn allowed_among(&self, right: Right, namespaces: BTreeSet<String>) -> Result<BTreeSet<String>> {
        let Identity::SignedIn(user, authorizer) = &self.identity else { return Ok(namespaces) };
        let ask = |namespace: String| async move {
            let allowed = authorizer.allowed_recently(user, permission(right), &namespace).await;
            Ok(allowed.map_err(Error::RightsUnknown)?.then_some(namespace))
        };
        let answers: Result<Vec<_>> =
            stream::iter(namespaces).map(ask).buffer_unordered(REVIEWS_AT_ONCE).try_collect().await;
        Ok(answers?.into_iter().flatten().collect())
    }
}

fn permission(right: Right) -> Permission {
    let (verb, resource) = right.permission();
    let is_core = matches!(resource, "nodes" | "pods" | "pods/exec");
    Permission { verb, resource, group: if is_core { "" } else { names::GROUP } }
}

fn is_about_nodes(right: Right) -> bool {
    right.permission().1 == "nodes"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rights_over_nodes_and_pods_are_in_the_core_group() {
        assert_eq!([Right::RunHooks, Right::Rehearse].map(|right| permission(right).group), ["", ""]);
        assert_eq!(
            permission(Right::RejectNodes),
            Permission { verb: "delete", resource: "nodes", group: "" }
        );
        assert_eq!(
            permission(Right::Move),
            Permission { verb: "create", resource: "migrations", group: names::GROUP }
        );
    }
}
