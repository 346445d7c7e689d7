//! Whether the default class can make a volume on the node, and the volume keeps what is written to it.

use std::time::Duration;

use drover_model::{
    Key, Reason,
    admission::{
        Check, CheckKind,
        checks::RUN_LABEL,
        verdicts::{self, Transfer},
    },
    cluster::ClaimPhase,
    names,
};
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};
use kube::ResourceExt;
use serde_json::json;
use tokio::time::timeout;

use super::{
    probes::{COMMAND_LIMIT, figures},
    run::Run,
};
use crate::{
    Result, error, migrations,
    pods::{self, Folder},
};

const PROVISIONING_LIMIT: Duration = Duration::from_secs(25);
const MEBIBYTES: u64 = 16;
const IDLE: &str = "trap 'exit 0' TERM; sleep 3600 & wait";

/// Reads back past the page cache, where the file system allows that. The folder is emptied whatever happens.
const WRITE_AND_READ: &str = r#"trap 'rm -f /data/drover-check' EXIT
dd if=/dev/urandom of=/drover/sample bs=1M count=$1 iflag=fullblock status=none
read began _ < /proc/uptime
dd if=/drover/sample of=/data/drover-check bs=1M conv=fsync status=none
read ended _ < /proc/uptime
dd if=/data/drover-check of=/drover/back bs=1M iflag=direct status=none || cp /data/drover-check /drover/back
equal=1; cmp -s /drover/sample /drover/back || equal=0
echo $began $ended $equal $(stat -f -c '%S %a' /data)"#;

impl Run {
    pub(super) async fn check_volume(&self) {
        let class = self.engine.read(|cluster| {
            let default = cluster.classes.all().find(|class| class.is_default && class.can_provision());
            default.map(|class| class.meta.name.clone())
        });
        let Some(class) = class else {
            return self.set(
                CheckKind::Volume.skipped("the cluster has no default storage class that makes volumes"),
            );
        };
        match self.try_volume(&class).await {
            Ok(result) => self.set(result),
            Err(problem) => self.fail(CheckKind::Volume, &problem),
        }
    }

    async fn try_volume(&self, class: &str) -> Result<Check> {
        if self.would_take_a_spare_volume(class).await? {
            return Ok(CheckKind::Volume
                .skipped(format!("a claim of {class} would take a volume that was made by hand")));
        }
        let claim = format!("check-{}", self.id);
        self.provision(&claim, class).await?;
        let probe = self.probe(&self.node.meta.name, "volume").mounting(Folder::Claim(&claim)).running(IDLE);
        let pod = pods::start_pod(&self.engine, probe).await?;
        let printed = pods::exec(
            &self.engine,
            &pod.meta.name,
            WRITE_AND_READ,
            &[&MEBIBYTES.to_string()],
            &[],
            COMMAND_LIMIT,
        )
        .await?;
        let [began, ended, equal, block, free_blocks] = figures(&pod, &printed)?;
        let written = Transfer { bytes: MEBIBYTES << 20, seconds: ended - began };
        Ok(verdicts::volume(written, equal == 1.0, (block * free_blocks) as u64))
    }

    /// Such a volume may hold data. A class that waits for a consumer leaves them to the scheduler.
    async fn would_take_a_spare_volume(&self, class: &str) -> Result<bool> {
        if !self
            .engine
            .read(|cluster| cluster.volumes.all().any(|it| it.class == class && it.claim.is_none()))
        {
            return Ok(false);
        }
        let mode = self.engine.get::<StorageClass>(&Key::new("", class)).await?.volume_binding_mode;
        Ok(mode.as_deref() != Some("WaitForFirstConsumer"))
    }

    async fn provision(&self, claim: &str, class: &str) -> Result<()> {
        let node = &self.node.meta.name;
        let manifest = json!({
            "metadata": {
                "namespace": names::NAMESPACE,
                "name": claim,
                "labels": { RUN_LABEL: self.id },
                "annotations": { "volume.kubernetes.io/selected-node": node },
            },
            "spec": {
                "storageClassName": class,
                "accessModes": ["ReadWriteOnce"],
                "resources": { "requests": { "storage": "64Mi" } },
            },
        });
        let created = self.engine.create::<PersistentVolumeClaim>(&manifest).await?;
        let bound = self.engine.wait_for(|cluster| {
            cluster
                .claims
                .get(names::NAMESPACE, claim)
                .filter(|claim| claim.phase == ClaimPhase::Bound)
                .map(drop)
        });
        if timeout(PROVISIONING_LIMIT, bound).await.is_ok() {
            return Ok(());
        }
        let warning = migrations::latest_warning(&self.engine, &created.uid().unwrap_or_default()).await?;
        let cause =
            warning.unwrap_or_else(|| format!("{class} made none in {} s", PROVISIONING_LIMIT.as_secs()));
        let remedy = "Read the provisioner's log. A NoExecute taint on the node keeps its helper pod off.";
        Err(error::failed(Reason::Provisioning, &format!("get a volume on {node}"), &cause, remedy))
    }
}
