//! A small cluster for tests: `statefulset/db` in `shop` runs on the node `a`, with its claim on the volume `old`.

use jiff::Timestamp;

use crate::{
    Cluster, Key, Kind, Migration, Subject,
    cluster::*,
    migration::{MigrationSpec, MigrationStatus},
    names,
};

pub(crate) const CLAIM: &str = "data-db-0";

pub(crate) fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

pub(crate) fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

/// An object's UID is its name.
pub(crate) fn meta(namespace: &str, name: &str) -> Meta {
    let (namespace, uid) = (namespace.into(), name.into());
    Meta { name: name.into(), namespace, uid, resource_version: "10".into(), ..Meta::default() }
}

pub(crate) fn node(name: &str) -> Node {
    Node {
        meta: Meta { labels: labels(&[("kubernetes.io/hostname", name)]), ..meta("", name) },
        ready: true,
        architecture: "amd64".into(),
        allocatable: [("cpu".into(), 4.0), ("memory".into(), 8e9)].into(),
        ..Node::default()
    }
}

pub(crate) fn volume(name: &str, node: &str, claim: &Key) -> Volume {
    let on_node = Selector(vec![Requirement::equals("kubernetes.io/hostname", node)]);
    let uid = Some(claim.name.clone());
    Volume {
        meta: Meta { annotations: labels(&[("pv.kubernetes.io/provisioned-by", "local")]), ..meta("", name) },
        phase: VolumePhase::Bound,
        claim: Some(ClaimRef { namespace: claim.namespace.clone(), name: claim.name.clone(), uid }),
        path: Some(format!("/storage/{name}")),
        affinity: vec![NodeTerm { labels: on_node, fields: vec![] }],
        class: "local-path".into(),
        reclaim_policy: "Delete".into(),
        ..Volume::default()
    }
}

pub(crate) fn running_pod(namespace: &str, name: &str, node: &str) -> Pod {
    let container = Container { name: "main".into(), state: ContainerState::Running, ..Container::default() };
    let (node, ip) = (Some(node.into()), Some("10.0.0.1".into()));
    Pod { meta: meta(namespace, name), node, ip, ready: true, containers: vec![container], ..Pod::default() }
}

pub(crate) fn host_folder(path: &str) -> HostMount {
    HostMount { path: path.into(), kind: String::new(), writable: true }
}

pub(crate) fn migration(name: &str) -> Migration {
    Migration {
        api_version: names::API_VERSION.into(),
        kind: "Migration".into(),
        meta: Meta { finalizers: vec![names::FINALIZER.into()], ..meta("shop", name) },
        spec: MigrationSpec::new(Subject::new(Kind::StatefulSet, "db"), "b"),
        status: MigrationStatus::default(),
    }
}

pub(crate) fn cluster() -> Cluster {
    let mut cluster = Cluster { guarded: Some(Vec::new()), ..Cluster::default() };
    for name in ["a", "b", "c"] {
        cluster.nodes.0.insert(Key::new("", name), node(name));
    }
    let class = Class {
        meta: meta("", "local-path"),
        provisioner: "rancher.io/local-path".into(),
        is_default: true,
        ..Class::default()
    };
    cluster.classes.0.insert(class.meta.key(), class);
    cluster.bind(&Key::new("shop", CLAIM), "old", "a");

    let template = PodShape { labels: labels(&[("app", "db")]), ..PodShape::default() };
    let owner = Owner { api_version: "apps/v1".into(), kind: "StatefulSet".into(), name: "db".into() };
    let shape = PodShape { claims: vec![CLAIM.into()], ..template.clone() };
    cluster.add_pod(Pod { owner: Some(owner), shape, ..running_pod("shop", "db-0", "a") });
    let set = Controller {
        meta: meta("shop", "db"),
        replicas: 1,
        template,
        first_ordinal: Some(0),
        claim_templates: vec![ClaimTemplate { name: "data".into(), ..ClaimTemplate::default() }],
        ordered: true,
        rollout: Rollout::default(),
    };
    cluster.stateful_sets.0.insert(set.meta.key(), set);
    cluster
}

impl Cluster {
    pub(crate) fn bind(&mut self, claim: &Key, volume_name: &str, node: &str) {
        let (meta, volume_name_owned) = (meta(&claim.namespace, &claim.name), Some(volume_name.into()));
        let bound = Claim { meta, phase: ClaimPhase::Bound, volume: volume_name_owned, ..Claim::default() };
        self.claims.0.insert(claim.clone(), bound);
        self.volumes.0.insert(Key::new("", volume_name), volume(volume_name, node, claim));
    }

    /// Adds a kept copy of the claim, which a move left at that second.
    pub(crate) fn keep(&mut self, name: &str, node: &str, second: i64) -> &mut Volume {
        let mut kept = volume(name, node, &Key::new(names::NAMESPACE, crate::kept::parking_name(name)));
        (kept.phase, kept.reclaim_policy) = (VolumePhase::Available, "Retain".into());
        kept.claim.iter_mut().for_each(|claim| claim.uid = None);
        kept.meta.labels = labels(&[(names::KEPT_LABEL, "true")]);
        kept.meta.annotations.extend(labels(&[
            (names::KEPT_CLAIM, "shop/data-db-0"),
            (names::KEPT_AT, &at(second).to_string()),
        ]));
        self.volumes.0.entry(kept.meta.key()).or_insert(kept)
    }

    pub(crate) fn add_pod(&mut self, pod: Pod) {
        self.pods.0.insert(pod.meta.key(), pod);
    }

    pub(crate) fn db_pod(&mut self) -> &mut Pod {
        self.pods.0.get_mut(&Key::new("shop", "db-0")).unwrap()
    }

    pub(crate) fn db_claim(&mut self) -> &mut Claim {
        self.claims.0.get_mut(&Key::new("shop", CLAIM)).unwrap()
    }

    pub(crate) fn volume_mut(&mut self, name: &str) -> &mut Volume {
        self.volumes.0.get_mut(&Key::new("", name)).unwrap()
    }

    pub(crate) fn node_mut(&mut self, name: &str) -> &mut Node {
        self.nodes.0.get_mut(&Key::new("", name)).unwrap()
    }
}
