//! The `NFSVolume` and `Microservice` resources as the API server knows them.

use drover_model::declared::{
    microservice::{Microservice, MicroserviceSpec, MicroserviceStatus},
    nfs::{NfsVolume, NfsVolumeSpec, NfsVolumeStatus},
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    definition::{column, define, rule},
    index::facts::{self, indexed},
};

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(group = "drover.internal", version = "v1", kind = "NFSVolume", root = "NfsVolumeResource", namespaced)]
#[kube(status = "NfsVolumeStatus", category = "drover", shortname = "nfsv")]
#[kube(doc = "A folder on an NFS server, as a claim of the same name.")]
pub(crate) struct NfsVolumeFields {
    #[serde(flatten)]
    spec: NfsVolumeSpec,
}

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "drover.internal",
    version = "v1",
    kind = "Microservice",
    root = "MicroserviceResource",
    namespaced
)]
#[kube(status = "MicroserviceStatus", category = "drover", shortname = "msvc")]
#[kube(doc = "A Deployment, StatefulSet or CloneSet of the same name, with a placement.")]
pub(crate) struct MicroserviceFields {
    #[serde(flatten)]
    spec: MicroserviceSpec,
}

indexed!(NfsVolumeResource => declared.nfs_volumes: NfsVolume = nfs_volume);
indexed!(MicroserviceResource => declared.microservices: Microservice = microservice);

fn nfs_volume(NfsVolumeResource { metadata, spec, status }: &NfsVolumeResource) -> NfsVolume {
    let (generation, status) = (metadata.generation.unwrap_or(0), status.clone().unwrap_or_default());
    NfsVolume { meta: facts::meta(metadata), generation, spec: spec.spec.clone(), status }
}

fn microservice(MicroserviceResource { metadata, spec, status }: &MicroserviceResource) -> Microservice {
    let (generation, status) = (metadata.generation.unwrap_or(0), status.clone().unwrap_or_default());
    Microservice::new(facts::meta(metadata), generation, &spec.spec, status)
}

pub(crate) fn nfs_volume_definition() -> Value {
    let columns = [
        column("Server", "string", ".spec.server", None),
        column("Path", "string", ".spec.path", None),
        column("Capacity", "string", ".spec.capacity", None),
        column("Phase", "string", ".status.phase", None),
        column("Volume", "string", ".status.volume", Some(1)),
    ];
    define(json!(NfsVolumeResource::crd()), &columns, |spec| {
        let mut require = |field: &str, test, message| {
            spec["properties"][field]["x-kubernetes-validations"] = json!([rule(test, message)]);
        };
        require(
            "server",
            r"self.matches('^([A-Za-z0-9][-A-Za-z0-9_.]*|[[]?[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*[]]?)$')",
            "must be a host name or an address, with no port or path",
        );
        require("path", "self.startsWith('/')", "must start with a slash, as in /exports/photos");
        require(
            "capacity",
            "type(self) == int ? self > 0 : self.matches('^[0-9]{1,18}([.][0-9]{1,9})?(k|[MGTPE]|[KMGTPE]i)?$') && self.matches('[1-9]')",
            "must be a size above zero, as in 100Gi",
        );
        require(
            "mountOptions",
            "self.all(option, !option.contains(' '))",
            "cannot have a space in an option",
        );
        require(
            "accessModes",
            "size(self) == 1 || !('ReadWriteOncePod' in self)",
            "cannot have ReadWriteOncePod beside another mode",
        );
    })
}

pub(crate) fn microservice_definition() -> Value {
    let columns = [
        column("Kind", "string", ".status.kind", None),
        column("Wanted", "integer", ".status.replicas", None),
        column("Ready", "integer", ".status.readyReplicas", None),
        column("Condition", "string", ".status.condition", None),
        column("Reason", "string", ".status.reason", None),
    ];
    define(json!(MicroserviceResource::crd()), &columns, |spec| {
        spec["x-kubernetes-validations"] = json!([rule(
            "[has(self.deployment), has(self.statefulSet), has(self.cloneSet)].exists_one(given, given)",
            "needs exactly one of deployment, statefulSet and cloneSet",
        )]);
        // The child's own kind checks the rest, in the cluster's own version.
        for kind in ["deployment", "statefulSet", "cloneSet"] {
            let child = &mut spec["properties"][kind];
            *child = json!({
                "description": child["description"],
                "type": "object",
                "x-kubernetes-preserve-unknown-fields": true,
                "required": ["template"],
                "properties": {
                    "replicas": { "type": "integer", "minimum": 0.0, "maximum": f64::from(i32::MAX) },
                    "template": { "type": "object", "x-kubernetes-preserve-unknown-fields": true },
                },
            });
        }
    })
}
