use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn a_ready_node_with_a_broken_pod_network_is_approved_only_with_a_recorded_reason() {
    let scene = Scene::new();
    let lab = &scene.lab;
    lab.kubectl(&format!("taint node {TARGET} {QUARANTINE}:NoSchedule"));
    lab.run(&format!("link {TARGET} small-mtu"));
    let refused = drover(&format!("nodes approve {TARGET}")).failed("but large ones do not");
    assert!(refused.stderr.contains("Passed   Volume") && refused.stderr.contains("MTU"), "{refused:#?}");

    lab.run(&format!("link {TARGET} pods-down"));
    drover(&format!("nodes approve {TARGET}")).failed("cannot reach a pod");
    lab.run(&format!("link {TARGET} up"));
    assert_eq!((scene.taints(TARGET), scene.probes()), (vec![QUARANTINE.into()], vec![]));

    drover(&format!("nodes approve {TARGET} --override=")).failed("needs a reason");
    drover(&format!("nodes approve {TARGET} --override cabling-tomorrow")).ok();
    let decision = last_decision(TARGET);
    assert_eq!(decision["reason"], "cabling-tomorrow");
    assert_eq!(decision["overridden"], json!(["Pod network", "Service"]));
    assert_eq!(scene.taints(TARGET), [] as [String; 0]);
}

#[test]
fn a_node_that_has_failed_its_checks_says_so_and_fails_no_healthy_one() {
    let scene = Scene::new();
    scene.lab.run(&format!("link {TARGET} pods-down"));
    let [broken, healthy] = [TARGET, SOURCE].map(|node| drover(&format!("nodes check {node}")));
    scene.lab.run(&format!("link {TARGET} up"));

    broken.failed(r#"; and the check "Service""#);
    assert!(healthy.stderr.contains("left out worker-2"), "{healthy:#?}");
    healthy.ok();
    assert_eq!(shown(TARGET)["failedChecks"]["reason"], "ChecksFailed");
    assert!(shown(SOURCE)["failedChecks"].is_null());
}

#[test]
fn checks_that_are_interrupted_or_killed_leave_nothing_behind() {
    let scene = Scene::new();
    let cut_short = |signal| {
        let mut check =
            Command::new(program()).args(["nodes", "check", TARGET]).stderr(Stdio::null()).spawn().unwrap();
        eventually("the volume's probe", || scene.probes().iter().any(|name| name.ends_with("-volume")));
        kill_process(Pid::from_child(&check), signal).unwrap();
        assert!(!check.wait().unwrap().success());
    };
    cut_short(Signal::INT);
    assert_eq!(scene.probes(), [] as [String; 0]);

    cut_short(Signal::KILL);
    assert!(!scene.probes().is_empty());
    let _engine = Engine::start();
    eventually("the probes swept up", || scene.probes().is_empty());
    assert!(shown(TARGET)["checks"].is_null());
}

#[test]
#[ignore = "a benchmark"]
fn bench_the_checks() {
    let _scene = Scene::new();
    let mut times = [(); 3].map(|()| {
        let began = std::time::Instant::now();
        drover(&format!("nodes check {TARGET}")).ok();
        began.elapsed()
    });
    times.sort();
    println!("the checks took {times:.1?}");
}
