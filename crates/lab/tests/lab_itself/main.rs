//! The lab's own promises. There is one lab to a machine, so they are steps of one test.

mod kit;
mod nodes;
mod provisioner;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use drover_lab::state::{self, FOLDER, Lab};
use kit::{BINARY, Running, assert_refused, get, lab};
use rustix::process::{Pid, Signal, kill_process};

#[test]
fn a_lab_keeps_its_promises_and_leaves_nothing() {
    let _running = up_keeps_none_of_the_callers_files();
    assert_refused("up", "already running");
    assert_eq!(get("node server-1")["metadata"]["labels"]["node-role.kubernetes.io/control-plane"], "true");
    std::thread::scope(|scope| {
        scope.spawn(provisioner::keeps_the_contract);
        scope.spawn(nodes::join_only_with_a_good_token);
    });
    provisioner::follows_its_settings();
    provisioner::reclaims_volumes_that_others_made();
    nodes::evict_for_a_low_disk_when_asked();
    nodes::have_their_own_disks_which_outlast_a_power_cut();
    nodes::run_imported_images_and_lose_traffic_on_demand();
    lab("restart-api");
    assert_eq!(lab("kubectl exec web -- echo back"), "back");
    a_restored_datastore_is_as_it_was_saved();
    down_after_a_crash_leaves_nothing();
}

fn a_restored_datastore_is_as_it_was_saved() {
    assert_refused("restore-datastore", "no snapshot");
    lab("kubectl create configmap earlier");
    let earlier = get("configmap earlier");
    lab("save-datastore");
    lab("kubectl delete configmap earlier");
    lab("kubectl create configmap later");
    lab("restore-datastore");
    assert_eq!(get("configmap earlier"), earlier);
    assert_refused("kubectl get configmap later", "not found");
    assert_eq!(lab("kubectl exec web -- echo back"), "back");
}

fn up_keeps_none_of_the_callers_files() -> Running {
    let lock = tempfile::NamedTempFile::new().unwrap();
    let up = Command::new("flock").arg(lock.path()).args([BINARY, "up"]).output().unwrap();
    assert!(up.status.success(), "{}", String::from_utf8_lossy(&up.stderr));
    let running = Running;
    File::open(lock.path()).unwrap().try_lock().expect("the lab kept its caller's lock");
    running
}

fn down_after_a_crash_leaves_nothing() {
    let cgroup = Lab::load().unwrap().cgroup;
    let processes = cgroup.processes();
    for part in ["services", "network", "etcd"] {
        for pid in cgroup.child(part).processes() {
            kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
        }
    }
    lab("down");

    let is_alive = |pid: &&i32| fs::read_link(format!("/proc/{pid}/exe")).is_ok();
    assert_eq!(processes.iter().find(is_alive), None);
    assert_eq!(cgroup.folders.iter().find(|folder| folder.exists()), None);
    for device in state::entries(Path::new("/sys/block")) {
        assert!(!fs::read_to_string(device.join("loop/backing_file")).unwrap_or_default().contains(FOLDER));
    }
    assert!(!Path::new(FOLDER).exists());
    assert_refused("kubeconfig", "no lab is running");
    lab("down");
}
