//! Seeded faults in each phase of a move. `SOAK_SEED` changes the seed, and `SOAK_ONLY=Fault[/Phase],...` picks faults.

use std::time::Instant;

use serde_json::Value;

use crate::{crashes::kill_at_every_step, kit::*};

const PHASES: [&str; 7] =
    ["Preparing", "Copying", "Synced", "Stopping", "Finishing", "Switching", "Starting"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillSender,
    KillReceiver,
    StopSource,
    StopTarget,
    CutLink,
    RestartApi,
    FillDisk,
    FreezeEngine,
    Cancel,
}

use Fault::*;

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

    /// The engine is frozen at one of the phase's first steps while the fault strikes, so that it cannot miss.
    fn run(&mut self, fault: Fault, phase: &'static str) {
        let (space, began) = (self.app.space, Instant::now());
        let mut steps_left = self.random.below(match phase {
            "Preparing" => 24,
            "Synced" => 2,
            _ => 9,
        });
        let engine = Engine::freezing_at(space, move |step| {
            let is_due = step.phase == phase && steps_left == 0;
            steps_left = steps_left.saturating_sub(usize::from(step.phase == phase));
            is_due
        });
        engine.await_lease();
        let moving = space.migrate(&format!(
            "sts/db --to {} --limit 24MiB {}",
            self.to,
            if phase == "Synced" { "--hold" } else { "" }
        ));
        let step = engine.frozen();
        let standby = self.strike(fault, &moving, &engine);
        if phase == "Synced" {
            let _ = moving.tell("cutover");
        }
        // Half of the cuts outlast every timeout.
        let is_long = fault == CutLink && self.random.below(2) == 0;
        pause(if is_long { 30.0 } else { 1.0 + self.random.below(4) as f64 });
        self.mend(fault);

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
                true => drop(space.migrate(&format!("sts/db --to {}", self.to))),
                false => drop(moving.tell("retry").ok()),
            }
        }
        self.conclude(&moving);
        drop(standby);
        let (ending, seconds) = (text(&moving.status()["phase"]), began.elapsed().as_secs());
        println!("{fault:?} in {phase}, {}: failed {endings:?}, then {ending}, in {seconds} s", step.name);
    }

    /// Thaws the engine too, and returns any that was started beside it.
    fn strike(&self, fault: Fault, moving: &Move, engine: &Engine) -> Option<Engine> {
        let (lab, mut standby) = (self.app.space.lab, None);
        match fault {
            KillSender => self.kill_mover("send", moving, engine),
            KillReceiver => self.kill_mover("receive", moving, engine),
            StopSource => drop(lab.run(&format!("stop {}", self.from))),
            StopTarget => drop(lab.run(&format!("stop {}", self.to))),
            CutLink => drop(lab.run(&format!("link {} down", self.to))),
            RestartApi => drop(lab.run("restart-api")),
            FillDisk => lab.fill_disk(self.to),
            Cancel => {
                assert!(moving.tell("cancel").code == Some(0) || moving.status()["trueCopy"] == "Target")
            }
            FreezeEngine => {
                standby = Some(Engine::start());
                let _ = moving.tell("cutover");
                eventually("the switch", || moving.status()["trueCopy"] == "Target");
                self.app.assert_runs_on(self.to);
            }
        }
        engine.thaw();
        standby
    }

    /// If the mover has yet to start, it is killed as soon as it has.
    fn kill_mover(&self, task: &str, moving: &Move, engine: &Engine) {
        let (lab, uid) = (self.app.space.lab, text(&moving.find().unwrap()["metadata"]["uid"]));
        let pods = format!(
            "/api/v1/namespaces/drover-system/pods?labelSelector=drover.internal/migration-uid={uid},drover.internal/task={task}"
        );
        eventually("the mover run", || {
            let running = lab
                .list(&pods)
                .pop()
                .filter(|pod| pod["status"]["containerStatuses"][0]["state"]["running"].is_object());
            let Some(pod) = running else {
                engine.thaw();
                return moving.status()["trueCopy"] == "Target";
            };
            let container =
                text(&pod["status"]["containerStatuses"][0]["containerID"]).replace("containerd://", "");
            // A sealed receiver has ended by itself.
            lab.shell(
                &text(&pod["spec"]["nodeName"]),
                &format!("ctr -n k8s.io tasks kill -s KILL {container} || true"),
            );
            true
        });
    }

    fn mend(&self, fault: Fault) {
        let lab = self.app.space.lab;
        match fault {
            StopSource => lab.boot(self.from),
            StopTarget => lab.boot(self.to),
            CutLink => drop(lab.run(&format!("link {} up", self.to))),
            FillDisk => lab.free_disk(self.to),
            _ => {}
        }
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
    trial.kill_mover("send", &moving, &engine);
    let failed = moving.reaches("Failed");
    assert!(failed["failure"]["stage"] == "Copying" && failed["attempt"] == 1, "{failed:#}");

    moving.tell("retry --wait").ok();
    let sent = moving.status()["progress"]["bytesSent"].as_u64().unwrap();
    assert!(sent < 16 << 20, "{sent} bytes were sent again");
    trial.app.assert_runs_on(TARGET);
}

#[test]
#[ignore = "takes half an hour: `make soak`"]
fn soak() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut trial = Trial::new(&space);
    let only = std::env::var("SOAK_ONLY").ok();
    let is_chosen =
        |name: String| only.as_ref().is_none_or(|only| only.split(',').any(|start| name.starts_with(start)));
    let mut faults = 0;
    if is_chosen("KillEngine".into()) {
        faults += trial.sweep(false) + trial.sweep(true) + trial.sweep(false);
    }
    for fault in [
        KillSender,
        KillReceiver,
        StopSource,
        StopTarget,
        CutLink,
        RestartApi,
        FillDisk,
        FreezeEngine,
        Cancel,
    ] {
        for phase in PHASES.into_iter().filter(|phase| is_chosen(format!("{fault:?}/{phase}"))) {
            trial.run(fault, phase);
            faults += 1;
        }
    }
    println!("{faults} faults, {} acknowledged writes, none lost", trial.app.witness().len());
    assert!(faults >= if only.is_some() { 1 } else { 200 });
}
