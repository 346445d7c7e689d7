//! Scenarios that are written by hand. They run on the same world, under the same checks, as the seeded runs.

use drover_model::{
    MoveRequest, Phase, Reason,
    archive::{Restore, Store},
    cluster::Volume,
    kept,
    migration::{Control, PassKind, Side},
    operations::tidy::RECORDS_KEPT,
    standby::{Standby, StandbyPhase, StandbySpec},
};
use drover_sim::{
    Kind, SECOND, Shape, Simulation, Spec,
    likeness::{self, Scenario},
};

fn one(shape: Shape) -> Simulation {
    let mut simulation = Simulation::new(1, &[Spec { shape, ..Spec::default() }]);
    // The first engine takes the Lease.
    simulation.run_for(SECOND);
    simulation
}

fn start_move(simulation: &mut Simulation) -> String {
    simulation.migrate(&simulation.request(0, "b")).unwrap()
}

/// Fails the test, with the trace, unless this holds and no rule is broken.
#[track_caller]
fn expect(holds: bool, simulation: &Simulation) {
    let violation = simulation.violation();
    assert!(holds && violation.is_none(), "{}\n{violation:?}", simulation.trace().join("\n"));
}

#[track_caller]
fn reach(simulation: &mut Simulation, name: &str, phase: Phase) {
    let is_there = |it: &Simulation| it.record(name).is_some_and(|record| record.status.phase == phase);
    expect(simulation.run_until(300 * SECOND, is_there), simulation);
}

#[track_caller]
fn ends_on(simulation: &mut Simulation, node: &str) {
    simulation.settle();
    expect(simulation.node_of(0) == Some(node), simulation);
}

#[track_caller]
fn lose_and_recover(simulation: &mut Simulation, node: &str) {
    simulation.power_off(node);
    simulation.run_for(60 * SECOND);
    let recovery = simulation.recover(node).unwrap().remove(0);
    simulation.control(&recovery, Control::Cutover).unwrap();
    reach(simulation, &recovery, Phase::Succeeded);
}

/// Takes a stopped archive, and returns the request to restore the newest one on `c`.
#[track_caller]
fn take_archive(simulation: &mut Simulation) -> MoveRequest {
    let name = simulation.archive(0, true).unwrap();
    reach(simulation, &name, Phase::Succeeded);
    let store = simulation.record(&name).unwrap().spec.archive_to.clone().unwrap();
    MoveRequest { restore: Some(Restore::new(store, None)), ..simulation.request(0, "c") }
}

#[test]
fn every_shape_of_workload_moves() {
    use Shape::*;
    let (hand_made, felis) = (HandMade { has_affinity: true }, Felis { has_players: true });
    for shape in [StatefulSet, TwoClaims, GrownTemplate, Deployment, hand_made, felis] {
        let mut simulation = one(shape);
        let name = start_move(&mut simulation);
        reach(&mut simulation, &name, Phase::Succeeded);
        ends_on(&mut simulation, "b");
    }
}

#[test]
fn a_move_succeeds_whichever_step_the_engine_dies_or_freezes_at() {
    let steps = [
        "Lock",
        "CreateTwinVolume",
        "Stopping",
        "Fence",
        "Evict",
        "Switching",
        "Reserve",
        "Park",
        "DeleteClaim",
    ];
    for (step, freezes) in steps.into_iter().flat_map(|step| [(step, false), (step, true)]) {
        let mut simulation = one(Shape::Deployment);
        let name = start_move(&mut simulation);
        expect(simulation.run_to(step), &simulation);
        if freezes {
            simulation.freeze_engine(40 * SECOND)
        } else {
            simulation.kill_engine(SECOND, true)
        }
        reach(&mut simulation, &name, Phase::Succeeded);
        ends_on(&mut simulation, "b");
    }
}

#[test]
fn the_fence_holds_without_an_engine() {
    let mut simulation = one(Shape::StatefulSet);
    let name = start_move(&mut simulation);
    expect(simulation.run_to("Switching"), &simulation);
    simulation.kill_engine(600 * SECOND, true);
    simulation.apply_manifests(0);
    expect(!simulation.run_until(500 * SECOND, |it| it.node_of(0).is_some()), &simulation);
    reach(&mut simulation, &name, Phase::Succeeded);
}

#[test]
fn a_source_that_is_cut_off_while_it_saves_stays_fenced() {
    let mut simulation = Simulation::new(1, &[Spec { save_time: 8 * SECOND, ..Spec::default() }]);
    let name = start_move(&mut simulation);
    expect(simulation.run_to("Evict"), &simulation);
    simulation.cut_off("a");
    reach(&mut simulation, &name, Phase::Failed);
    let status = &simulation.record(&name).unwrap().status;
    assert_eq!((status.fenced, status.true_copy), (true, Side::Source));
    simulation.control(&name, Control::Cancel).unwrap();
    ends_on(&mut simulation, "a");
}

#[test]
fn a_kept_copy_is_the_last_once_the_true_one_is_lost() {
    for leaves_empty_folder in [false, true] {
        let mut simulation = one(Shape::Deployment);
        start_move(&mut simulation);
        ends_on(&mut simulation, "b");
        simulation.lose_true_copy(0, leaves_empty_folder);
        let kept = kept::list(simulation.cluster()).remove(0);
        assert_eq!(simulation.discard(&kept.volume, false).unwrap_err().reason, Reason::LastCopy);
    }
}

#[test]
fn a_wipe_is_withdrawn_when_its_copy_is_bound_by_hand() {
    let mut simulation = one(Shape::HandMade { has_affinity: true });
    start_move(&mut simulation);
    ends_on(&mut simulation, "b");
    simulation.scale(0, false);
    simulation.run_for(5 * SECOND);
    simulation.discard("app0", false).unwrap();
    expect(simulation.run_until(60 * SECOND, |it| it.cluster().pods.all().next().is_some()), &simulation);
    simulation.cut_off("a");
    simulation.bind_by_hand(0, "app0");
    simulation.run_for(10 * SECOND);
    ends_on(&mut simulation, "a");
}

#[test]
fn cancelling_a_move_that_a_recovery_has_overtaken_keeps_its_newer_copy() {
    let mut simulation = one(Shape::StatefulSet);
    let archive = simulation.archive(0, true).unwrap();
    reach(&mut simulation, &archive, Phase::Succeeded);
    let name = start_move(&mut simulation);
    expect(simulation.run_to("Stopping"), &simulation);
    lose_and_recover(&mut simulation, "a");
    simulation.control(&name, Control::Cancel).unwrap();
    simulation.run_for(30 * SECOND);
    expect(kept::list(simulation.cluster()).iter().any(|copy| copy.incomplete), &simulation);
}

#[test]
fn a_moves_own_archive_does_not_stand_in_for_its_newer_copy() {
    for seed in 0..20 {
        let mut simulation = Simulation::new(seed, &[Spec::default()]);
        simulation.allow_pausing();
        let archive_to = Store::new("file:///archives", None).ok();
        let name = simulation.migrate(&MoveRequest { archive_to, ..simulation.request(0, "b") }).unwrap();
        let has_copied = |it: &Simulation| {
            it.record(&name).is_some_and(|it| it.status.passes.iter().any(|pass| pass.kind == PassKind::Copy))
        };
        expect(simulation.run_until(60 * SECOND, has_copied), &simulation);
        simulation.power_off("a");
        reach(&mut simulation, &name, Phase::Failed);
        simulation.control(&name, Control::Cancel).unwrap();
        simulation.run_for(30 * SECOND);
        expect(kept::list(simulation.cluster()).iter().any(|copy| copy.incomplete), &simulation);
    }
}

#[test]
fn a_felis_commit_is_not_undone_by_an_engine_whose_view_of_the_server_lags() {
    let mut simulation = one(Shape::Felis { has_players: false });
    let name = start_move(&mut simulation);
    expect(simulation.run_to("CreateClaim"), &simulation);
    simulation.stall_watch(Kind::Servers, 5 * SECOND);
    simulation.add_second_engine(5 * SECOND);
    reach(&mut simulation, &name, Phase::Succeeded);
    ends_on(&mut simulation, "b");
}

#[test]
fn what_a_frozen_engine_makes_after_the_end_is_removed() {
    for step in ["CreateStagingClaim", "Create", "PullImages"] {
        let mut simulation = one(Shape::StatefulSet);
        start_move(&mut simulation);
        expect(simulation.run_to(step), &simulation);
        simulation.freeze_engine(60 * SECOND);
        ends_on(&mut simulation, "b");
    }
}

#[test]
fn a_staged_copy_that_a_cancel_did_not_see_is_not_left_behind() {
    let mut simulation = one(Shape::StatefulSet);
    simulation.stall_watch(Kind::Volumes, 20 * SECOND);
    simulation.stall_watch(Kind::Migrations, SECOND);
    simulation.add_second_engine(10 * SECOND);
    let name = start_move(&mut simulation);
    simulation.run_for(15 * SECOND);
    simulation.control(&name, Control::Cancel).unwrap();
    simulation.run_for(30 * SECOND);
    ends_on(&mut simulation, "a");
    let staged = simulation.record(&name).unwrap().status.volumes[0].target_volume.as_ref().unwrap();
    expect(simulation.cluster().volumes.named(staged).is_none(), &simulation);
}

#[test]
fn the_copy_that_a_restore_left_is_the_last_once_the_restored_folder_is_replaced() {
    let mut simulation = one(Shape::Deployment);
    let archive = simulation.archive(0, true).unwrap();
    reach(&mut simulation, &archive, Phase::Succeeded);
    lose_and_recover(&mut simulation, "a");
    simulation.settle();
    let left = kept::list(simulation.cluster()).remove(0);
    simulation.lose_true_copy(0, true);
    simulation.run_for(10 * SECOND);
    // A move takes the new folder for the claim's own, whatever becomes of that move.
    simulation.migrate(&simulation.request(0, "a")).unwrap();
    ends_on(&mut simulation, "a");
    assert_eq!(simulation.discard(&left.volume, false).unwrap_err().reason, Reason::LastCopy);
}

#[test]
fn a_volume_that_loses_its_claim_just_after_the_switch_is_the_newest_copy() {
    for seed in 0..10 {
        let mut simulation = Simulation::new(seed, &[Spec { shape: Shape::Deployment, ..Spec::default() }]);
        start_move(&mut simulation);
        expect(simulation.run_to("Starting"), &simulation);
        simulation.uninstall(0);
        simulation.run_for(30 * SECOND);
        let copies = kept::list(simulation.cluster());
        expect(copies.iter().any(|copy| copy.newest && copy.node == "b"), &simulation);
    }
}

#[test]
fn a_felis_server_is_not_taken_for_lost_by_an_engine_that_has_yet_to_see_its_lock() {
    let mut simulation = one(Shape::Felis { has_players: false });
    simulation.stall_watch(Kind::Servers, 8 * SECOND);
    simulation.stall_watch(Kind::Migrations, SECOND);
    simulation.add_second_engine(60 * SECOND);
    let name = start_move(&mut simulation);
    reach(&mut simulation, &name, Phase::Succeeded);
}

#[test]
fn a_source_that_runs_again_before_the_switch_stays_the_true_copy() {
    let mut simulation = one(Shape::Deployment);
    start_move(&mut simulation);
    expect(simulation.run_to("Switching"), &simulation);
    simulation.lift_fence(0).unwrap();
    simulation.freeze_engine(10 * SECOND);
    simulation.run_for(10 * SECOND);
    ends_on(&mut simulation, "a");
}

#[test]
fn a_restore_ends_the_retention_of_a_newer_copy() {
    let mut simulation = one(Shape::Deployment);
    let restore = take_archive(&mut simulation);
    let request = MoveRequest { keep_source_seconds: Some(120), ..simulation.request(0, "b") };
    let name = simulation.migrate(&request).unwrap();
    reach(&mut simulation, &name, Phase::Succeeded);
    simulation.run_for(5 * SECOND);
    let name = simulation.migrate(&restore).unwrap();
    reach(&mut simulation, &name, Phase::Succeeded);
    simulation.power_off("b");
    simulation.run_for(200 * SECOND);
    expect(kept::list(simulation.cluster()).len() == 2, &simulation);
}

#[test]
fn a_restore_does_not_choose_an_empty_archive_unasked() {
    let mut simulation = one(Shape::Deployment);
    take_archive(&mut simulation);
    simulation.scale(0, false);
    simulation.run_for(5 * SECOND);
    simulation.lose_true_copy(0, true);
    let restore = take_archive(&mut simulation);
    let name = simulation.migrate(&restore).unwrap();
    reach(&mut simulation, &name, Phase::Failed);
}

#[test]
fn a_restore_that_is_edited_into_a_recovery_still_fills_its_volume() {
    let mut simulation = one(Shape::Deployment);
    let restore = take_archive(&mut simulation);
    // A workload that has begun anew is stopped before the new volume is filled.
    simulation.uninstall(0);
    simulation.run_for(10 * SECOND);
    simulation.apply_manifests(0);
    simulation.run_for(30 * SECOND);
    let name = simulation.migrate(&restore).unwrap();
    reach(&mut simulation, &name, Phase::Finishing);
    expect(!simulation.record(&name).unwrap().status.verified, &simulation);
    simulation.edit_into_recovery(&name);
    reach(&mut simulation, &name, Phase::Succeeded);
    ends_on(&mut simulation, "c");
}

#[test]
fn a_folder_that_is_swapped_while_a_move_prepares_is_noticed_after_a_quick_copy() {
    let mut simulation = one(Shape::Deployment);
    let name = start_move(&mut simulation);
    expect(simulation.run_to("MeasureFolders"), &simulation);
    simulation.kill_engine(60 * SECOND, true);
    simulation.run_for(30 * SECOND);
    simulation.swap_true_copy(0);
    reach(&mut simulation, &name, Phase::Failed);
    let failure = simulation.record(&name).unwrap().status.failure.clone().unwrap();
    assert_eq!((failure.stage, failure.problem.reason), (Phase::Copying, Reason::Interference));
    simulation.control(&name, Control::Cancel).unwrap();
    ends_on(&mut simulation, "a");
}

#[test]
fn claims_that_are_deleted_in_mid_rollback_get_all_their_volumes_back() {
    let spec = Spec { shape: Shape::TwoClaims, is_stopped: true, ..Spec::default() };
    let mut simulation = Simulation::new(1, &[spec]);
    simulation.run_for(SECOND);
    let volumes =
        |it: &Simulation| Vec::from_iter(it.cluster().claims.within("shop").map(|it| it.volume.clone()));
    let (before, name) = (volumes(&simulation), start_move(&mut simulation));
    reach(&mut simulation, &name, Phase::Finishing);
    simulation.control(&name, Control::Cancel).unwrap();
    let is_half_lifted = |it: &Simulation| {
        let is_lifted =
            |volume: &Volume| volume.points_at("shop", "data-app0-0") && volume.claim_uid().is_some();
        it.cluster().volumes.all().any(is_lifted)
    };
    expect(simulation.run_until(60 * SECOND, is_half_lifted), &simulation);
    simulation.kill_engine(SECOND, true);
    simulation.uninstall(0);
    reach(&mut simulation, &name, Phase::Cancelled);
    simulation.apply_manifests(0);
    ends_on(&mut simulation, "a");
    expect(volumes(&simulation) == before, &simulation);
}

#[test]
fn only_the_latest_records_are_kept() {
    let mut simulation = one(Shape::StatefulSet);
    simulation.add_history(RECORDS_KEPT + 2);
    simulation.run_for(5 * SECOND);
    assert_eq!(simulation.cluster().migrations.0.len(), RECORDS_KEPT);
}

#[test]
fn the_writes_that_are_compared_with_the_lab_do_not_depend_on_timing() {
    for scenario in Scenario::ALL {
        let first = likeness::normalise(&scenario.writes(0));
        for seed in 1..20 {
            assert_eq!(
                likeness::normalise(&scenario.writes(seed)),
                first,
                "{scenario:?} with the seed {seed}"
            );
        }
    }
}

#[track_caller]
fn with_standby(shape: Shape, swap_roles: bool) -> Simulation {
    let mut simulation = one(shape);
    let spec =
        StandbySpec { swap_roles, failover_within_seconds: Some(300), ..simulation.standby_spec(0, "b") };
    expect(simulation.keep_standby(spec) == Ok(true), &simulation);
    simulation
}

#[track_caller]
fn await_standby_on(simulation: &mut Simulation, node: &str) {
    let is_there = |it: &Standby| it.status.node == node && it.status.phase == StandbyPhase::Ready;
    expect(simulation.run_until(120 * SECOND, |it| it.cluster().standbys.all().any(is_there)), simulation);
}

#[test]
fn a_move_to_the_standby_swaps_roles_whichever_step_the_engine_dies_at() {
    for step in ["Lock", "Fence", "Switching", "Reserve", "Park"] {
        let mut simulation = with_standby(Shape::TwoClaims, true);
        let name = start_move(&mut simulation);
        expect(simulation.run_to(step), &simulation);
        simulation.kill_engine(SECOND, true);
        reach(&mut simulation, &name, Phase::Succeeded);
        await_standby_on(&mut simulation, "a");
        expect(kept::list(simulation.cluster()).is_empty(), &simulation);
        ends_on(&mut simulation, "b");
    }
}

#[test]
fn a_standby_goes_on_after_a_promotion_that_turned_back_and_follows_a_move_elsewhere() {
    let mut simulation = with_standby(Shape::StatefulSet, false);
    let name = start_move(&mut simulation);
    expect(simulation.run_to("Switching"), &simulation);
    simulation.control(&name, Control::Cancel).unwrap();
    reach(&mut simulation, &name, Phase::Cancelled);
    simulation.run_for(10 * SECOND);
    let name = simulation.migrate(&simulation.request(0, "c")).unwrap();
    reach(&mut simulation, &name, Phase::Succeeded);
    simulation.run_for(90 * SECOND);
    await_standby_on(&mut simulation, "b");
    simulation.fence("c");
    expect(simulation.run_until(90 * SECOND, |it| it.node_of(0) == Some("b")), &simulation);
    ends_on(&mut simulation, "b");
}

#[test]
fn silence_alone_promotes_no_standby() {
    let mut simulation = with_standby(Shape::StatefulSet, false);
    simulation.cut_off("a");
    expect(!simulation.run_until(280 * SECOND, |it| it.cluster().records().next().is_some()), &simulation);
    simulation.bring_back("a");
    await_standby_on(&mut simulation, "b");
}

#[test]
fn a_cancel_keeps_a_staged_copy_that_is_newer_than_the_promoted_standby() {
    let mut simulation = with_standby(Shape::StatefulSet, false);
    simulation.cut_off("b");
    let moving = simulation.migrate(&simulation.request(0, "c")).unwrap();
    expect(simulation.run_to("Fence"), &simulation);
    simulation.power_off("a");
    simulation.bring_back("b");
    simulation.run_for(90 * SECOND);
    let recovery = simulation.recover("a").unwrap().remove(0);
    simulation.control(&recovery, Control::Cutover).unwrap();
    reach(&mut simulation, &recovery, Phase::Succeeded);
    simulation.control(&moving, Control::Cancel).unwrap();
    simulation.run_for(30 * SECOND);
    expect(kept::list(simulation.cluster()).iter().any(|copy| copy.node == "c"), &simulation);
}
