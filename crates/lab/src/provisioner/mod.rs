//! Stands in for k3s's local-path provisioner, and keeps its contract, including the ways it fails.

mod config;
mod folder;
mod helper;
mod volume;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{Api, text};
use crate::csi::controller as csi;
use crate::network;

pub const STORAGE: &str = "/var/lib/rancher/k3s/storage";
const NAME: &str = "rancher.io/local-path";
const ACCOUNT: &str = "local-path-provisioner-service-account";
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// One of a provisioner's two jobs. The CSI driver's are done here too.
struct Duty {
    resource: &'static str,
    kind: &'static str,
    is_due: fn(&Value) -> bool,
    perform: fn(&Api, &Value) -> Result<()>,
    failure_reason: &'static str,
}

static PROVISION: Duty = Duty {
    resource: "persistentvolumeclaims",
    kind: "PersistentVolumeClaim",
    is_due: volume::is_wanted,
    perform: volume::provision,
    failure_reason: "ProvisioningFailed",
};

static RECLAIM: Duty = Duty {
    resource: "persistentvolumes",
    kind: "PersistentVolume",
    is_due: volume::is_abandoned,
    perform: volume::reclaim,
    failure_reason: "VolumeFailedDelete",
};

static CSI_PROVISION: Duty = Duty { is_due: csi::is_wanted, perform: csi::provision, ..PROVISION };
static CSI_RECLAIM: Duty = Duty { is_due: csi::is_abandoned, perform: csi::reclaim, ..RECLAIM };

pub fn install(api: &Api) -> Result<()> {
    api.create("/api/v1/namespaces/kube-system/serviceaccounts", &json!({"metadata": {"name": ACCOUNT}}))?;
    config::install(api)?;
    let annotations =
        json!({"storageclass.kubernetes.io/is-default-class": "true", "defaultVolumeType": "local"});
    let class = json!({
        "metadata": {"name": "local-path", "annotations": annotations},
        "provisioner": NAME,
        "volumeBindingMode": "WaitForFirstConsumer",
        "reclaimPolicy": "Delete",
    });
    api.create("/apis/storage.k8s.io/v1/storageclasses", &class).map(drop)
}

pub fn start() -> Result<()> {
    let api = Api::superuser(&format!("system:serviceaccount:kube-system:{ACCOUNT}"), network::api_url())?;
    for duty in [&PROVISION, &RECLAIM, &CSI_PROVISION, &CSI_RECLAIM] {
        let api = api.clone();
        thread::spawn(move || duty.attend(&api));
    }
    Ok(())
}

impl Duty {
    /// Gives each object that is due a thread of its own, so that a dead node holds up no other.
    fn attend(&'static self, api: &Api) {
        let in_hand = Arc::new(Mutex::new(HashSet::new()));
        loop {
            let watched = api.watch(&format!("/api/v1/{}", self.resource), "", |object, deleted| {
                let uid = text(&object["metadata"]["uid"]).to_owned();
                if !deleted && (self.is_due)(object) && in_hand.lock().ok()?.insert(uid.clone()) {
                    let (api, object, in_hand) = (api.clone(), object.clone(), in_hand.clone());
                    thread::spawn(move || {
                        self.see_through(&api, &object);
                        in_hand.lock().map(|mut uids| uids.remove(&uid)).ok();
                    });
                }
                None::<()>
            });
            if watched.is_err() {
                thread::sleep(Duration::from_millis(500));
            }
        }
    }

    fn see_through(&self, api: &Api, seen: &Value) {
        let metadata = &seen["metadata"];
        let scope = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
        let path =
            format!("/api/v1{}/{}/{}", scope.unwrap_or_default(), self.resource, text(&metadata["name"]));
        let attempt = || match api.get(&path)? {
            Some(now) if now["metadata"]["uid"] == metadata["uid"] && (self.is_due)(&now) => {
                (self.perform)(api, &now)
            }
            _ => Ok(()),
        };
        let mut pause = Duration::from_secs(1);
        while let Err(error) = attempt() {
            eprintln!("{path}: {error:#}");
            self.report(api, seen, "Warning", self.failure_reason, &format!("{error:#}"));
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn reference(&self, object: &Value) -> Value {
        let metadata = &object["metadata"];
        json!({
            "apiVersion": "v1",
            "kind": self.kind,
            "namespace": metadata["namespace"],
            "name": metadata["name"],
            "uid": metadata["uid"],
        })
    }

    fn report(&self, api: &Api, object: &Value, severity: &str, reason: &str, message: &str) {
        let now = Timestamp::now().to_string();
        let event = json!({
            "metadata": {"generateName": format!("{}-", text(&object["metadata"]["uid"]))},
            "involvedObject": self.reference(object),
            "type": severity,
            "reason": reason,
            "message": message,
            "source": {"component": NAME},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        api.create(&format!("/api/v1/namespaces/{namespace}/events"), &event).ok();
    }
}
