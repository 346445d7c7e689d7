use super::*;
use crate::{Kind, Reason, Subject, cluster::*, fixtures::*, group};

fn plan_for(cluster: &Cluster, target: Option<&str>, findings: &Findings) -> Plan {
    let group = group::resolve(cluster, "shop", &Subject::new(Kind::StatefulSet, "db")).unwrap();
    let question = Question { target, mover_architectures: Some(vec!["amd64"]), ..Question::default() };
    crate::operations::plan(cluster, &group, &question, findings, at(0)).unwrap()
}

fn reasons<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Vec<Reason> {
    problems.into_iter().map(|problem| problem.reason).collect()
}

fn taint(effect: &str) -> Taint {
    Taint { key: "games".into(), value: String::new(), effect: effect.into() }
}

fn neighbour(cluster: &mut Cluster, node: &str, change: fn(&mut Pod)) {
    let mut pod = running_pod("shop", "neighbour", node);
    change(&mut pod);
    cluster.add_pod(pod);
}

fn selects_db() -> Selector {
    Selector(vec![Requirement::equals("app", "db")])
}

#[test]
fn each_obstacle_is_found_and_only_that() {
    type Case = (fn(&mut Cluster), &'static [Reason]);
    let cases: [Case; 15] = [
        (|_| {}, &[]),
        (|c| c.node_mut("b").taints.push(taint("PreferNoSchedule")), &[]),
        (|c| c.node_mut("b").taints.push(taint("NoSchedule")), &[Reason::Taint]),
        (|c| c.node_mut("b").architecture = "arm64".into(), &[Reason::Architecture]),
        (|c| c.node_mut("b").ready = false, &[Reason::TargetUnreachable]),
        (|c| c.node_mut("a").ready = false, &[Reason::SourceUnreachable]),
        (|c| c.node_mut("a").cordoned = true, &[]),
        (|c| c.db_claim().owned_by_pod = true, &[Reason::NotRecreated]),
        (|c| c.db_pod().owner.as_mut().unwrap().kind = "Job".into(), &[]),
        (|c| c.classes.0.clear(), &[Reason::Provisioning]),
        (
            |c| neighbour(c, "a", |pod| pod.shape.host_mounts = vec![host_folder("/storage/old/logs")]),
            &[Reason::SharedFolder],
        ),
        (
            |c| {
                c.bind(&Key::new("shop", "other"), "stray", "c");
                c.volume_mut("stray").claim =
                    Some(ClaimRef { namespace: "shop".into(), name: CLAIM.into(), uid: None });
            },
            &[Reason::ClaimHeld],
        ),
        (
            |c| {
                c.db_pod().shape.requests.insert("cpu".into(), 2.0);
                neighbour(c, "b", |pod| _ = pod.shape.requests.insert("cpu".into(), 2.5));
            },
            &[Reason::Resources],
        ),
        (
            |c| {
                neighbour(c, "b", |pod| {
                    let topology_key = "kubernetes.io/hostname".into();
                    pod.shape.anti_affinity =
                        vec![PodTerm { selector: selects_db(), namespaces: None, topology_key }];
                });
            },
            &[Reason::Affinity],
        ),
        (
            |c| {
                let topology_key = "kubernetes.io/hostname".into();
                c.db_pod().shape.spread = vec![Spread { selector: selects_db(), topology_key, max_skew: 1 }];
                neighbour(c, "b", |pod| pod.meta.labels = labels(&[("app", "db")]));
            },
            &[Reason::Affinity],
        ),
    ];
    for (number, (change, expected)) in cases.into_iter().enumerate() {
        let mut cluster = cluster();
        change(&mut cluster);
        assert_eq!(
            reasons(plan_for(&cluster, Some("b"), &Findings::default()).obstacles()),
            expected,
            "case {number}"
        );
    }
}

#[test]
fn targets_rank_by_room_and_those_without_enough_bytes_or_inodes_come_last() {
    let disk = |free_bytes, inodes| Disk {
        capacity_bytes: 100 << 30,
        free_bytes,
        free_inodes: Some(inodes),
        ..Disk::default()
    };
    let ranking = |b, c| {
        let sizes = [("old".into(), Size { bytes: 2 << 30, files: 1000, ..Size::default() })].into();
        let findings =
            Findings { sizes, disks: [("b".into(), b), ("c".into(), c)].into(), ..Findings::default() };
        let targets = plan_for(&cluster(), None, &findings).targets;
        (targets[0].node.clone(), reasons(&targets[1].blockers))
    };
    assert_eq!(ranking(disk(10 << 30, 5000), disk(50 << 30, 5000)), ("c".into(), vec![]));
    assert_eq!(ranking(disk(1 << 30, 5000), disk(4 << 30, 5000)), ("c".into(), vec![Reason::NoSpace]));
    assert_eq!(ranking(disk(4 << 30, 5000), disk(50 << 30, 999)), ("b".into(), vec![Reason::NoSpace]));
}

#[test]
fn it_warns_of_what_would_keep_the_workload_from_returning_to_its_source() {
    let mut cluster = cluster();
    cluster.node_mut("a").taints.push(taint("NoSchedule"));
    assert_eq!(plan_for(&cluster, Some("b"), &Findings::default()).warnings, []);
    cluster.node_mut("a").taints.push(taint("NoExecute"));
    let plan = plan_for(&cluster, Some("b"), &Findings::default());
    assert!(plan.best_target().is_some() && plan.warnings[0].message.contains("may not start again on a"));
}

#[test]
fn an_empty_folder_that_may_be_a_mount_point_blocks_a_running_workload() {
    let mut cluster = cluster();
    let findings = Findings { sizes: [("old".into(), Size::default())].into(), ..Findings::default() };
    let plan = plan_for(&cluster, Some("b"), &findings);
    assert_eq!((reasons(&plan.blockers), reasons(&plan.warnings)), (vec![], vec![Reason::NoLocalVolume]));
    cluster.volume_mut("old").meta.annotations.clear();
    assert_eq!(reasons(&plan_for(&cluster, Some("b"), &findings).blockers), [Reason::NoLocalVolume]);
}

#[test]
fn a_host_path_is_judged_by_what_both_nodes_have_there() {
    use Content::*;
    use Reason::{LeftBehind, MissingOnTarget};
    type Case<'a> = (&'a str, Content, Content, &'a [Reason], &'a [Reason]);
    let cases: [Case; 7] = [
        ("", Data, Absent, &[LeftBehind], &[]),
        ("", Data, Empty, &[LeftBehind], &[]),
        ("", Data, Data, &[], &[LeftBehind]),
        ("", Empty, Absent, &[], &[]),
        ("Directory", Empty, Absent, &[MissingOnTarget], &[]),
        ("", Special, Absent, &[LeftBehind], &[]),
        ("CharDevice", Special, Special, &[], &[]),
    ];
    for (kind, here, there, blockers, warnings) in cases {
        let mut cluster = cluster();
        cluster.db_pod().shape.host_mounts = vec![HostMount { kind: kind.into(), ..host_folder("/srv") }];
        let hosts = [("a", here), ("b", there)]
            .map(|(node, content)| (node.into(), [("/srv".into(), content)].into()));
        let plan = plan_for(&cluster, Some("b"), &Findings { hosts: hosts.into(), ..Findings::default() });
        let found = (reasons(plan.obstacles()), reasons(&plan.targets[0].warnings));
        assert_eq!(found, (blockers.into(), warnings.into()), "{kind} {here:?} {there:?}");
        assert!(plan.notes[0].contains("/srv"));
    }
}

#[test]
fn a_disk_is_low_by_its_kubelets_own_threshold() {
    let room = |reserve| {
        let disk = Disk { capacity_bytes: 16 << 30, free_bytes: 2 << 30, reserve, ..Disk::default() };
        [700 << 20, 1500 << 20, 3 << 30].map(|bytes| room_problem("b", &disk, bytes, 1).map(|it| it.reason))
    };
    let [low, full] = [Reason::LowDisk, Reason::NoSpace].map(Some);
    assert_eq!(room(None), [None, low, full]);
    assert_eq!(room(Some(Reserve { bytes: 1600 << 20, inodes: 0 })), [low, low, full]);
    assert_eq!(room(Some(Reserve { bytes: 100 << 20, inodes: 0 })), [None, None, full]);
}

#[test]
fn each_kind_of_pin_gets_its_own_edit_and_a_set_with_other_pods_keeps_their_node() {
    let edit = |replicas, pin: fn(&mut PodShape)| {
        let mut cluster = cluster();
        for set in cluster.stateful_sets.0.values_mut() {
            set.replicas = replicas;
            pin(&mut set.template);
        }
        let group = group::resolve(&cluster, "shop", &Subject::new(Kind::Pod, "db-0")).unwrap();
        String::from_iter(
            pins::edits(&cluster, &group, cluster.node("b").unwrap()).into_iter().map(|it| it.change),
        )
    };
    fn on_a() -> Selector {
        Selector(vec![Requirement::equals(HOSTNAME, "a")])
    }
    let by_affinity =
        |shape: &mut PodShape| shape.node_affinity = vec![NodeTerm { labels: on_a(), fields: vec![] }];
    assert_eq!(edit(1, |_| {}), "");
    assert_eq!(edit(1, |shape| shape.pinned_to = Some("a".into())), "In statefulset/db, set nodeName to b.");
    assert!(
        edit(1, |shape| shape.node_selector = on_a()).ends_with("nodeSelector kubernetes.io/hostname to b.")
    );
    assert!(edit(2, |shape| shape.node_selector = on_a()).contains("remove the nodeSelector"));
    assert!(edit(1, by_affinity).ends_with("to [b].") && edit(2, by_affinity).ends_with("to [a, b]."));
}
