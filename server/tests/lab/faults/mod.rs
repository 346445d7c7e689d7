//! Seeded faults in each phase of a move. `SOAK_SEED` changes the seed, and `SOAK_ONLY=Fault[/Phase],...` picks faults.

mod strike;

use std::time::Instant;

use serde_json::Value;

use self::strike::{
    Fault::{self, *},
    Strike,
};
use crate::{crashes::kill_at_every_step, kit::*};

const PHASES: [&str; 7] =
    ["Preparing", "Copying", "Synced", "Stopping", "Finishing", "Switching", "Starting"];

/// A writer that is moved to and fro.
struct Trial<'a> {
    app: App<'a>,
    random: Random,
    from: &'static str,
    to: &'static str,
}

impl<'a> Trial<'a> {
    fn new(space: &'a Space<'a>) -> Self {
        let seed =
            std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().expect("SOAK_SEED must be a number"));
        let app = App::start(space);
        app.add_ballast(24);
        Self { app, random: Random(seed), from: SOURCE, to: TARGET }
    }

    /// The engine is frozen at one of the phase's first steps while the fault strikes. If the fault comes too late to
    /// land, it is made again at an earlier step of the next move.
    fn run(&mut self, fault: Fault, phase: &'static str) {
        let steps = self.random.below(match phase {
            "Preparing" => 24,
            "Synced" => 2,
            _ => 9,
        });
        let has_landed =
            [steps, steps / 3, 0, 0].into_iter().any(|steps| self.move_once(fault, phase, steps));
        assert!(has_landed, "{fault:?} never landed in {phase}");
    }

    fn move_once(&mut self, fault: Fault, phase: &'static str, mut steps_left: usize) -> bool {
        let (space, began) = (self.app.space, Instant::now());
        let engine = Engine::freezing_at(space, move |step| {
            let is_due = step.phase == phase && steps_left == 0;
            steps_left = steps_left.saturating_sub(usize::from(step.phase == phase));
            is_due
        });
        engine.await_lease();
        let mut moving = space.migrate(&format!(
            "sts/db --to {} --limit 24MiB {}",
            self.to,
            if phase == "Synced" { "--hold" } else { "" }
        ));
        let step = engine.frozen();
        let (strike, mut successor) = (self.strike(&moving, &engine), None);
        let proof = strike.make(fault, phase, &mut successor);
        let kills_copy = matches!(fault, KillSender | KillReceiver)
            && proof.is_some()
            && ["Preparing", "Copying", "Synced"].contains(&&*text(&moving.status()["phase"]));
        engine.thaw();
        if phase == "Synced" {
            let _ = moving.tell("cutover");
        }
        // Half of the cuts outlast every timeout.
        let is_long = fault == CutLink && self.random.below(2) == 0;
        pause(if is_long { 30.0 } else { 1.0 + self.random.below(4) as f64 });
        self.strike(&moving, &engine).mend(fault);

        let mut endings = Vec::new();
        while let status = moving.end()
            && status["phase"] == "Failed"
        {
            endings.push(format!(
                "{} in {}",
                text(&status["failure"]["reason"]),
                text(&status["failure"]["stage"])
            ));
            assert!(
                endings.len() < 4 && !matches!(fault, FreezeEngine | Cancel),
                "{fault:?} at {step:?}: {endings:?}: {status:#}"
            );
            self.app.assert_runs_on(self.true_node(&status));
            space.lab.await_node(self.from);
            space.lab.await_node(self.to);
            match status["trueCopy"] == "Source" {
                // A move that failed before it took the lock is followed by a new one.
                true => moving = space.migrate(&format!("sts/db --to {}", self.to)),
                false => drop(moving.tell("retry").ok()),
            }
        }
        assert!(!kills_copy || !endings.is_empty(), "the move did not notice {fault:?} at {step:?}");
        self.conclude(&moving);
        drop(successor);
        let (ending, seconds) = (text(&moving.status()["phase"]), began.elapsed().as_secs());
        let seen = proof.as_deref().unwrap_or("it came too late, and does not count");
        println!(
            "{fault:?} in {phase}, {}: {seen}; failed {endings:?}, then {ending}, in {seconds} s",
            step.name
        );
        proof.is_some()
    }

    fn strike<'b>(&'b self, moving: &'b Move, engine: &'b Engine) -> Strike<'b> {
        Strike { app: &self.app, moving, engine, from: self.from, to: self.to }
    }

    fn true_node(&self, status: &Value) -> &'static str {
        if status["trueCopy"] == "Target" { self.to } else { self.from }
    }

    /// Checks the outcome, and turns round if the writer has moved. Half of the next moves have a seed.
    fn conclude(&mut self, moving: &Move) {
        let status = moving.end();
        self.app.assert_runs_on(self.true_node(&status));
        moving.assert_tidy();
        if status["phase"] == "Succeeded" {
            (self.from, self.to) = (self.to, self.from);
            if self.random.below(2) == 0 {
                moving.tell("discard-source").ok();
            }
        }
    }

    /// Returns how often the engine was killed. A cancel in mid-outage takes in the way back.
    fn sweep(&mut self, cancels: bool) -> usize {
        let moving = self.app.space.migrate(&format!("sts/db --to {}", self.to));
        let kills = kill_at_every_step(
            self.app.space,
            |_| true,
            |step| {
                if cancels && step.is_some_and(|step| step.phase == "Finishing") {
                    let cancel = r#"--type merge -p {"spec":{"cancel":true}}"#;
                    moving.space.kubectl(&format!("patch migration {} {cancel}", moving.name));
                }
                moving.ended().is_some_and(|status| status["cleanup"] == "Done")
            },
        );
        let _engine = Engine::start();
        let ending = if cancels { "Cancelled" } else { "Succeeded" };
        moving.reaches(ending);
        self.conclude(&moving);
        println!("KillEngine at {} steps, then {ending}", kills.len());
        kills.len()
    }
}

#[test]
fn a_selection_of_faults_loses_nothing() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut trial = Trial::new(&space);
    for (fault, phase) in [(KillReceiver, "Stopping"), (RestartApi, "Switching"), (FillDisk, "Synced")] {
        trial.run(fault, phase);
    }
}

#[test]
fn a_retry_goes_on_from_what_was_copied() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let trial = Trial::new(&space);
    let engine = Engine::start();
    let moving = space.migrate("sts/db --to worker-2 --limit 4MiB");
    eventually("half the copy", || moving.status()["progress"]["bytesDone"].as_u64() > Some(14 << 20));
    trial.strike(&moving, &engine).kill_mover("send").expect("the sender was not killed");
    let failed = moving.reaches("Failed");
    assert!(failed["failure"]["stage"] == "Copying" && failed["attempt"] == 1, "{failed:#}");

    moving.tell("retry --wait").ok();
    let sent = moving.status()["progress"]["bytesSent"].as_u64().unwrap();
    assert!(sent < 16 << 20, "{sent} bytes were sent again");
    trial.app.assert_runs_on(TARGET);
}

#[test]
#[ignore = "takes forty minutes: `make soak`"]
fn soak() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut trial = Trial::new(&space);
    let only = std::env::var("SOAK_ONLY").ok();
    let is_chosen =
        |name: String| only.as_ref().is_none_or(|only| only.split(',').any(|start| name.starts_with(start)));
    let mut faults = 0;
    for fault in Fault::ALL {
        let phases = PHASES.into_iter().filter(|phase| fault.can_land_in(phase));
        for phase in phases.filter(|phase| is_chosen(format!("{fault:?}/{phase}"))) {
            trial.run(fault, phase);
            faults += 1;
        }
    }
    if is_chosen("KillEngine".into()) {
        faults += trial.sweep(false) + trial.sweep(true) + trial.sweep(false);
    }
    println!("{faults} faults, {} acknowledged writes, none lost", trial.app.witness().len());
    assert!(faults >= if only.is_some() { 1 } else { 200 });
}
