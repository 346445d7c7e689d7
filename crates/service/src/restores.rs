//! Taking a workload back to an archive or a kept copy, and recovering the workloads of a dead node.
//!
//! If the workload's node seems dead, the caller must confirm that it is off by giving its name. Otherwise
//! the old copy and the restored one could both take writes.

use drover_engine::archives::{self, Recovered, Recovery};
use drover_engine::copies::{self, Adoption};
use drover_engine::nodes;
use drover_model::copies::Choice;
use drover_model::kept::KeptCopy;
use drover_model::migration::Accept;
use drover_model::rights::Right;
use drover_model::view::restore::{self, RestoreTargets};
use drover_model::{Migration, MoveRequest, Subject, Timestamp, units};

use crate::{Caller, Done, Error, Result};

/// A restore that the caller may start. Nothing has been changed yet.
pub struct Prepared<'a> {
    caller: &'a Caller,
    request: MoveRequest,
    dead_node: Option<String>,
}

/// Checks the caller's rights, and turns the restore into a recovery if the workload's node seems dead.
pub async fn prepare(caller: &Caller, mut request: MoveRequest) -> Result<Prepared<'_>> {
    caller.require_in(Right::Move, &request.namespace).await?;
    let source = request.restore.as_ref().and_then(|restore| restore.from.as_ref());
    if let Some(source) = source.filter(|source| source.namespace != request.namespace) {
        caller.require_in(Right::ReadArchives, &source.namespace).await?;
    }
    let dead_node = archives::dead_node_of(&caller.engine, &request.namespace, &request.workload).await?;
    if dead_node.is_some() {
        caller.require(Right::ManageNodes, "").await?;
        request.recover();
    }
    Ok(Prepared { caller, request, dead_node })
}

impl Prepared<'_> {
    pub fn request(&self) -> &MoveRequest {
        &self.request
    }

    /// The node whose name [`Self::start`] needs as a confirmation.
    pub fn dead_node(&self) -> Option<&str> {
        self.dead_node.as_deref()
    }

    pub async fn start(&self, confirmation: Option<&str>) -> Result<Done<Migration>> {
        let (engine, by) = (&self.caller.engine, self.caller.name().await);
        if let Some(node) = &self.dead_node {
            check_confirmation(node, confirmation)?;
            nodes::confirm_off(engine, node, &by).await?;
        }
        let value = archives::restore(engine, &self.request, &by).await?;
        let message = format!("Asked to restore {} to {}.", value.spec.workload.name, value.spec.target_node);
        Ok(Done { value, message })
    }
}

/// Ranks the nodes for restoring a workload from an archive. It asks no node, and so answers at once.
pub async fn archive_targets(caller: &Caller, namespace: &str, workload: &Subject) -> Result<RestoreTargets> {
    caller.require(Right::Move, namespace).await?;
    Ok(caller
        .engine
        .read(|cluster| restore::archive_targets(cluster, namespace, workload, Timestamp::now()))?)
}

/// Ranks the nodes for restoring the kept copy in `volume`. It asks no node, and so answers at once.
pub async fn copy_targets(caller: &Caller, volume: &str) -> Result<RestoreTargets> {
    let copy = crate::copies::find(caller, Right::Move, volume).await?;
    Ok(caller.engine.read(|cluster| restore::copy_targets(cluster, &copy, Timestamp::now()))?)
}

/// Prepares and starts a restore in one step.
pub async fn start(
    caller: &Caller,
    request: MoveRequest,
    confirmation: Option<&str>,
) -> Result<Done<Migration>> {
    prepare(caller, request).await?.start(confirmation).await
}

/// Finds the kept copy in `volume`, and works out how it would become the true copy. Changes nothing.
pub async fn plan_copy(caller: &Caller, volume: &str, target: Option<&str>) -> Result<(KeptCopy, Adoption)> {
    let copy = crate::copies::find(caller, Right::Move, volume).await?;
    let adoption = copies::adoption(&caller.engine, &copy, target)?;
    Ok((copy, adoption))
}

/// Carries out [`Adoption::InPlace`]: gives the copy's own volume to its claim.
pub async fn adopt_copy(caller: &Caller, copy: &KeptCopy) -> Result<Done> {
    caller.require(Right::Move, &copy.claim.namespace).await?;
    Ok(Done::saying(copies::adopt(&caller.engine, copy, &caller.name().await).await?))
}

/// Makes a kept copy the true one. There is no migration if its claim could take the volume as it is.
pub async fn restore_copy(
    caller: &Caller,
    volume: &str,
    target: Option<&str>,
    accept: Vec<Accept>,
    confirmation: Option<&str>,
) -> Result<Done<Option<Migration>>> {
    match plan_copy(caller, volume, target).await? {
        (copy, Adoption::InPlace) => {
            Ok(Done { value: None, message: adopt_copy(caller, &copy).await?.message })
        }
        (_, Adoption::Restore(request, _)) => {
            let Done { value, message } =
                start(caller, MoveRequest { accept, ..*request }, confirmation).await?;
            Ok(Done { value: Some(value), message })
        }
    }
}

/// Lists the copies that a recovery could use for each workload of the node, and the one that it would.
pub async fn plan_recovery(caller: &Caller, asked: &Recovery) -> Result<Vec<Choice>> {
    caller.require_cluster_wide(&[Right::SeeNodes, Right::See, Right::SeeArchives]).await?;
    Ok(archives::recovery_plan(&caller.engine, asked)?)
}

/// Restores every workload of a dead node. One that cannot be restored does not stop the others.
pub async fn recover(
    caller: &Caller,
    asked: &Recovery,
    confirmation: Option<&str>,
) -> Result<Done<Vec<Recovered>>> {
    caller.require_cluster_wide(&[Right::ManageNodes, Right::Move]).await?;
    check_confirmation(&asked.node, confirmation)?;
    let value = archives::recover(&caller.engine, asked, &caller.name().await).await?;
    Ok(Done { message: describe_recovery(&asked.node, &value), value })
}

fn describe_recovery(node: &str, outcomes: &[Recovered]) -> String {
    let started = outcomes.iter().filter(|it| it.migration.is_some()).count();
    let failures =
        outcomes.iter().filter_map(|it| Some(format!(" {}: {}", it.workload, it.problem.as_ref()?)));
    let (count, plural) = (units::count(started as u64), if started == 1 { "" } else { "s" });
    format!("Asked to recover {count} workload{plural} from {node}.{}", String::from_iter(failures))
}

fn check_confirmation(node: &str, typed: Option<&str>) -> Result<()> {
    if typed.map(str::trim) == Some(node) { Ok(()) } else { Err(Error::Unconfirmed(node.into())) }
}

#[cfg(test)]
mod tests {
    use drover_model::{Problem, Reason};

    use super::*;

    #[test]
    fn only_the_nodes_own_name_confirms_that_it_is_off() {
        assert_eq!(check_confirmation("worker-1", Some(" worker-1\n")), Ok(()));
        for typed in [None, Some(""), Some("yes"), Some("worker-11"), Some("Worker-1")] {
            assert_eq!(check_confirmation("worker-1", typed), Err(Error::Unconfirmed("worker-1".into())));
        }
    }

    #[test]
    fn a_recovery_names_each_workload_that_it_left() {
        let left = Recovered {
            namespace: "shop".into(),
            workload: "sts/db".parse().unwrap(),
            copy: None,
            migration: None,
            problem: Some(Problem::new(Reason::NotFound, "It has no copy.", "Name one.")),
        };
        let expected =
            format!("Asked to recover 0 workloads from a. {}: It has no copy. Name one.", left.workload);
        assert_eq!(describe_recovery("a", &[left]), expected);
    }
}
