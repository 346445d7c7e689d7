//! Checks that a copy really exists. Every deletion waits for such a check of a better copy.

use drover_model::{
    Key, Migration, Problem, Reason, Timestamp, archive,
    cluster::Inspection,
    copies::{self, CopyLocation, Deleter, Verdict},
    effects::{self, Outcome},
};

use crate::{Engine, Result, archives, install, kubelet, migrations::is_passing, pods};

/// Returns the reason why the claim's copy `id` must not be deleted, if there is one. Every other copy that
/// matters is checked now.
pub(crate) async fn deletion_objection(
    engine: &Engine,
    claim: &Key,
    id: &str,
    deleter: Deleter,
) -> Result<Option<Problem>> {
    engine.0.index.write(|cluster| cluster.inspections.clear());
    loop {
        match engine.read(|cluster| copies::may_delete(cluster, claim, id, deleter, Timestamp::now())) {
            Verdict::Safe(_) => return Ok(None),
            Verdict::Last(problem) => return Ok(Some(problem)),
            Verdict::Inspect(location) => drop(inspect(engine, &location).await?),
        }
    }
}

/// Checks one copy, and notes the result in the index. Fails only on an API server error, which says nothing
/// about the copy.
pub(crate) async fn inspect(engine: &Engine, location: &CopyLocation) -> Result<Outcome> {
    let seen = match location {
        CopyLocation::Folder { volume, node, path } => look_at_folder(engine, volume, node, path).await?,
        CopyLocation::Archive { record, .. } => match look_at_archive(engine, record).await {
            Ok(()) => Inspection::default(),
            Err(problem) => unseen(format!("could not be seen ({})", problem.message.trim_end_matches('.'))),
        },
    };
    let outcome = Outcome::Inspected(location.id().into(), Inspection { at: Timestamp::now(), ..seen });
    engine.0.index.write(|cluster| effects::remember(cluster, &outcome));
    Ok(outcome)
}

pub(super) async fn look_at_folder(
    engine: &Engine,
    volume: &str,
    node: &str,
    path: &str,
) -> Result<Inspection> {
    if kubelet::is_silent(engine, node).await? {
        return Ok(unseen(format!("is out of reach, since {node} does not answer")));
    }
    install::install_namespace(engine).await?;
    Ok(match pods::probe_volume(engine, volume, false).await {
        Ok(Some(found)) => Inspection {
            files_and_bytes: Some((found.files, found.allocated_bytes.max(found.apparent_bytes))),
            folder_id: found.folder_id,
            ..Inspection::default()
        },
        // The walk timed out, so the folder exists and has many files.
        Ok(None) => Inspection {
            folder_id: pods::probe_folder_id(engine, volume).await.ok().flatten(),
            ..Inspection::default()
        },
        Err(problem) if problem.reason == Reason::NotFound => {
            Inspection { is_missing: true, ..unseen(format!("has lost its folder {path}")) }
        }
        Err(problem) if is_passing(&problem) => return Err(problem),
        Err(problem) => unseen(format!("could not be seen ({})", problem.message.trim_end_matches('.'))),
    })
}

async fn look_at_archive(engine: &Engine, record: &Migration) -> Result<()> {
    let receipt = archive::good(record).or(record.status.restored_from.as_ref());
    let (receipt, store) = receipt.zip(record.spec.store()).ok_or_else(|| {
        Problem::new(Reason::NotFound, "Its record has no receipt.", "Take another archive.")
    })?;
    archives::check_presence(engine, store, &receipt.namespace, &receipt.id).await
}

fn unseen(fault: String) -> Inspection {
    Inspection { fault: Some(fault), ..Inspection::default() }
}
