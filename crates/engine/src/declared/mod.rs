//! Keeps what NFSVolumes and Microservices yield as they declare it.

mod apply;
mod microservice;
mod nfs;
mod reconciler;
mod requests;
mod resources;

pub(crate) use apply::apply_status;
use futures::{FutureExt, future::BoxFuture};
pub use requests::{Declaration, declare, edit, redeclare, undeclare};
pub(crate) use resources::{
    MicroserviceResource, NfsVolumeResource, microservice_definition, nfs_volume_definition,
};

use self::reconciler::Reconciler;
use crate::leader::Leader;

/// Reconciles both resources, and never returns. While nothing is declared, it makes no requests.
pub(crate) fn reconcile(leader: &Leader) -> BoxFuture<'_, ((), ())> {
    let (volumes, services) =
        (Reconciler::<NfsVolumeResource>::new(leader), Reconciler::<MicroserviceResource>::new(leader));
    futures::future::join(volumes.run(), services.run()).boxed()
}
