//! The safety rules, each at the decision that keeps it.

use super::*;
use crate::{
    Key, Phase, Reason,
    cluster::{ClaimPhase, ClaimRef, ContainerState, Inspection, Requirement, Selector, VolumePhase},
    effects::{Check, Effect, KubeletReport, MoverCommand, PassReport, PassState, Query, Write},
    fixtures::*,
    kept,
    migration::{
        MigrationStatus, Mover, Outage, Pass, PassKind, Side, Stop, Task, Tracking, VolumeMove, Writer,
    },
    names,
    steps::locks::unlocking,
};

struct Scene {
    cluster: Cluster,
    migration: Migration,
    observed: Observed,
}

impl Scene {
    /// The movers run, and the target has been read back.
    fn copying() -> Self {
        let (mut cluster, mut migration) = (cluster(), migration("move"));
        cluster.bind(&Key::new(names::NAMESPACE, "staging"), "new", "b");
        for volume in cluster.volumes.0.values_mut() {
            volume
                .meta
                .annotations
                .extend(labels(&[(names::LOCK, "move"), (names::RECLAIM_POLICY, "Delete")]));
            volume.reclaim_policy = "Retain".into();
        }
        migration.status.attempt = 1;
        let movers = [(Task::Send, "a"), (Task::Receive, "b")].map(|(task, node)| {
            let name = task.pod_name(&migration, 0);
            cluster.add_pod(running_pod(names::NAMESPACE, &name, node));
            Mover { pod: name.clone(), uid: name }
        });
        let status = &mut migration.status;
        status.volumes = vec![VolumeMove {
            claim: CLAIM.into(),
            claim_uid: CLAIM.into(),
            source_volume: "old".into(),
            staging_claim: "staging".into(),
            target_volume: Some("new".into()),
            target_volume_uid: Some("new".into()),
            movers: movers.into(),
            ..VolumeMove::default()
        }];
        (status.source_node, status.verified) = ("a".into(), true);
        status.passes = vec![Pass { number: 3, ended_at: at(0), unlimited_seconds: 0.1, ..Pass::default() }];
        status.enter(Phase::Copying, at(0), "");
        Self { cluster, migration, observed: Observed::new(at(0)) }
    }

    /// The claim is fenced, and the pod evicted but still running.
    fn stopping() -> Self {
        let mut scene = Self::copying();
        let old = scene.cluster.volume_mut("old");
        (old.phase, old.claim.as_mut().unwrap().uid) = (VolumePhase::Available, None);
        scene.cluster.db_claim().phase = ClaimPhase::Lost;
        let pod = scene.cluster.db_pod();
        (pod.meta.deletion_timestamp, pod.meta.finalizers) = (Some(at(0)), vec![names::FINALIZER.into()]);
        let writer = Writer {
            pod: "db-0".into(),
            uid: "db-0".into(),
            owner: pod.owner.clone(),
            was_live: true,
            stop: None,
        };
        let status = &mut scene.migration.status;
        (status.fenced, status.writers, status.outage) = (true, Some(vec![writer]), Some(Outage::default()));
        status.volumes[0].fenced_version = Some("10".into());
        status.enter(Phase::Stopping, at(0), "");
        let state = PassState::Running(Default::default());
        scene.observed.pass = Some(PassReport { number: 4, kind: PassKind::Copy, bytes_sent: 0, state });
        scene
    }

    /// The last pass is done and sealed.
    fn finishing() -> Self {
        let mut scene = Self::stopping();
        scene.cluster.pods.0.remove(&Key::new("shop", "db-0"));
        scene.migration.status.writers.as_mut().unwrap()[0].stop = Some(Stop::default());
        scene.migration.status.enter(Phase::Finishing, at(0), "");
        scene.observed.new_claims = Some(vec!["{}".into()]);
        scene.end_last_pass(true);
        scene
    }

    fn switching() -> Self {
        let mut scene = Self::finishing();
        scene.migration.status = scene.recorded();
        scene
    }

    fn end_last_pass(&mut self, sealed: bool) {
        let state = PassState::Done {
            pass: Pass::default(),
            bytes_by_volume: Default::default(),
            sealed,
            warnings: Vec::new(),
        };
        self.observed.pass = Some(PassReport { number: 4, kind: PassKind::Final, bytes_sent: 0, state });
    }

    fn reserve(&mut self, volume: &str, namespace: &str, claim: &str) {
        let volume = self.cluster.volume_mut(volume);
        volume.claim = Some(ClaimRef { namespace: namespace.into(), name: claim.into(), uid: None });
        volume.phase = VolumePhase::Available;
    }

    fn step(&self) -> Step {
        decide(&self.migration, &self.cluster, &self.observed, at(1))
    }

    #[track_caller]
    fn recorded(&self) -> MigrationStatus {
        match self.step() {
            Step::Record(status) => *status,
            other => panic!("expected a record, not {other:?}"),
        }
    }

    #[track_caller]
    fn assert_turns_back(&self, reason: Reason) {
        let status = self.recorded();
        assert_eq!((status.ending, status.true_copy), (Some(Phase::Failed), Side::Source));
        assert_eq!(status.failure.unwrap().problem.reason, reason);
    }
}

fn terminated() -> ContainerState {
    ContainerState::Terminated { exit_code: 0, message: String::new() }
}

#[test]
fn nothing_stops_before_the_read_back_and_a_fresh_check() {
    let mut scene = Scene::copying();
    assert_eq!(scene.step(), Step::Act(Effect::Query(Query::Check { after_pass: 3 })));
    scene.observed.check = Some(Check { after_pass: 3, at: at(1), ..Check::default() });
    let status = scene.recorded();
    assert_eq!((status.phase, status.fenced), (Phase::Stopping, true), "the intent to fence comes first");

    scene.migration.status.verified = false;
    assert_eq!(
        scene.step(),
        Step::Act(Effect::Mover(MoverCommand::StartPass { number: 4, kind: PassKind::ReadBack }))
    );
}

#[test]
fn the_pod_is_fenced_in_and_given_a_finalizer_before_it_is_evicted() {
    let mut scene = Scene::copying();
    scene.migration.status.enter(Phase::Stopping, at(0), "");
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Fence(volume))) if volume.uid == "old"));

    let mut scene = Scene::stopping();
    scene.cluster.db_pod().meta.deletion_timestamp = None;
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Evict(_)))));
    scene.cluster.db_pod().meta.finalizers.clear();
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::AddPodFinalizer(_)))));
}

#[test]
fn only_the_kubelets_word_shows_that_a_writer_has_stopped() {
    let mut scene = Scene::stopping();
    let pod = scene.cluster.db_pod();
    (pod.finished, pod.ended_by_control_plane) = (true, true);
    assert_eq!(scene.step(), Step::Wait(None), "the phase alone");
    scene.cluster.db_pod().containers[0].state = ContainerState::Unreported;
    assert_eq!(scene.step(), Step::Wait(None), "a container that a silent node never reported");
    scene.cluster.db_pod().containers[0].state = terminated();
    assert_eq!(scene.recorded().phase, Phase::Finishing);
    scene.cluster.db_pod().finished = false;
    assert_eq!(scene.step(), Step::Wait(None), "a container that may be restarted");
}

#[test]
fn a_pod_object_that_is_gone_proves_nothing() {
    let mut scene = Scene::stopping();
    scene.cluster.pods.0.remove(&Key::new("shop", "db-0"));
    assert_eq!(scene.step(), Step::Act(Effect::Query(Query::AskKubelet)));
    let running = [("db-0".into(), Key::new("shop", "db-0"))].into();
    scene.observed.kubelet = Some(KubeletReport { at: at(1), running });
    assert!(matches!(scene.step(), Step::Wait(Some(_))));
    scene.observed.kubelet = Some(KubeletReport::default());
    assert_eq!(scene.recorded().phase, Phase::Finishing);
}

#[test]
fn the_fence_stays_up_while_a_silent_node_may_still_run_the_writer() {
    let mut scene = Scene::stopping();
    scene.cluster.node_mut("a").ready = false;
    scene.assert_turns_back(Reason::SourceUnreachable);
    scene.migration.status = scene.recorded();
    scene.migration.status = scene.recorded();
    assert_eq!((scene.migration.status.phase, scene.migration.status.fenced), (Phase::Failed, true));
    scene.migration.spec.attempt = 2;
    assert_eq!(scene.step(), Step::Wait(None));
}

#[test]
fn a_fence_is_not_forgotten_when_a_recovery_takes_the_lock_and_fails() {
    let mut scene = Scene::stopping();
    scene.cluster.node_mut("a").ready = false;
    scene.migration.status.enter(Phase::Failed, at(0), "");
    scene.cluster.volume_mut("old").meta.annotations.insert(names::LOCK.into(), "recovery".into());
    assert_eq!(scene.step(), Step::Wait(None));
    scene.cluster.volume_mut("old").meta.annotations.remove(names::LOCK);
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Lock { holder, .. })) if holder == "move"));
}

#[test]
fn a_restore_ends_the_retention_of_a_copy_that_may_be_newer_than_its_archive() {
    let mut scene = Scene::copying();
    scene.migration.spec.restore = Some(crate::archive::Restore::new(Default::default(), None));
    scene
        .cluster
        .keep("earlier", "b", 0)
        .meta
        .annotations
        .insert(names::DISCARD_AT.into(), at(9).to_string());
    assert!(
        matches!(scene.step(), Step::Act(Effect::Write(Write::EndRetention(volume))) if volume.uid == "earlier")
    );
    scene.cluster.volume_mut("earlier").meta.annotations.insert(names::REQUESTED_BY.into(), "kim".into());
    assert!(
        matches!(scene.step(), Step::Act(Effect::Query(Query::Check { .. }))),
        "an admin's discard stands"
    );
}

#[test]
fn the_switch_is_recorded_only_for_a_sealed_copy_that_is_still_this_moves() {
    let status = Scene::finishing().recorded();
    assert_eq!((status.phase, status.true_copy), (Phase::Switching, Side::Target));

    let mut unsealed = Scene::finishing();
    unsealed.end_last_pass(false);
    unsealed.assert_turns_back(Reason::MoverFailed);

    let interferences: [fn(&mut Cluster); 7] = [
        |cluster| cluster.volume_mut("new").meta.uid = "another".into(),
        |cluster| cluster.volume_mut("new").affinity = cluster.volume_mut("old").affinity.clone(),
        |cluster| cluster.volume_mut("new").reclaim_policy = "Delete".into(),
        |cluster| cluster.volume_mut("old").reclaim_policy = "Delete".into(),
        |cluster| cluster.volume_mut("old").claim.as_mut().unwrap().uid = Some(CLAIM.into()),
        |cluster| cluster.db_claim().meta.uid = "another".into(),
        |cluster| {
            let mut latecomer = running_pod("shop", "late", "a");
            latecomer.shape.claims = vec![CLAIM.into()];
            cluster.add_pod(latecomer);
        },
    ];
    for interfere in interferences {
        let mut scene = Scene::finishing();
        interfere(&mut scene.cluster);
        scene.assert_turns_back(Reason::Interference);
    }
}

#[test]
fn a_receiver_that_dies_in_the_last_pass_ends_the_outage_at_once() {
    let ending = |exit_code| {
        let mut scene = Scene::finishing();
        scene.observed.pass.as_mut().unwrap().state = PassState::Running(Default::default());
        let receiver = Key::new(names::NAMESPACE, Task::Receive.pod_name(&scene.migration, 0));
        scene.cluster.pods.0.get_mut(&receiver).unwrap().containers[0].state =
            ContainerState::Terminated { exit_code, message: String::new() };
        scene
    };
    ending(137).assert_turns_back(Reason::MoverFailed);
    assert_eq!(ending(0).step(), Step::Wait(None), "it exits once it is sealed");
}

#[test]
fn a_view_of_the_source_from_before_the_fence_is_waited_out() {
    let mut scene = Scene::finishing();
    let old = scene.cluster.volume_mut("old");
    (old.meta.resource_version, old.claim.as_mut().unwrap().uid) = ("9".into(), Some(CLAIM.into()));
    assert_eq!(scene.step(), Step::Wait(None));
}

#[test]
fn the_claim_is_deleted_only_when_its_name_can_get_nothing_but_the_true_copy() {
    let mut scene = Scene::switching();
    assert!(
        matches!(scene.step(), Step::Act(Effect::Write(Write::Reserve { volume, .. })) if volume.uid == "new")
    );
    scene.reserve("new", "shop", CLAIM);
    assert!(
        matches!(scene.step(), Step::Act(Effect::Write(Write::Park(parking))) if parking.volume.uid == "old")
    );
    scene.reserve("old", names::NAMESPACE, &kept::parking_name("old"));
    assert!(
        matches!(scene.step(), Step::Act(Effect::Write(Write::DeleteClaim(claim))) if claim.uid == CLAIM)
    );
}

#[test]
fn a_committed_switch_goes_forward_whatever_is_asked_or_fails() {
    let changes: [fn(&mut Scene); 4] = [
        |scene| scene.migration.spec.cancel = true,
        |scene| scene.migration.meta.deletion_timestamp = Some(at(0)),
        |scene| scene.migration.spec.attempt = 2,
        |scene| scene.cluster.node_mut("a").ready = false,
    ];
    for change in changes {
        let mut scene = Scene::switching();
        change(&mut scene);
        assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Reserve { .. }))));
    }
}

#[test]
fn a_source_that_is_bound_again_in_mid_switch_is_the_true_copy_again() {
    let mut scene = Scene::switching();
    scene.cluster.volume_mut("old").claim.as_mut().unwrap().uid = Some(CLAIM.into());
    scene.assert_turns_back(Reason::Interference);
    assert!(scene.recorded().abandoned);
}

#[test]
fn a_cancel_deletes_the_unfinished_copy_only_if_the_source_is_there() {
    let mut scene = Scene::copying();
    scene.migration.spec.cancel = true;
    scene.migration.status.enter(Phase::Cancelled, at(0), "");
    scene.cluster.migrations.0.insert(scene.migration.meta.key(), scene.migration.clone());
    scene.cluster.claims.0.retain(|key, _| key.namespace != names::NAMESPACE);
    assert!(
        matches!(scene.step(), Step::Act(Effect::Query(Query::Inspect(location))) if location.id() == "old")
    );
    let lost = Inspection { at: at(1), fault: Some("has lost its folder".into()), ..Inspection::default() };
    scene.cluster.inspections.insert("old".into(), lost.clone());
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Park(parking))) if parking.incomplete));
    scene.cluster.inspections.insert("old".into(), Inspection { fault: None, ..lost });
    assert!(
        matches!(scene.step(), Step::Act(Effect::Write(Write::DiscardTarget(volume))) if volume.uid == "new")
    );
    scene.cluster.node_mut("a").ready = false;
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Park(parking))) if parking.incomplete));
}

#[test]
fn a_failed_restore_is_not_retried_over_a_later_switch() {
    let mut scene = Scene::copying();
    scene.migration.spec.restore = Some(crate::archive::Restore::new(Default::default(), None));
    scene.migration.status.enter(Phase::Failed, at(0), "");
    scene.migration.spec.attempt = 2;
    assert_eq!(scene.recorded().phase, Phase::Preparing);
    let mut later = migration("later");
    later.status.true_copy = Side::Target;
    later.status.enter(Phase::Succeeded, at(1), "");
    scene.cluster.migrations.0.insert(later.meta.key(), later);
    scene.migration.status = scene.recorded();
    assert!(scene.migration.status.phase == Phase::Failed && !scene.migration.is_active());
}

#[test]
fn a_volume_that_is_not_in_use_never_gets_the_delete_policy_back() {
    let is_restored = |Scene { cluster, .. }: Scene| {
        matches!(
            unlocking(&cluster, cluster.volumes.named("old").unwrap()),
            Write::Unlock { reclaim_policy: Some(_), .. }
        )
    };
    let mut doomed = Scene::copying();
    doomed.cluster.db_claim().meta.deletion_timestamp = Some(at(0));
    assert_eq!([Scene::copying(), Scene::stopping(), doomed].map(is_restored), [true, false, false]);
}

#[test]
fn the_target_is_made_large_enough_for_the_claim_that_a_stateful_set_would_create() {
    let mut scene = Scene::switching();
    scene.reserve("new", "shop", CLAIM);
    scene.cluster.stateful_sets.0.values_mut().for_each(|set| set.claim_templates[0].requested_bytes = 5);
    assert!(matches!(scene.step(), Step::Act(Effect::Write(Write::Reserve { grow_to: Some(5), .. }))));
}

#[test]
fn success_needs_a_ready_pod_on_the_target() {
    let mut scene = Scene::switching();
    scene.migration.status.enter(Phase::Starting, at(0), "");
    // As if a rollout had begun to stop it.
    scene.migration.status.writers.as_mut().unwrap()[0].was_live = false;
    scene.cluster.bind(&Key::new("shop", CLAIM), "new", "b");
    let mut pod = cluster().db_pod().clone();
    (pod.meta.uid, pod.node, pod.ready) = ("successor".into(), Some("b".into()), false);
    scene.cluster.add_pod(pod);
    assert!(matches!(scene.step(), Step::Wait(Some(_))));
    scene.cluster.db_pod().ready = true;
    assert!(scene.recorded().downtime_seconds.is_some());
}

#[test]
fn a_pinned_pod_gets_a_finalizer_before_the_edit_is_shown_and_its_outage_counts_from_its_own_stop() {
    let pin = |scene: &mut Scene, node| {
        let selector = Selector(vec![Requirement::equals("kubernetes.io/hostname", node)]);
        scene
            .cluster
            .stateful_sets
            .0
            .values_mut()
            .for_each(|set| set.template.node_selector = selector.clone());
    };
    let mut scene = Scene::copying();
    pin(&mut scene, "a");
    scene.migration.status = scene.recorded();
    assert!(
        scene.migration.status.edits.is_empty()
            && matches!(scene.step(), Step::Act(Effect::Write(Write::AddPodFinalizer(_))))
    );
    scene.cluster.db_pod().meta.finalizers = vec![names::FINALIZER.into()];
    scene.migration.status = scene.recorded();
    assert!(scene.migration.awaits_edit() && scene.migration.status.message.contains("hostname to b"));

    pin(&mut scene, "b");
    let pod = scene.cluster.db_pod();
    (pod.meta.deletion_timestamp, pod.stopping_since) = (Some(at(30)), Some(at(0)));
    scene.observed.check = Some(Check { after_pass: 3, at: at(1), ..Check::default() });
    while scene.migration.status.phase == Phase::Synced {
        scene.migration.status = scene.recorded();
    }
    let status = &scene.migration.status;
    assert_eq!((status.phase, status.outage.as_ref().unwrap().started_at), (Phase::Stopping, at(0)));
}

#[test]
fn a_workload_that_is_slow_to_stop_is_copied_meanwhile_and_a_failure_of_that_pass_ends_nothing() {
    let mut scene = Scene::stopping();
    scene.observed.pass = None;
    assert_eq!(decide(&scene.migration, &scene.cluster, &scene.observed, at(0)), Step::Wait(Some(at(1))));
    assert_eq!(scene.step(), Step::Act(MoverCommand::StartPass { number: 4, kind: PassKind::Copy }.into()));
    let state = PassState::Failed(crate::Problem::new(Reason::MoversCannotConnect, "", ""));
    scene.observed.pass = Some(PassReport { number: 4, kind: PassKind::Copy, bytes_sent: 0, state });
    assert_eq!(scene.step(), Step::Wait(None));
    scene.cluster.db_pod().containers[0].state = terminated();
    scene.cluster.db_pod().finished = true;
    assert_eq!(scene.recorded().phase, Phase::Finishing);
}

#[test]
fn the_time_left_counts_files_as_well_as_bytes() {
    let mut scene = Scene::copying();
    let counts = |files_done| crate::migration::Progress {
        bytes_done: files_done,
        bytes_total: 1 << 20,
        files_done,
        files_total: 100_000,
        ..Default::default()
    };
    scene.migration.status.progress =
        crate::migration::Progress { pass: 4, updated_at: at(0), ..counts(80_000) };
    let state = PassState::Running(counts(90_000));
    scene.observed.pass = Some(PassReport { number: 4, kind: PassKind::Copy, bytes_sent: 0, state });
    assert_eq!(scene.recorded().progress.seconds_left, Some(1.0));
}

/// A tracked move with a retention has succeeded. Its sender and its kept copy are still there.
fn comparing() -> Scene {
    let mut scene = Scene::finishing();
    scene.migration.status.tracking = Some(Tracking::On);
    if let Some(PassReport { state: PassState::Done { pass, .. }, .. }) = &mut scene.observed.pass {
        (pass.number, pass.kind, pass.bytes_skipped) = (4, PassKind::Final, Some(1));
    }
    let mut status = scene.recorded();
    status.enter(Phase::Succeeded, at(0), "");
    status.volumes[0].source_volume = "kept".into();
    (scene.migration.status, scene.migration.spec.keep_source_seconds) = (status, Some(0));
    let sender = Task::Send.pod_name(&scene.migration, 0);
    scene.cluster = cluster();
    scene.cluster.guarded = Some(Vec::new());
    scene.cluster.keep("kept", "a", 0);
    scene.cluster.add_pod(running_pod(names::NAMESPACE, &sender, "a"));
    scene
}

#[test]
fn a_retention_waits_for_the_comparison_and_runs_only_if_that_finds_no_difference() {
    let problem = |reason| crate::Problem::new(reason, "", "");
    let done = |warnings| PassState::Done {
        pass: Pass::default(),
        bytes_by_volume: Default::default(),
        sealed: false,
        warnings,
    };
    for (state, verdict) in [
        (done(vec![]), Tracking::Confirmed),
        (done(vec![problem(Reason::CopiesDiffer)]), Tracking::Differs),
        (PassState::Failed(problem(Reason::MoverFailed)), Tracking::Unconfirmed),
    ] {
        let mut scene = comparing();
        assert_eq!(
            scene.step(),
            Step::Act(MoverCommand::StartPass { number: 5, kind: PassKind::Compare }.into())
        );
        scene.cluster.migrations.0.insert(scene.migration.meta.key(), scene.migration.clone());
        let copy = kept::describe(&scene.cluster, scene.cluster.volumes.named("kept").unwrap()).unwrap();
        assert!(copy.in_use.is_some_and(|it| it.message.contains("comparing")));

        scene.observed.pass = Some(PassReport { number: 5, kind: PassKind::Compare, bytes_sent: 0, state });
        scene.migration.status = scene.recorded();
        assert_eq!(scene.migration.status.tracking, Some(verdict));
        let is_scheduled = matches!(scene.step(), Step::Act(Effect::Write(Write::ScheduleDiscard { .. })));
        assert_eq!(is_scheduled, verdict == Tracking::Confirmed);

        scene.cluster.migrations.0.insert(scene.migration.meta.key(), scene.migration.clone());
        let anyone = crate::copies::Deleter::Anyone;
        let objection = crate::copies::standing_objection(
            &scene.cluster,
            &Key::new("shop", CLAIM),
            "kept",
            anyone,
            at(1),
        );
        assert_eq!(objection.is_some(), verdict == Tracking::Differs, "{objection:?}");
    }
}
