//! Carries out commands to an operation's movers and to its store, and reports how its passes stand.

use drover_model::{
    Cluster, Migration, OperationKind, Reason,
    archive::{
        ArchivedVolume,
        moment::{self, Aim},
    },
    cluster::Mount,
    effects::{MoverCommand, Observed, Outcome, Packing, PassReport, PassState, StoreCommand},
    migration::{self, PassKind, Progress, Task},
    names,
};

use super::{
    Act,
    client::{Client, Result, problem},
    queries,
    writes::helper_pod,
};
use crate::{
    clock::{self, SECOND},
    world::{
        World,
        api::{PODS, serial},
        disks::{Data, Quality},
        driver,
        machines::node_index,
        movers::{Leg, Pass},
        processes::Role,
    },
};

pub fn to_mover(client: &mut Client, record: &Migration, command: &MoverCommand) -> Result<Outcome> {
    let create =
        |client: &mut Client, name: &str, task: Task, node: &str, data: Option<(&String, String)>| {
            let (path, kind) = data.unzip();
            let mut pod = helper_pod(name, task.word(), node, path);
            pod.shape.host_mounts.iter_mut().zip(kind).for_each(|(mount, kind)| mount.kind = kind);
            pod.meta.labels.insert(names::MIGRATION_LABEL.into(), record.meta.uid.clone());
            client.create_if_absent(PODS, pod);
        };
    match command {
        MoverCommand::Create { volume, task, node, mount } => {
            let (path, kind) = resolve(&client.world.api.objects, mount)?;
            create(client, &task.pod_name(record, *volume), *task, node, Some((&path, kind)));
            client.did(Act::GaveFolderToMover { node: node_index(node), path });
        }
        MoverCommand::PullImages { pod, .. } => {
            create(client, pod, Task::Pull, &record.spec.target_node, None)
        }
        MoverCommand::Launch { volume, task, uid, .. } => {
            if queries::mover(client.world, &task.pod_name(record, *volume))?.uid != *uid {
                return problem(Reason::NotFound, "A mover is gone.");
            }
            if let Some(Role::Mover { is_launched, .. }) =
                client.world.process_mut(uid).map(|it| &mut it.role)
            {
                *is_launched = true;
            }
        }
        MoverCommand::RenameFolder { path, names, .. } => {
            return rename(client.world, node_index(&record.spec.target_node), path, names)
                .map(Outcome::Renamed);
        }
        MoverCommand::StartPass { .. } => unreachable!("the driver starts passes"),
    }
    Ok(Outcome::Done)
}

/// The folder that a mount leads to, and the kind that tells the kubelet how. A view's own volume and claim are not modelled.
fn resolve(objects: &Cluster, mount: &Mount) -> Result<(String, String)> {
    let location = |volume: &str| objects.volumes.named(volume)?.location().cloned();
    let of_lender =
        |name: &str| Some(objects.pods.get(names::NAMESPACE, name)?.shape.host_mounts.first()?.path.clone());
    let found = match mount {
        Mount::HostPath(path) => Some((path.clone(), String::new())),
        Mount::View(volume) => location(volume).map(|path| (path, driver::VIEW.into())),
        Mount::Borrowed { pod_uid, volume } => {
            location(volume).or_else(|| of_lender(volume)).map(|path| (path, pod_uid.clone()))
        }
    };
    found.map_or_else(|| problem(Reason::NotFound, "The volume is gone."), Ok)
}

/// Returns the folder's path afterwards, also when it is repeated. A folder that has anything in it stays as it is.
fn rename(world: &mut World, node: usize, path: &str, names: &[String]) -> Result<String> {
    if !world.is_reachable(node) {
        return problem(Reason::ApiError, "The node does not answer.");
    }
    let disks = &mut world.disks;
    let is_empty = |folder: &usize| disks.bytes(disks.folders[*folder].data) == 0;
    let renamed = match disks.find(node, path) {
        None => names.iter().find(|name| disks.find(node, name).filter(is_empty).is_some()),
        Some(folder) => {
            let free =
                names.iter().find(|name| disks.find(node, name).is_none()).filter(|_| is_empty(&folder));
            free.inspect(|name| disks.folders[folder].path.clone_from(name))
        }
    };
    Ok(renamed.map_or(path, String::as_str).into())
}

pub fn to_store(client: &mut Client, record: &Migration, command: StoreCommand) -> Result<Outcome> {
    let Some(receipt) = record.status.archive.as_ref().map(|taken| &taken.receipt) else {
        return problem(Reason::Invalid, "The record names no archive.");
    };
    let (now, store) = (client.world.now(), &mut client.world.store);
    match command {
        StoreCommand::WriteReceipt => {
            store.read(receipt)?;
            store.archives.entry(receipt.id.clone()).and_modify(|it| it.receipt = Some(receipt.clone()));
        }
        StoreCommand::RemovePartialArchive if store.reach().is_ok() => store.remove(&receipt.id, now),
        StoreCommand::RemovePartialArchive => {}
    }
    Ok(Outcome::Done)
}

/// Returns the pass's index.
pub fn start_pass(client: &mut Client, record: &Migration, number: u32, kind: PassKind) -> usize {
    let (world, status) = (&mut *client.world, &record.status);
    let (sender, receiver) = match kind {
        PassKind::Seed => (Some(Task::Seed), Some(Task::Receive)),
        PassKind::Pack | PassKind::Compare => (Some(Task::Send), None),
        PassKind::CheckArchive => (None, None),
        PassKind::Unpack | PassKind::CheckFiles => (None, Some(Task::Receive)),
        _ => (Some(Task::Send), Some(Task::Receive)),
    };
    let volumes = status
        .volumes
        .iter()
        .enumerate()
        .filter(|(_, it)| kind != PassKind::Seed || it.seed_volume.is_some());
    let legs = volumes.map(|(index, volume)| {
        let uid = |task: Task| {
            let name = task.pod_name(record, index);
            volume
                .movers
                .iter()
                .find(|mover| mover.pod == name)
                .map(|mover| mover.uid.clone())
                .unwrap_or_default()
        };
        Leg { volume: index, sender: sender.map(uid), receiver: receiver.map(uid), first_read: None }
    });
    let receipt = status.restored_from.as_ref().or(status.archive.as_ref().map(|taken| &taken.receipt));
    let (began_at, longest) = (world.now(), if world.dice.one_in(8) { 2 * SECOND } else { 450 });
    let ends_at = began_at + world.dice.within(40..longest);
    let is_in_use = client.view.pods_of(record).any(|pod| moment::may_write(record, pod));
    let pause = match moment::aim(client.view, &record.spec, is_in_use) {
        Aim::OneMoment { is_required } if kind == PassKind::Pack => {
            Some(world.prepare_pause(record, is_required))
        }
        _ => None,
    };
    pause.iter().for_each(|_| client.log.coverage.note("a workload is paused"));
    let task = if record.operation().carries_data() { Task::Send } else { Task::Receive };
    let asker = (serial(&record.meta), status.attempt);
    world.start_pass(Pass {
        of_standby: status.standby.as_ref().map(|_| (task.pod_name(record, 0), asker)),
        moment: None,
        id: world.passes.len(),
        number,
        kind,
        legs: legs.collect(),
        receipt: receipt.filter(|_| kind.is_of_archive()).cloned(),
        restore: matches!(record.operation(), OperationKind::Restore | OperationKind::Recovery)
            .then(|| serial(&record.meta)),
        pause,
        began_at,
        ends_at,
        result: None,
    })
}

/// Tells `observed` how the pass stands, and returns whether it has ended.
pub fn report(world: &World, index: usize, observed: &mut Observed) -> bool {
    let pass = &world.passes[index];
    let result = pass.result.as_ref().filter(|_| pass.ends_at <= world.now());
    let (state, packing) = match result {
        None => (PassState::Running(Progress { files_total: 1, ..Progress::default() }), None),
        Some(Err(problem)) => (PassState::Failed(problem.clone()), None),
        Some(Ok(data)) => {
            (done(world, pass, data), (pass.kind == PassKind::Pack).then(|| packing(world, pass, data)))
        }
    };
    observed.hear(Some(PassReport { number: pass.number, kind: pass.kind, bytes_sent: 0, state }), packing);
    result.is_some()
}

fn done(world: &World, pass: &Pass, data: &[Data]) -> PassState {
    let seconds = (pass.ends_at - pass.began_at) as f64 / SECOND as f64;
    let sizes = pass.legs.iter().zip(data).map(|(leg, data)| (leg.volume, world.disks.bytes(*data)));
    PassState::Done {
        pass: migration::Pass {
            number: pass.number,
            kind: pass.kind,
            seconds,
            unlimited_seconds: seconds,
            moment: pass.moment.map(clock::timestamp),
            bytes_skipped: (pass.kind == PassKind::Final).then_some(1),
            ..Default::default()
        },
        bytes_by_volume: sizes.filter(|_| !pass.kind.is_of_archive() && pass.of_standby.is_none()).collect(),
        sealed: pass.kind == PassKind::Final,
        warnings: Vec::new(),
    }
}

fn packing(world: &World, pass: &Pass, data: &[Data]) -> Packing {
    let volume = |(leg, data): (&Leg, &Data)| ArchivedVolume {
        file: pass.file_name(leg),
        bytes: world.disks.bytes(*data),
        data_bytes: world.disks.bytes(*data),
        files: world.disks.files(*data),
        ..ArchivedVolume::default()
    };
    let is_one_moment = pass.pause.as_ref().is_some_and(|pause| pause.verdict == Some(Ok(())));
    Packing {
        began_at: clock::timestamp(pass.began_at),
        volumes: pass.legs.iter().zip(data).map(volume).collect(),
        changed: data.iter().any(|data| data.quality != Quality::Whole),
        paused_seconds: is_one_moment.then(|| (pass.ends_at - pass.began_at) as f64 / SECOND as f64),
        ..Packing::default()
    }
}
