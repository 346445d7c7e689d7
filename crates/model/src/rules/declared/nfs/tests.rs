use super::*;
use crate::{
    Cluster, Key,
    cluster::{Claim, ClaimPhase, Export, Volume},
    declared::{Survey, Verdict},
    fixtures::*,
};

struct Scene {
    cluster: Cluster,
    nfs: NfsVolume,
}

impl Scene {
    /// `shop/photos`, bound and as declared.
    fn bound() -> Self {
        let spec =
            serde_json::from_value(json!({ "server": "nas", "path": "/photos", "capacity": "1Gi" })).unwrap();
        let own = Meta { finalizers: vec![names::NFS_FINALIZER.into()], ..meta("shop", "photos") };
        let nfs = NfsVolume { meta: own, generation: 1, spec, status: NfsVolumeStatus::default() };
        let (mut cluster, key) = (Cluster::default(), nfs.meta.key());
        let annotations = labels(&[(names::NFS_OWNER, "photos"), (names::REVISION, &nfs.claim_revision())]);
        let marked = |meta| Meta { annotations: annotations.clone(), ..meta };
        let claim = Claim {
            meta: marked(meta("shop", "photos")),
            phase: ClaimPhase::Bound,
            owner: Some("photos".into()),
            ..Claim::default()
        };
        let shared = Volume {
            meta: marked(meta("", "nfs.shop.photos")),
            path: None,
            class: String::new(),
            reclaim_policy: "Retain".into(),
            capacity_bytes: 1 << 30,
            access_modes: nfs.access_modes(),
            nfs: Some(Box::new(Export { server: "nas".into(), path: "/photos".into(), ..Export::default() })),
            ..volume("", "", &key)
        };
        cluster.claims.0.insert(key, claim);
        cluster.volumes.0.insert(shared.meta.key(), shared);
        Self { cluster, nfs }
    }

    fn claim(&mut self) -> &mut Claim {
        self.cluster.claims.0.get_mut(&Key::new("shop", "photos")).unwrap()
    }

    fn volume(&mut self) -> &mut Volume {
        self.cluster.volume_mut("nfs.shop.photos")
    }

    fn add_user(&mut self, node: Option<&str>) {
        let mut pod = running_pod("shop", "gallery", "");
        (pod.node, pod.shape.claims) = (node.map(Into::into), vec!["photos".into()]);
        self.cluster.add_pod(pod);
    }

    fn delete(&mut self) {
        self.nfs.meta.deletion_timestamp = Some(at(0));
    }
}

#[test]
fn each_departure_from_the_spec_has_its_phase_and_its_write() {
    use NfsPhase::*;
    type Case = (&'static [fn(&mut Scene)], NfsPhase, &'static str);
    let cases: [Case; 24] = [
        (&[], Bound, ""),
        (&[|s| s.nfs.spec.capacity = "1024Mi".into()], Bound, ""),
        (&[|s| s.nfs.meta.finalizers.clear()], Pending, "SetFinalizers"),
        (&[|s| s.cluster.claims.0.clear()], Pending, "Apply PersistentVolumeClaim"),
        (&[|s| s.claim().owner = None], Pending, "Apply PersistentVolumeClaim"),
        (&[|s| s.claim().phase = ClaimPhase::Pending], Pending, "Nudge"),
        (&[|s| s.cluster.volumes.0.clear()], Pending, "Apply PersistentVolume"),
        (&[|s| s.claim().meta.uid = "new".into()], Pending, "Apply PersistentVolume"),
        (&[|s| s.volume().reclaim_policy = "Delete".into()], Pending, "Apply PersistentVolume"),
        (&[|s| s.nfs.spec.mount_options = vec!["hard".into()]], Pending, "Apply PersistentVolume"),
        (&[|s| s.nfs.spec.path = "/other".into()], Replacing, "DeleteClaim"),
        (&[|s| s.nfs.spec.capacity = "2Gi".into()], Replacing, "DeleteClaim"),
        (&[|s| s.volume().meta.deletion_timestamp = Some(at(0))], Replacing, "DeleteClaim"),
        (&[|s| s.nfs.spec.read_only = true, |s| s.cluster.claims.0.clear()], Replacing, "DeleteVolume"),
        (&[|s| s.nfs.spec.read_only = true, |s| s.add_user(None)], Replacing, ""),
        (
            &[|s| s.nfs.spec.read_only = true, |s| s.add_user(None), |s| s.claim().phase = ClaimPhase::Lost],
            Replacing,
            "DeleteClaim",
        ),
        (&[|s| s.claim().owner = None, |s| s.claim().meta.annotations.clear()], Conflict, ""),
        (&[|s| s.volume().meta.annotations.clear()], Conflict, ""),
        (&[Scene::delete], Deleting, "DeleteClaim"),
        (&[Scene::delete, |s| s.add_user(Some("a"))], Deleting, ""),
        (&[Scene::delete, |s| s.volume().reclaim_policy = "Recycle".into()], Deleting, "Retain"),
        (&[Scene::delete, |s| s.cluster.claims.0.clear()], Deleting, "DeleteVolume"),
        (
            &[Scene::delete, |s| s.cluster.claims.0.clear(), |s| s.volume().meta.annotations.clear()],
            Deleting,
            "SetFinalizers",
        ),
        (&[Scene::delete, |s| s.claim().owner = None], Deleting, "SetFinalizers"),
    ];
    for (number, (changes, phase, write)) in cases.into_iter().enumerate() {
        let mut scene = Scene::bound();
        changes.iter().for_each(|change| change(&mut scene));
        let Verdict { status, action } = decide(&Survey::new(&scene.cluster), &scene.nfs);
        let found = match action {
            Some(Action::Apply(manifest, _)) => format!("Apply {}", manifest["kind"].as_str().unwrap()),
            Some(other) => format!("{other:?}").split('(').next().unwrap().into(),
            None => String::new(),
        };
        assert_eq!((status.phase, found.as_str()), (phase, write), "case {number}");
        if write.is_empty() && matches!(phase, Replacing | Deleting) {
            assert!(status.waiting_for == ["gallery"] && status.message.contains("gallery"), "case {number}");
        }
    }
}

#[test]
fn no_two_resources_name_the_same_volume() {
    let long = "x".repeat(252);
    let keys =
        [("a-b", "c"), ("a", "b-c"), ("a", "b.c"), ("a", &format!("{long}1")), ("a", &format!("{long}2"))];
    let volumes = keys.map(|(namespace, name)| {
        NfsVolume { meta: meta(namespace, name), ..Scene::bound().nfs }.volume_name()
    });
    assert!(volumes.iter().all(|name| names::is_valid(name)));
    assert_eq!(std::collections::BTreeSet::from(volumes).len(), keys.len());
}

#[test]
fn a_claim_that_is_not_its_own_is_neither_shown_as_its_nor_promised_to_go() {
    let Scene { mut cluster, nfs } = Scene::bound();
    let (key, mut user) = (nfs.meta.key(), running_pod("shop", "gallery", "a"));
    user.shape.claims = vec!["photos".into()];
    cluster.add_pod(user);
    cluster.declared.nfs_volumes.0.insert(key.clone(), nfs);
    let shown = |cluster: &Cluster| crate::view::declared::find_nfs_volume(cluster, &key).unwrap();
    assert!(
        shown(&cluster).deletion.starts_with("Its claim and its volume are removed. That waits for 1 pod ")
    );

    cluster.bind(&key, "local", "a");
    cluster.volumes.0.remove(&Key::new("", "nfs.shop.photos"));
    let view = shown(&cluster);
    assert_eq!(view.deletion, "Only the declaration is removed. The claim photos is not its own, and stays.");
    assert_eq!(view.pods, []);
}
