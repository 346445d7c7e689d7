//! Making a fault, and proving that it landed.

use crate::kit::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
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

impl Fault {
    pub const ALL: [Self; 9] = [
        KillSender,
        KillReceiver,
        StopSource,
        StopTarget,
        CutLink,
        RestartApi,
        FillDisk,
        FreezeEngine,
        Cancel,
    ];

    /// The receiver has exited before the switch is recorded.
    pub fn can_land_in(self, phase: &str) -> bool {
        self != KillReceiver || !matches!(phase, "Switching" | "Starting")
    }
}

/// One fault, against a move whose engine is frozen.
pub struct Strike<'a> {
    pub app: &'a App<'a>,
    pub moving: &'a Move<'a>,
    pub engine: &'a Engine,
    pub from: &'static str,
    pub to: &'static str,
}

impl Strike<'_> {
    /// Returns what was seen of the fault, or nothing if the move had got past the point where it could land. A fault
    /// that should have landed and did not fails the test. An engine that is started is put in `successor`.
    pub fn make(&self, fault: Fault, phase: &str, successor: &mut Option<Engine>) -> Option<String> {
        let (lab, status) = (self.app.space.lab, self.moving.status());
        self.moving.ended().is_none().then_some(())?;
        let silence = |node: &str, command: String| {
            assert!(answers(lab, node), "{node} was silent before the fault");
            lab.run(&command);
            assert!(!answers(lab, node), "{node} still answers after `{command}`");
            format!("{node} went silent")
        };
        Some(match fault {
            KillSender => self.kill_mover("send")?,
            KillReceiver => self.kill_mover("receive")?,
            StopSource => silence(self.from, format!("stop {}", self.from)),
            StopTarget => silence(self.to, format!("stop {}", self.to)),
            CutLink => silence(self.to, format!("link {} down", self.to)),
            RestartApi => {
                let before = api_started_at(lab);
                lab.run("restart-api");
                assert_ne!(api_started_at(lab), before, "the API server was not restarted");
                "the API server has a new start time".into()
            }
            FillDisk => {
                lab.fill_disk(self.to);
                let write = "trap 'rm -f /var/lib/trial' EXIT; ! head -c 8M /dev/zero 2>&1 >/var/lib/trial";
                assert!(
                    lab.shell(self.to, &format!("({write}) 2>&1")).contains("No space"),
                    "the disk is not full"
                );
                "a write found no space".into()
            }
            Cancel if status["trueCopy"] == "Target" => {
                self.moving.tell("cancel").refused("already switched");
                matches!(phase, "Switching" | "Starting").then(|| "it was refused".into())?
            }
            Cancel => {
                self.moving.tell("cancel").ok();
                self.engine.thaw();
                let ending = text(&self.moving.end()["phase"]);
                assert_eq!(ending, "Cancelled", "a cancel from before the switch was ignored");
                "it ended the move".into()
            }
            FreezeEngine => {
                successor.insert(Engine::start()).await_lease();
                let _ = self.moving.tell("cutover");
                eventually("the switch", || self.moving.status()["trueCopy"] == "Target");
                self.app.assert_runs_on(self.to);
                "another engine took the Lease and switched".into()
            }
        })
    }

    /// If the mover has yet to start, it is killed as soon as it has.
    pub fn kill_mover(&self, task: &str) -> Option<String> {
        let (lab, uid) = (self.app.space.lab, text(&self.moving.find().unwrap()["metadata"]["uid"]));
        let pods = "/api/v1/namespaces/drover-system/pods";
        let own =
            format!("{pods}?labelSelector=drover.internal/migration-uid={uid},drover.internal/task={task}");
        let pod = await_some("the mover run", || {
            let running = lab
                .list(&own)
                .pop()
                .filter(|pod| pod["status"]["containerStatuses"][0]["state"]["running"].is_object());
            if running.is_none() {
                self.engine.thaw();
            }
            (running.is_some() || self.moving.status()["trueCopy"] == "Target").then_some(running)
        })?;
        let container =
            text(&pod["status"]["containerStatuses"][0]["containerID"]).replace("containerd://", "");
        let kill = ["ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", &container];
        // A sealed receiver may have ended by itself.
        lab.attempt(&[&["node", &text(&pod["spec"]["nodeName"]), "--"], &kill[..]].concat(), "");
        let path = format!("{pods}/{}", text(&pod["metadata"]["name"]));
        let code = await_some("the mover end", || match lab.find(&path) {
            Some(pod) => {
                pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64().map(Some)
            }
            None => Some(None),
        });
        (code == Some(137)).then(|| "the kubelet reported exit code 137".into())
    }

    pub fn mend(&self, fault: Fault) {
        let lab = self.app.space.lab;
        match fault {
            StopSource => lab.boot(self.from),
            StopTarget => lab.boot(self.to),
            CutLink => drop(lab.run(&format!("link {} up", self.to))),
            FillDisk => lab.free_disk(self.to),
            _ => {}
        }
    }
}

fn answers(lab: &Lab, node: &str) -> bool {
    let path = format!("/api/v1/nodes/{node}/proxy/healthz");
    lab.attempt(&["kubectl", "get", "--raw", &path, "--request-timeout=3s"], "").code == Some(0)
}

fn api_started_at(lab: &Lab) -> String {
    await_some("the API server's metrics", || {
        let metrics = lab.attempt(&["kubectl", "get", "--raw", "/metrics"], "").stdout;
        metrics.lines().find(|line| line.starts_with("process_start_time_seconds")).map(Into::into)
    })
}
