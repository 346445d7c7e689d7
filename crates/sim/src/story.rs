//! One seeded run: some workloads, a few operations on them, faults meanwhile, and then the way back to order.

use std::panic::{self, AssertUnwindSafe};

use crate::{
    Pin, Rule, Shape, Simulation, Spec,
    admin::Wish::{self, *},
    clock::SECOND,
    dice::Dice,
    faults::Schedule,
    trace::Trace,
};

/// What an admin asks for, one thing after another.
const STORIES: &[&[Wish]] = &[
    &[Move],
    &[Move],
    &[Move],
    &[Move],
    &[Move, Move],
    &[Move, Discard],
    &[Move, Linger],
    &[Move, RestoreCopy],
    &[Move, RestoreCopy, Discard],
    &[Move, Recover],
    &[Move, Archive, Recover, Linger],
    &[Archive],
    &[Archive, Restore],
    &[Archive, Recover],
    &[Archive, Recover, Discard],
    &[Archive, Archive, DeleteArchive],
    &[Archive, Move, Restore, Linger],
    &[Archive, Move, DeleteArchive],
    &[Archive, LoseNodeInMove, Recover],
    &[Archive, LoseNodeInMove, Recover, Recover],
    &[Archive, Restore, Move],
    &[Drain],
    &[Drain],
    &[Schedule, Linger],
    &[Standby, Recover, Standby],
    &[Standby, Move, Move],
    &[Standby, Drain, Recover],
    &[Standby, RestoreCopy, Linger],
    &[Standby, Fence],
    &[Archive, Standby, Restore, Recover],
    &[Standby, LoseNodeInMove, Recover],
];

/// Makes the run that this seed stands for. A panic in the decision code counts as a violation.
pub fn run(seed: u64, is_traced: bool) -> Simulation {
    let mut dice = Dice::new(seed);
    let story = dice.among(STORIES);
    let count = if dice.one_in(if story == [Drain] { 2 } else { 10 }) { 2 } else { 1 };
    let workloads = Vec::from_iter((0..count).map(|index| any_workload(&mut dice, index == 0)));
    let faults = Schedule::random(&mut dice, story.len());
    let trace = if is_traced { Trace::recording() } else { Trace::default() };
    let has_classes = dice.one_in(3);
    let mut simulation = Simulation::with(dice, &workloads, trace, has_classes);
    simulation.faults = faults;
    if !seed.is_multiple_of(3) {
        simulation.allow_pausing();
    }
    if panic::catch_unwind(AssertUnwindSafe(|| tell(&mut simulation, story))).is_err() {
        simulation.checker.fail(Rule::Progress, "The run panicked.".into());
    }
    simulation
}

fn tell(simulation: &mut Simulation, story: &[Wish]) {
    for wish in story {
        simulation.ask_for(*wish);
        simulation.attend();
        while simulation.world.dice.one_in(5) {
            simulation.inject_any();
        }
        let pause = simulation.world.dice.within(0..3 * SECOND);
        simulation.run_for(pause);
    }
    while simulation.log.coverage.fault_count() == 0 {
        simulation.inject_any();
    }
    simulation.settle();
}

fn any_workload(dice: &mut Dice, may_be_felis: bool) -> Spec {
    let shape = match dice.within(0..if may_be_felis { 12 } else { 9 }) {
        0..3 => Shape::StatefulSet,
        3 => Shape::TwoClaims,
        4 => Shape::GrownTemplate,
        5..7 => Shape::Deployment,
        7..9 => Shape::HandMade { has_affinity: !dice.one_in(3) },
        _ => Shape::Felis { has_players: dice.one_in(8) },
    };
    let is_felis = matches!(shape, Shape::Felis { .. });
    let is_pinned = shape == Shape::HandMade { has_affinity: false } || !is_felis && dice.one_in(6);
    Spec {
        shape,
        pin: is_pinned.then(|| dice.among(&[Pin::Selector, Pin::NodeName])),
        is_stopped: dice.one_in(10),
        save_time: dice.among(&[0, 0, SECOND, 8 * SECOND]),
        has_host_folder: !is_felis && dice.one_in(20),
    }
}
