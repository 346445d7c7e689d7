//! Engines that die, freeze or come in pairs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::kit::*;

/// A phase may record its status many times. So many of those are told apart.
const RECORDS_PER_PHASE: u32 = 2;

/// Kills the engine once before and once after each step of the chosen phases, until `is_over`. Returns where.
pub fn kill_at_every_step(
    space: &Space,
    is_chosen: fn(&str) -> bool,
    mut is_over: impl FnMut(Option<&Step>) -> bool,
) -> Vec<Step> {
    let (seen, mut kills) = (Arc::new(Mutex::new(BTreeMap::<Step, u32>::new())), Vec::new());
    loop {
        let seen = seen.clone();
        let engine = Engine::freezing_at(space, move |step| {
            let mut seen = seen.lock().unwrap();
            let count = seen.entry(step.clone()).or_default();
            *count += 1;
            is_chosen(&step.phase)
                && *count <= if step.name.ends_with("Record") { RECORDS_PER_PHASE } else { 1 }
        });
        let Some(step) = engine.frozen_unless(|| is_over(None)) else { return kills };
        drop(engine);
        kills.push(step);
        if is_over(kills.last()) {
            return kills;
        }
    }
}

#[test]
fn the_engine_is_killed_before_and_after_every_step_of_the_outage() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let moving = space.migrate("sts/db --to worker-2");

    let is_outage = |phase: &str| ["Stopping", "Finishing", "Switching"].contains(&phase);
    let kills = kill_at_every_step(&space, is_outage, |_| {
        moving.ended().is_some_and(|status| status["cleanup"] == "Done")
    });
    for step in ["Fence", "Evict", "StartPass", "Reserve", "Park", "DeleteClaim"] {
        assert!(kills.iter().any(|kill| kill.name.ends_with(step)), "never killed at {step}: {kills:?}");
    }
    moving.reaches("Succeeded");
    app.assert_runs_on(TARGET);
    assert_eq!(app.witness().runs().len(), 2);
    moving.assert_tidy();
}

#[test]
fn the_fence_holds_with_no_engine_and_the_manuals_way_out_works() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    for (phase, way_out, node) in [("Stopping", "back", SOURCE), ("Switching", "forward", TARGET)] {
        let engine = Engine::freezing_at(&space, move |step| {
            step.phase == phase
                && (phase == "Switching" || step.name == "after step: Evict")
                && step.name.starts_with("after")
        });
        let moving = space.migrate("sts/db --to worker-2");
        engine.frozen();
        drop(engine);
        pause(1.5);
        let written = app.witness().len();
        pause(2.0);
        assert_eq!(
            (app.witness().len(), &moving.status()["phase"]),
            (written, &phase.into()),
            "it runs behind the fence"
        );

        space.follow_the_manual(&["start", way_out, "forget"], &[("MIGRATION", &moving.name)]);
        app.assert_runs_on(node);
        assert!(moving.find().is_none());
    }
}

#[test]
fn an_engine_that_was_frozen_and_wakes_after_the_switch_does_no_harm() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let sleeper =
        Engine::freezing_at(&space, |step| step.phase == "Copying" && step.name == "before step: StartPass");
    let moving = space.migrate("sts/db --to worker-2");
    sleeper.frozen();

    let _pair = [Engine::start(), Engine::start()];
    moving.reaches("Starting");
    app.assert_runs_on(TARGET);
    sleeper.thaw();
    eventually("the sleeper notice", || sleeper.has_logged("lost the Lease"));
    moving.reaches("Succeeded");
    moving.assert_tidy();
    app.assert_runs_on(TARGET);
    assert_eq!(app.witness().runs().len(), 2);
}

#[test]
fn a_claim_that_a_larger_template_recreates_while_no_engine_runs_gets_the_true_copy() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut set = stateful_set(&space);
    set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] = "2Gi".into();
    space.apply(&[&Space::claim("data-db-0", SOURCE), &set]);
    let app = App::running(&space, "db-0", "data-db-0");
    let engine = Engine::freezing_at(&space, |step| step.name == "after step: Park");
    let moving = space.migrate("sts/db --to worker-2");
    engine.frozen();
    drop(engine);

    space.kubectl("delete pvc/data-db-0 pod/db-0 --ignore-not-found --wait=false");
    app.assert_runs_on(TARGET);
    assert_eq!(space.migrate("sts/db --to worker-2 --wait").name, moving.name);
}
