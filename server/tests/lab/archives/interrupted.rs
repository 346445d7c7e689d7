//! Engines that die or stall in an archive or a restore.

use super::*;

fn at(space: &Space, phase: &'static str, name: &'static str) -> Engine {
    Engine::freezing_at(space, move |step| step.phase == phase && step.name == name)
}

#[test]
fn an_interrupted_archive_is_finished_or_cancelled_and_leaves_no_half() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(48);
    let create = || space.drover(&format!("archive create sts/db --stop {}", store(&space))).ok();

    let engine = at(&space, "Copying", "after step: StartPass");
    create();
    engine.frozen();
    space.drover("migrate sts/db --to worker-2").refused("The archive data-db-0-archive-1 holds the lock");
    assert_eq!(
        (in_store(&space, "ls */ | grep -c tar.zst"), listed(&space, &store(&space)).len()),
        ("1".into(), 0)
    );
    drop(engine);
    space.drover("archive cancel data-db-0-archive-1 --wait").ok();
    assert_eq!(in_store(&space, "ls -A"), "");
    app.assert_runs_on(SOURCE);

    let engine = at(&space, "Finishing", "after step: StartPass");
    create();
    engine.frozen();
    drop(engine);
    take(&space, "sts/db --stop");
    assert_eq!(in_store(&space, "ls */ | wc -l"), "2");
    assert_eq!(record(&space, "data-db-0-archive-2")["status"]["attempt"], 1);
    space.drover("archive verify").ok();
    app.assert_runs_on(SOURCE);
}

#[test]
fn an_engine_that_stalls_in_a_restore_cannot_unpack_over_the_true_copy() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.in_volume("echo archived >mark");
    take(&space, "sts/db");
    let stalled = at(&space, "Copying", "before step: StartPass");
    let restore = format!("archive restore sts/db {} --to worker-2 -o json", store(&space));
    let restoring = Move::of(&space, &space.drover(&restore).json());
    stalled.frozen();

    let _successor = Engine::start();
    restoring.reaches("Starting");
    app.in_volume("echo newer >mark");
    stalled.thaw();
    restoring.reaches("Succeeded");
    restoring.assert_tidy();
    assert_restored(&app, TARGET, "newer");
}
