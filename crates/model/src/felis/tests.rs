use serde_json::json;

use super::{server::*, *};
use crate::{
    Cluster, Key, Kind, OperationKind, Reason, Subject,
    cluster::Managed,
    effects::Write,
    fixtures::*,
    group, operations,
    plan::{Findings, Question},
};

const PREFIX: &str = "felis.node-restriction.kubernetes.io";

/// The stopped server `smp`, on the node `a`. Felis has approved `a` and `b`.
fn felis() -> Cluster {
    let mut cluster = cluster();
    cluster.bind(&Key::new("shop", "world-smp-0"), "world", "a");
    for name in ["a", "b"] {
        let marks = [("role", "worker"), ("identity", name), ("approved", "true")];
        cluster
            .node_mut(name)
            .meta
            .labels
            .extend(marks.map(|(key, value)| (format!("{PREFIX}/{key}"), value.into())));
    }
    let spec = json!({ "desiredState": STOPPED, "nodeName": "a" });
    let server = managed(meta("shop", "smp"), None, spec, json!({ "phase": STOPPED }));
    cluster.managed.0.insert(server.meta.key(), server);
    cluster
}

fn server(cluster: &mut Cluster) -> &mut Managed {
    cluster.managed.0.values_mut().next().unwrap()
}

fn annotate(cluster: &mut Cluster, key: &str, value: &str) {
    server(cluster).meta.annotations.insert(format!("felis.lolicon.best/{key}"), value.into());
}

fn refusal(change: impl FnOnce(&mut Cluster)) -> Option<Reason> {
    let mut cluster = felis();
    change(&mut cluster);
    let group = group::resolve(&cluster, "shop", &Subject::new(Kind::MinecraftServer, "smp")).unwrap();
    let question = Question { target: Some("b"), ..Question::default() };
    let plan = operations::plan(&cluster, &group, &question, &Findings::default(), at(0)).unwrap();
    plan.obstacles().next().map(|problem| problem.reason)
}

fn add_pod(cluster: &mut Cluster, component: &str) {
    let mut pod = running_pod("shop", "other", "a");
    pod.meta.labels = labels(&[(SERVER_LABEL, "smp"), (COMPONENT_LABEL, component)]);
    cluster.add_pod(pod);
}

#[test]
fn a_server_must_be_quiet_or_run_steadily() {
    let state = |desired: &str, phase: &str| {
        refusal(|it| {
            (server(it).spec["desiredState"], server(it).status["phase"]) = (desired.into(), phase.into())
        })
    };
    assert_eq!([state(STOPPED, STOPPED), state(RUNNING, RUNNING)], [None; 2]);
    for (desired, phase) in
        [("", STOPPED), (STOPPED, "Stopping"), (RUNNING, "Starting"), ("Hibernated", "Hibernated")]
    {
        assert_eq!(state(desired, phase), Some(Reason::NotQuiet), "{desired} {phase}");
    }
    let changes: [fn(&mut Cluster); 4] = [
        |it| server(it).status["ready"] = json!(true),
        |it| server(it).is_behind = true,
        |it| add_pod(it, "server"),
        |it| add_pod(it, ""),
    ];
    assert_eq!(changes.map(refusal), [Some(Reason::NotQuiet); 4]);
}

#[test]
fn both_nodes_must_be_admitted_and_the_world_must_be_where_the_server_is() {
    for (node, label) in [("a", "approved"), ("b", "approved"), ("b", "identity"), ("b", "role")] {
        let unlabel =
            |it: &mut Cluster| drop(it.node_mut(node).meta.labels.remove(&format!("{PREFIX}/{label}")));
        assert_eq!(refusal(unlabel), Some(Reason::NotAdmitted), "{node} {label}");
    }
    assert_eq!(refusal(|it| it.node_mut("b").cordoned = true), Some(Reason::Cordoned));
    assert_eq!(refusal(|it| server(it).spec["nodeName"] = json!("c")), Some(Reason::Affinity));
    assert_eq!(refusal(|it| server(it).spec["nodeName"] = json!(null)), Some(Reason::Affinity));
}

#[test]
fn a_migration_lock_holds_for_ever_and_any_other_for_two_minutes_either_way() {
    let holds = |lock: String| refusal(|it| annotate(it, "maintenance", &lock)) == Some(Reason::Maintenance);
    let held = [("migration", -9_000_000), ("backup", -119), ("reap", 119), ("backup", -120), ("reap", 120)];
    assert_eq!(
        held.map(|(kind, second)| holds(format!("{kind}@{}", at(second)))),
        [true, true, true, false, false]
    );
    assert!(!holds(format!("migration@{} me", at(0))));
    for (record, is_open) in [(r#"{"state":"aborted"}"#, false), (r#"{"state":"failed"}"#, true), ("{", true)]
    {
        assert_eq!(refusal(|it| annotate(it, "migration", record)).is_some(), is_open, "{record}");
    }
}

#[test]
fn jobs_hold_the_lock_by_their_labels() {
    for (manager, key, value, is_finished, holds) in [
        ("", "archive-pending", "true", true, true),
        ("felis-backup", "then-restore", "pending", true, true),
        ("felis-backup", "", "", true, false),
        ("felis-backup", "", "", false, true),
        ("felis-files", "files-mode", "read", false, false),
        ("felis-files", "files-mode", "write", false, true),
        ("felis-export", "export-mode", "backup", false, false),
        ("felis-export", "", "", false, true),
        ("other", "", "", false, false),
    ] {
        let labels = labels(&[
            ("app.kubernetes.io/managed-by", manager),
            (&format!("felis.lolicon.best/{key}"), value),
        ]);
        let job = Job { name: "job".into(), labels, is_finished };
        assert_eq!(job_holder("smp", &[job]).is_some(), holds, "{manager} {key}={value}");
    }
}

#[test]
fn a_lock_whose_move_is_gone_is_released_but_not_one_that_has_replaced_it() {
    for (lock, is_removed) in
        [("migration@2027-01-15T08:00:00Z", true), ("migration@2027-01-15T09:00:00Z", false)]
    {
        let mut cluster = felis();
        annotate(&mut cluster, "maintenance", lock);
        server(&mut cluster)
            .meta
            .annotations
            .insert(lock::HOLDER.into(), "gone migration@2027-01-15T08:00:00Z".into());
        let Some(Write::PatchManaged { patch, .. }) = lock::orphaned_locks(&cluster).pop() else { panic!() };
        assert_eq!(patch["metadata"]["annotations"].get(lock::LOCK).is_some(), is_removed);
    }
}

#[test]
fn a_plan_tells_of_the_notice_only_where_players_may_get_one() {
    let is_told = |has_rcon, desired: &str, operation| {
        let mut cluster = felis();
        (server(&mut cluster).spec["rcon"]["enabled"], server(&mut cluster).spec["desiredState"]) =
            (json!(has_rcon), desired.into());
        let group = group::resolve(&cluster, "shop", &Subject::new(Kind::MinecraftServer, "smp")).unwrap();
        let question = Question { operation, ..Question::default() };
        let plan = operations::plan(&cluster, &group, &question, &Findings::default(), at(0)).unwrap();
        plan.warnings.iter().any(|warning| warning.message.contains("30 s notice"))
    };
    assert!(
        is_told(true, RUNNING, OperationKind::Move) && is_told(true, RUNNING, OperationKind::StoppedArchive)
    );
    assert!(!is_told(false, RUNNING, OperationKind::Move) && !is_told(true, STOPPED, OperationKind::Move));
    assert!(!is_told(true, RUNNING, OperationKind::LiveArchive));
}
