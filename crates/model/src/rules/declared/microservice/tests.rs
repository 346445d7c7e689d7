use serde_json::{Value, json};

use super::*;
use crate::{
    Key, Reason,
    cluster::{ClaimTemplate, ContainerState, Pod, Rollout},
    declared::{Survey, Verdict, clone_set::CloneSet},
    fixtures::*,
    migration::VolumeMove,
    names, view,
};

fn spec(kind: &str) -> Value {
    json!({ kind: { "template": { "spec": { "containers": [{ "name": "app", "image": "app:1" }] } } } })
}

fn declared(meta: Meta, spec: Value) -> Microservice {
    let status = MicroserviceStatus { child_generation: 1, ..MicroserviceStatus::default() };
    Microservice::new(meta, 1, &serde_json::from_value(spec).unwrap(), status)
}

fn web(spec: Value) -> Microservice {
    declared(meta("shop", "web"), spec)
}

fn manifest(service: &Microservice) -> Value {
    serde_json::from_str(&service.wanted.as_ref().unwrap().manifest).unwrap()
}

/// A cluster in which the service has its child, rolled out but for `change`.
fn running(service: &Microservice, change: impl FnOnce(&mut Controller)) -> Cluster {
    let (mut cluster, wanted) = (cluster(), service.wanted.clone().unwrap());
    let rollout = Rollout {
        owner: Some("web".into()),
        revision: Some(wanted.revision),
        generation: 1,
        observed_generation: 1,
        pods: 1,
        updated: 1,
        ready: 1,
        ..Rollout::default()
    };
    let mut controller =
        Controller { meta: meta("shop", "web"), replicas: 1, rollout, ..Controller::default() };
    change(&mut controller);
    let key = controller.meta.key();
    match wanted.kind {
        ChildKind::Deployment => drop(cluster.deployments.0.insert(key, controller)),
        ChildKind::StatefulSet => drop(cluster.stateful_sets.0.insert(key, controller)),
        ChildKind::CloneSet => {
            drop(cluster.declared.clone_sets.0.insert(key, CloneSet { controller, ..CloneSet::default() }))
        }
    }
    cluster
}

fn verdict(cluster: &Cluster, service: &Microservice) -> Verdict<MicroserviceStatus, Action> {
    decide(&Survey::new(cluster), service)
}

#[test]
fn labels_and_annotations_pass_on_less_the_bookkeeping_and_yield_to_the_templates_own() {
    let mut given = spec("deployment");
    given["deployment"]["template"]["metadata"]["labels"] = json!({ "tier": "own" });
    let meta = Meta {
        labels: labels(&[("tier", "web"), ("team", "a"), ("applyset.kubernetes.io/part-of", "x")]),
        annotations: labels(&[
            ("note", "hi"),
            ("kubernetes.io/change-cause", "x"),
            (names::REQUESTED_BY, "kim"),
        ]),
        ..meta("shop", "web")
    };
    let child = manifest(&declared(meta, given));
    let expected = |tier| json!({ "tier": tier, "team": "a", names::MICROSERVICE_LABEL: "web" });
    assert_eq!(child["metadata"]["labels"], expected("web"));
    assert_eq!(
        child["spec"]["template"]["metadata"],
        json!({ "labels": expected("own"), "annotations": { "note": "hi" } })
    );
    assert_eq!(child["spec"]["selector"], json!({ "matchLabels": { names::MICROSERVICE_LABEL: "web" } }));
    assert_eq!(
        (&child["spec"]["replicas"], &child["metadata"]["annotations"]["note"]),
        (&json!(1), &json!("hi"))
    );
}

#[test]
fn every_field_of_a_clone_set_counts_for_the_revision_and_only_the_template_restarts_pods() {
    let before = web(spec("cloneSet"));
    for (field, value) in [
        ("replicas", json!(2)),
        ("lifecycle", json!({ "preDelete": {} })),
        ("scaleStrategy", json!({ "maxUnavailable": 1 })),
        ("updateStrategy", json!({ "paused": true })),
        ("minReadySeconds", json!(1)),
        ("revisionHistoryLimit", json!(1)),
        ("volumeClaimTemplates", json!([{}])),
        ("template", json!({ "spec": { "containers": [{}] } })),
    ] {
        let mut changed = spec("cloneSet");
        changed["cloneSet"][field] = value;
        let after = web(changed);
        assert!(
            matches!(verdict(&running(&before, |_| {}), &after).action, Some(Action::Update(..))),
            "{field}"
        );
        let templates = [&before, &after].map(|each| manifest(each)["spec"]["template"].take());
        assert_eq!(templates[0] != templates[1], field == "template");
    }
}

#[test]
fn it_is_available_only_when_all_is_observed_updated_and_ready() {
    let service = web(spec("statefulSet"));
    let settled = verdict(&running(&service, |_| {}), &service);
    assert_eq!((settled.status.condition, settled.action), (State::Available, None));
    let changes: [fn(&mut Rollout); 4] =
        [|r| r.observed_generation = 0, |r| r.updated = 0, |r| r.ready = 0, |r| r.pods = 2];
    for change in changes {
        let found = verdict(&running(&service, |child| change(&mut child.rollout)), &service);
        assert_eq!((found.status.condition, found.action), (State::Progressing, None));
    }
    let edited = running(&service, |child| child.rollout.generation = 2);
    assert!(matches!(verdict(&edited, &service).action, Some(Action::Update(..))));
}

#[test]
fn what_could_not_run_is_reported_and_leaves_the_old_child_alone() {
    let old = web(spec("deployment"));
    let outcome = |change: fn(&mut Cluster), spec| {
        let mut cluster = running(&old, |_| {});
        change(&mut cluster);
        let Verdict { status, action } = verdict(&cluster, &web(spec));
        assert_eq!(action, None);
        (status.condition, status.reason)
    };
    let placed =
        |placement| Value::from_iter([("statefulSet", spec("x")["x"].take()), ("placement", placement)]);
    fn unreadable(cluster: &mut Cluster, reason: Reason) {
        cluster.unreadable.insert("CloneSet".into(), Problem::new(reason, "", ""));
    }
    let failure = |reason: &str| (State::Failure, reason.to_owned());
    assert_eq!(outcome(|_| {}, placed(json!({ "exclusive": [70000] }))), failure("Invalid"));
    assert_eq!(outcome(|_| {}, placed(json!({ "priority": 5 }))), failure("PriorityClassMissing"));
    assert_eq!(outcome(|c| unreadable(c, Reason::NotFound), spec("cloneSet")), failure("DefinitionMissing"));
    assert_eq!(outcome(|c| unreadable(c, Reason::Forbidden), spec("cloneSet")).0, State::Unknown);
    let foreign =
        |c: &mut Cluster| drop(c.stateful_sets.0.insert(Key::new("shop", "web"), Controller::default()));
    assert_eq!(outcome(foreign, spec("statefulSet")), failure("NameTaken"));
}

#[test]
fn an_old_child_lets_go_of_its_claims_and_is_gone_before_the_new_one_is_made() {
    let (old, new) = (web(spec("statefulSet")), web(spec("deployment")));
    let with_claims = |change: fn(&mut Controller)| {
        running(&old, |child| {
            child.claim_templates = vec![ClaimTemplate { name: "data".into(), ..ClaimTemplate::default() }];
            change(child);
        })
    };
    let removal = |cluster: &Cluster| match verdict(cluster, &new).action {
        Some(Action::Remove { child, successor: Some(_) }) => child.removal,
        other => panic!("{other:?}"),
    };
    assert_eq!(removal(&with_claims(|child| child.rollout.takes_claims_along = true)), Removal::RetainClaims);
    assert!(matches!(removal(&with_claims(|child| child.rollout.generation = 2)), Removal::Wait(_)));
    let mut settled = with_claims(|_| {});
    assert_eq!(removal(&settled), Removal::Delete { pods_first: true });

    let mut moving = migration("move");
    moving.status.volumes = vec![VolumeMove { claim: "data-web-0".into(), ..VolumeMove::default() }];
    settled.migrations.0.insert(moving.meta.key(), moving);
    assert_eq!(removal(&settled), Removal::Wait("Waiting for the migration move to end.".into()));

    let going = with_claims(|child| child.meta.deletion_timestamp = Some(at(0)));
    assert_eq!(verdict(&going, &new).action, None);
    assert!(matches!(verdict(&cluster(), &new).action, Some(Action::Create(_))));
}

#[test]
fn only_the_api_servers_word_on_an_immutable_field_allows_a_replacement() {
    let says = |reason, text: &str| says_immutable(&Problem::new(reason, text, ""));
    for text in [
        "spec.selector: Invalid value: {}: field is immutable",
        "spec: Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
        "admission webhook \"vcloneset.kb.io\" denied the request: updates to cloneset spec for fields other than",
    ] {
        assert!(
            says(Reason::AdmissionRefused, text)
                && !says(Reason::Conflict, text)
                && !says(Reason::ApiError, text)
        );
    }
    for text in [
        "spec.template.spec.containers[0].image: Required value",
        "metadata.uid: Invalid value: \"1\": field is immutable",
        "ValidatingAdmissionPolicy 'freeze' denied request: the image is immutable",
        "admission webhook \"freeze\" denied the request: the image is immutable",
    ] {
        assert!(!says(Reason::AdmissionRefused, text), "{text}");
    }
}

#[test]
fn a_pod_that_cannot_be_placed_is_explained_by_its_group() {
    let service = web(spec("deployment"));
    let mut cluster = running(&service, |child| child.rollout.ready = 0);
    let member = labels(&[(names::MICROSERVICE_LABEL, "web"), ("exclusive.drover.internal/indexer", "true")]);
    let unschedulable = Some("0/3 nodes are available. preemption: no victims.".into());
    let pending = Pod { node: None, ready: false, unschedulable, ..running_pod("shop", "web-1", "") };
    for mut pod in ["a", "b", "c"].map(|node| running_pod("other", node, node)).into_iter().chain([pending]) {
        pod.meta.labels = member.clone();
        cluster.add_pod(pod);
    }
    let status = verdict(&cluster, &service).status;
    let cause =
        "The exclusive group indexer is taken on a, b and c. The scheduler says: 0/3 nodes are available.";
    assert!(status.reason == "Unschedulable" && status.message.ends_with(cause), "{status:?}");
}

#[test]
fn a_rollout_that_waiting_will_not_end_is_in_trouble() {
    fn waiting(cluster: &mut Cluster, reason: &str) {
        let container = &mut web_pod(cluster).containers[0];
        container.last_exit_code = Some(1);
        container.state = ContainerState::Waiting { reason: reason.into(), message: "no".into() };
    }
    fn web_pod(cluster: &mut Cluster) -> &mut Pod {
        cluster.pods.0.get_mut(&Key::new("shop", "web-0")).unwrap()
    }
    type Case = (fn(&mut Cluster), Option<Stuck>);
    let cases: [Case; 5] = [
        (|_| {}, None),
        (|c| waiting(c, "CrashLoopBackOff"), Some(Stuck::Crashing)),
        (|c| waiting(c, "ImagePullBackOff"), Some(Stuck::ImagePull)),
        (|c| c.node_mut("b").ready = false, Some(Stuck::NodeOffline)),
        (
            |c| (c.node_mut("b").ready, web_pod(c).meta.deletion_timestamp) = (false, Some(at(0))),
            Some(Stuck::NodeOffline),
        ),
    ];
    for (change, expected) in cases {
        let mut service = web(spec("statefulSet"));
        let mut cluster = running(&service, |child| child.rollout.ready = 0);
        let mut pod = Pod { ready: false, ..running_pod("shop", "web-0", "b") };
        pod.meta.labels = labels(&[(names::MICROSERVICE_LABEL, "web")]);
        cluster.add_pod(pod);
        change(&mut cluster);
        service.status = verdict(&cluster, &service).status;
        assert_eq!(shown(&mut cluster, &service).stuck, expected);
        assert_eq!(view::declared::troubled(&cluster).count(), usize::from(expected.is_some()));
    }
}

fn shown(cluster: &mut Cluster, service: &Microservice) -> view::declared::MicroserviceView {
    cluster.declared.microservices.0.insert(service.meta.key(), service.clone());
    view::declared::find_microservice(cluster, &service.meta.key()).unwrap()
}

#[test]
fn deleting_promises_to_remove_only_a_child_of_its_own() {
    let service = web(spec("deployment"));
    let deletion = |change: fn(&mut Controller)| shown(&mut running(&service, change), &service).deletion;
    assert_eq!(deletion(|_| {}), "Its Deployment is deleted, which stops 0 pods. Its claims stay.");
    assert_eq!(
        deletion(|child| child.rollout.owner = None),
        "Only the declaration is removed. The Deployment web is not its own, and stays."
    );
}

#[test]
fn a_stored_group_that_looks_like_a_port_stays_a_group_and_is_pointed_out() {
    let mut given = spec("deployment");
    given["placement"] = json!({ "exclusive": ["8080:80"] });
    let service = web(given);
    assert!(manifest(&service)["spec"]["template"]["spec"]["containers"][0]["ports"].is_null());
    let status = verdict(&running(&service, |_| {}), &service).status;
    assert!(
        status.condition == State::Available && status.message.contains("8080:80 reserves no port"),
        "{status:?}"
    );
}
