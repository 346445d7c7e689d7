//! A node's kubelet. It mounts, starts and stops pods, and reports each change a little after it has happened.

use drover_model::{
    Cluster,
    cluster::{ClaimPhase, ContainerState, HostMount, Pod},
    names,
    operations::tidy::WIPE_TASK,
};

use super::{
    Event, World,
    api::PODS,
    disks::{Data, FolderId},
    driver,
    machines::NODES,
    processes::{Process, Role, Stage},
    provisioner,
    standbys::is_lasting,
};
use crate::{
    clock::{NEVER, SECOND, Time},
    trace::note,
};

pub fn run(world: &mut World, node: usize) -> Time {
    let is_connected = world.is_reachable(node);
    if is_connected {
        notice_deletions(world, node);
        admit_pods(world, node);
    }
    let mut next = NEVER;
    for index in 0..world.processes.len() {
        let process = &world.processes[index];
        let needs_no_api = matches!(process.stage, Stage::Mounted | Stage::Stopping);
        if process.node == node && (is_connected || needs_no_api) {
            if process.due <= world.now() {
                advance(world, index);
                // Another pod may have been waiting for its volume.
                if world.processes[index].stage == Stage::Ended && !world.api.objects.drivers.0.is_empty() {
                    next = next.min(world.now() + 1);
                }
            }
            next = next.min(world.processes[index].due);
        }
    }
    next
}

fn pod_of<'a>(objects: &'a Cluster, process: &Process) -> Option<&'a Pod> {
    objects.pods.all().find(|pod| pod.meta.uid == process.uid)
}

fn notice_deletions(world: &mut World, node: usize) {
    let World { api, processes, workloads, dice, .. } = world;
    processes.retain_mut(|process| {
        if process.node != node {
            return true;
        }
        let pod = pod_of(&api.objects, process);
        match (process.stage, process.role) {
            // The control plane marks the pods of a silent node as not Ready.
            (Stage::Ready, Role::Workload(_)) if pod.is_some_and(|pod| pod.is_live() && !pod.ready) => {
                process.due = api.now
            }
            (Stage::Ended, _) if pod.is_some_and(|pod| pod.is_live() && is_lasting(pod)) => return false,
            _ if pod.is_some_and(Pod::is_live) => {}
            (Stage::Mounted, _) => return false,
            (Stage::Ended, _) if pod.is_none() => return false,
            (Stage::Ended, _) if pod.is_some_and(|pod| api.is_in_grace(pod)) => {
                process.due = process.due.min(api.now + dice.within(100..SECOND));
            }
            (Stage::Started | Stage::Reported | Stage::Ready, role) => {
                let saving =
                    if let Role::Workload(index) = role { workloads[index].spec.save_time } else { 0 };
                (process.stage, process.due) = (Stage::Stopping, api.now + saving + dice.within(5..150));
            }
            _ => {}
        }
        true
    });
}

/// Looks at the pods that have no process.
fn admit_pods(world: &mut World, node: usize) {
    let pods = world.api.objects.pods.all().filter(|pod| pod.is_on(NODES[node]));
    let idle = pods.filter(|pod| world.process(&pod.meta.uid).is_none());
    for key in Vec::from_iter(idle.map(|pod| pod.meta.key())) {
        let pod = &world.api.objects.pods.0[&key];
        let (role, uid) = (role_of(world, pod), pod.meta.uid.clone());
        if pod.is_running() || pod.finished && !pod.is_reported_stopped() {
            // The machine has been restarted under it, or the control plane has ended it.
            let has_ended = !pod.is_live() || !matches!(role, Role::Workload(_)) && !is_lasting(pod);
            world.api.update(PODS, &key, |pod| report_exit(pod, 255, has_ended));
        } else if pod.meta.is_deleting() && !pod.finished {
            world.api.update(PODS, &key, |pod| pod.finished = true);
        } else if pod.meta.is_deleting() {
            world.api.delete_pod_at_once(&key);
        } else if let Some(folders) =
            Some(node).filter(|_| !pod.finished).and_then(|_| mount(world, &key, node, role))
        {
            let due = world.now() + world.dice.within(30..600);
            world.processes.push(Process { node, pod: key, uid, role, stage: Stage::Mounted, due, folders });
        }
    }
}

fn role_of(world: &World, pod: &Pod) -> Role {
    match pod.meta.label(names::TASK_LABEL) {
        Some("pull") => Role::Pull,
        Some(WIPE_TASK) => Role::Wipe,
        Some(_) => Role::Mover { is_launched: false, is_sealed: false },
        None if pod.is_of_job() => Role::Job(world.workload_of(pod)),
        None => Role::Workload(world.workload_of(pod)),
    }
}

/// This check is what makes the fence hold: the claim must be bound, and its volume must name the claim's UID.
fn mount(world: &mut World, key: &drover_model::Key, node: usize, role: Role) -> Option<Vec<FolderId>> {
    let pod = &world.api.objects.pods.0[key];
    let is_refused = |mount: &HostMount| {
        world.disks.find(node, &mount.path).is_some_and(|it| !driver::allows(world, mount, it))
    };
    if driver::refuses(world, pod) || pod.shape.host_mounts.iter().any(is_refused) {
        return None;
    }
    let (objects, disks) = (&world.api.objects, &mut world.disks);
    let pod = &objects.pods.0[key];
    if pod.meta.namespace == names::NAMESPACE {
        let mut folder = |path| {
            disks
                .find(node, path)
                .or_else(|| (role == Role::Wipe).then(|| disks.make(node, path, Data::EMPTY)))
        };
        return pod.shape.host_mounts.iter().map(|mount| folder(&mount.path)).collect();
    }
    let folder = |name: &String| {
        let claim =
            objects.claims.get(&key.namespace, name).filter(|claim| claim.phase == ClaimPhase::Bound)?;
        let volume = objects.volume_of(claim).filter(|volume| volume.claim_uid() == Some(&claim.meta.uid))?;
        let is_here = provisioner::host_of(volume).is_none_or(|host| host == node);
        disks.find(node, volume.location().filter(|_| is_here)?)
    };
    pod.shape.claims.iter().map(folder).collect()
}

fn advance(world: &mut World, index: usize) {
    let process = &world.processes[index];
    let (key, role, node) = (process.pod.clone(), process.role, process.node);
    let has_object = pod_of(&world.api.objects, process).is_some();
    let report = |world: &mut World, change: &dyn Fn(&mut Pod)| {
        if has_object {
            world.api.update(PODS, &key, change);
        }
    };
    let (stage, delay) = match (process.stage, role) {
        (Stage::Mounted, Role::Pull) => (Stage::Exited(128), Some(5..50)),
        (Stage::Mounted, Role::Wipe) => {
            let path = world.disks.folders[process.folders[0]].path.clone();
            provisioner::erase(world, node, &path);
            if path.starts_with(super::classes::POOL) && world.disks.find(node, &path).is_none() {
                world.disks.make(node, &path, Data::EMPTY);
            }
            (Stage::Exited(0), Some(20..600))
        }
        (Stage::Mounted, _) => {
            if process.writes_for().is_some() {
                note!(world, "kubelet: {} starts on {}", key.name, world.disks.describe(process.folders[0]));
                world.events.push(Event::Started { process: process.uid.clone() });
            }
            world.write(index);
            (Stage::Started, Some(5..300))
        }
        (Stage::Started, _) => {
            report(world, &|pod| {
                (pod.containers[0].state, pod.ip) = (ContainerState::Running, Some("10.0.0.1".into()))
            });
            match role {
                Role::Workload(_) => (Stage::Reported, Some(5..SECOND)),
                Role::Job(_) => (Stage::Stopping, Some(SECOND..8 * SECOND)),
                _ => (Stage::Ready, None),
            }
        }
        (Stage::Reported | Stage::Ready, _) => {
            report(world, &|pod| pod.ready = true);
            (Stage::Ready, None)
        }
        (Stage::Stopping, _) => {
            if process.writes_for().is_some() {
                note!(world, "kubelet: {} saves and exits", key.name);
            }
            world.write(index);
            (Stage::Exited(0), Some(20..300))
        }
        (Stage::Exited(code), _) => {
            report(world, &|pod| report_exit(pod, code, !is_lasting(pod) || !pod.is_live()));
            (Stage::Ended, None)
        }
        (Stage::Ended, _) => {
            if has_object {
                world.api.delete_pod_at_once(&key);
            }
            (Stage::Ended, None)
        }
    };
    let due = delay.map_or(NEVER, |delay| world.api.now + world.dice.within(delay));
    (world.processes[index].stage, world.processes[index].due) = (stage, due);
}

fn report_exit(pod: &mut Pod, exit_code: i32, has_ended: bool) {
    pod.containers[0].state = ContainerState::Terminated { exit_code, message: String::new() };
    (pod.finished, pod.ready) = (pod.finished || has_ended, false);
}
