//! The backend as one signed-in user may use it.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_engine::access::{Permission, User};
use drover_model::declared::Resource;
use drover_model::{Cluster, names};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Backend, Snapshot};
use crate::refusal::{Code, Refusal};
use crate::rights::{Right, Rights, RightsOver};

const REVIEWS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Viewer {
    pub backend: Arc<Backend>,
    pub user: User,
}

impl Viewer {
    /// Asks the API server now. An empty namespace means the whole cluster.
    pub async fn require(&self, right: Right, namespace: &str) -> Result<(), Refusal> {
        let allowed = self.backend.authorizer.allows(&self.user, permission(right), namespace).await;
        if allowed.map_err(unchecked)? { Ok(()) } else { Err(Refusal::forbidden(right.lacking(namespace))) }
    }

    /// As the API server answered a short while ago.
    pub async fn rights(&self, snapshot: &Snapshot) -> Result<Rights, Refusal> {
        self.rights_among(&Right::ALL, snapshot).await
    }

    pub async fn rights_among(&self, asked: &[Right], snapshot: &Snapshot) -> Result<Rights, Refusal> {
        let mut rights = Vec::new();
        for &right in asked {
            let mut within = self.holds_in(right, BTreeSet::from([String::new()])).await?;
            if within.is_empty() && right.permission().1 != "nodes" {
                within = self.holds_in(right, snapshot.namespaces().clone()).await?;
            }
            rights.push((right, within));
        }
        Ok(Rights(rights))
    }

    /// To see, declare and delete a resource. Only its own pages and routes ask about these.
    pub async fn rights_over(&self, resource: Resource, snapshot: &Snapshot) -> Result<Rights, Refusal> {
        let RightsOver { see, declare, delete, .. } = Right::over(resource);
        let mut rights = Vec::new();
        for right in [see, declare, delete] {
            let mut within = self.holds_in(right, BTreeSet::from([String::new()])).await?;
            if within.is_empty() {
                let mut known = snapshot.namespaces().clone();
                self.backend.engine.read(|Cluster { declared, .. }| {
                    known.extend(
                        declared
                            .nfs_volumes
                            .namespaces()
                            .chain(declared.microservices.namespaces())
                            .map(Into::into),
                    );
                });
                within = self.holds_in(right, known).await?;
            }
            rights.push((right, within));
        }
        Ok(Rights(rights))
    }

    async fn holds_in(
        &self,
        right: Right,
        namespaces: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Refusal> {
        let ask = |namespace: String| async move {
            let allowed =
                self.backend.authorizer.allowed_recently(&self.user, permission(right), &namespace).await;
            Ok(allowed.map_err(unchecked)?.then_some(namespace))
        };
        let answers: Result<Vec<_>, Refusal> =
            stream::iter(namespaces).map(ask).buffer_unordered(REVIEWS_AT_ONCE).try_collect().await;
        Ok(answers?.into_iter().flatten().collect())
    }
}

fn permission(right: Right) -> Permission {
    let (verb, resource) = right.permission();
    Permission { verb, resource, group: if resource == "nodes" { "" } else { names::GROUP } }
}

fn unchecked(error: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Unavailable, format!("Cannot check your rights. {error}"))
}
