//! The writes for an NFSVolume.

use drover_model::{
    Cluster,
    cluster::{Meta, Table},
    declared::{
        Survey, Verdict,
        nfs::{self, Action, NfsVolume, NfsVolumeStatus},
    },
    names,
};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use serde_json::json;

use super::{
    NfsVolumeResource,
    apply::{self, Target},
    reconciler::Reconciled,
};
use crate::{Engine, Result, api::only_if_unchanged};

impl Reconciled for NfsVolumeResource {
    type Status = NfsVolumeStatus;
    type Action = Action;

    fn all(cluster: &Cluster) -> &Table<NfsVolume> {
        &cluster.declared.nfs_volumes
    }

    fn status_of(fact: &NfsVolume) -> &NfsVolumeStatus {
        &fact.status
    }

    fn decide(survey: &Survey, fact: &NfsVolume) -> Verdict<NfsVolumeStatus, Action> {
        nfs::decide(survey, fact)
    }

    async fn perform(engine: &Engine, _: &Meta, action: &Action, _: &mut NfsVolumeStatus) -> Result<()> {
        match action {
            Action::SetFinalizers(own, finalizers) => {
                engine.patch::<Self>(own, json!({ "metadata": { "finalizers": finalizers } })).await.map(drop)
            }
            Action::Apply(manifest, over) => {
                let target = over.as_ref().map_or(Target::New, Target::Existing);
                match manifest["kind"] == "PersistentVolume" {
                    true => {
                        apply::apply::<PersistentVolume>(engine, manifest.clone(), target).await.map(drop)
                    }
                    false => apply::apply::<PersistentVolumeClaim>(engine, manifest.clone(), target)
                        .await
                        .map(drop),
                }
            }
            Action::Retain(volume) => {
                let patch = json!({ "spec": { "persistentVolumeReclaimPolicy": "Retain" } });
                engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
            }
            Action::Nudge(claim, mark) => {
                let patch = json!({ "metadata": { "annotations": { names::NUDGE: mark } } });
                engine.patch::<PersistentVolumeClaim>(claim, patch).await.map(drop)
            }
            Action::DeleteClaim(claim) => {
                engine.delete::<PersistentVolumeClaim>(claim, only_if_unchanged(claim)).await
            }
            Action::DeleteVolume(volume) => {
                engine.delete::<PersistentVolume>(volume, only_if_unchanged(volume)).await
            }
        }
    }
}
