//! Carries out the chores that `drover_model::operations::tidy` finds.

use drover_model::{
    Cluster, Timestamp, archive,
    cluster::Table,
    effects::Write,
    names,
    operations::tidy::{self, Chore},
    standby,
};
use kube::Api;

use crate::{
    Engine, Result, access, archives::ArchiveResource, copies, error, executors::writes, index::Indexed,
    kubelet, migrations::MigrationResource, standbys::StandbyResource,
};

/// Tries every chore, and returns the first failure.
pub(crate) async fn tidy(engine: &Engine) -> Result<()> {
    let mut chores = engine.read(|cluster| tidy::chores(cluster, Timestamp::now()));
    if chores.iter().any(|chore| matches!(chore, Chore::Orphan(_))) {
        let is_current = knows_all_records(engine).await?;
        let again = engine.read(|cluster| tidy::chores(cluster, Timestamp::now()));
        chores.retain(|chore| again.contains(chore) && (is_current || !matches!(chore, Chore::Orphan(_))));
    }
    let mut outcome = Ok(());
    for chore in chores {
        tracing::debug!(?chore, "tidying");
        outcome = outcome.and(perform(engine, chore).await);
    }
    outcome
}

async fn knows_all_records(engine: &Engine) -> Result<bool> {
    // Where archives or standbys are hidden from this engine, it has started none.
    let sees = |kind| engine.read(|cluster| !cluster.unreadable.contains_key(kind));
    Ok(knows_all::<MigrationResource>(engine, |cluster| &cluster.migrations).await?
        && (!sees(archive::KIND)
            || knows_all::<ArchiveResource>(engine, |cluster| &cluster.archives).await?)
        && (!sees(standby::KIND)
            || knows_all::<StandbyResource>(engine, |cluster| &cluster.standbys).await?))
}

async fn knows_all<K: Indexed>(engine: &Engine, table: fn(&Cluster) -> &Table<K::Fact>) -> Result<bool> {
    let (records, what) = (Api::<K>::all(engine.client()), format!("list {}", K::plural(&())));
    let listed = error::call(&what, records.list_metadata(&Default::default())).await?;
    Ok(engine.read(|cluster| {
        listed.iter().map(|each| crate::index::facts::meta(&each.metadata)).all(|meta| {
            table(cluster)
                .0
                .get(&meta.key())
                .is_some_and(|known| K::meta_of(known).revision() >= meta.revision())
        })
    }))
}

async fn perform(engine: &Engine, chore: Chore) -> Result<()> {
    match chore {
        Chore::Write(write) | Chore::Orphan(write) => writes::execute(engine, &write).await,
        Chore::Inspect(location) => copies::inspect(engine, &location).await.map(drop),
        Chore::Clear { volume, copy, why } => {
            // A node that has just died would carry the deletion out when it is back, whatever has happened by then.
            if engine.read(|cluster| cluster.is_online(&copy.node))
                && kubelet::is_silent(engine, &copy.node).await?
            {
                return Ok(());
            }
            writes::execute(engine, &Write::Annotate(volume, [(names::CLEARED.into(), why.clone())].into()))
                .await?;
            let what = format!("Began to delete the copy of {} on {}, since {why}.", copy.claim, copy.node);
            access::record_activity(engine, "Drover", &copy.claim.namespace, what).await;
            Ok(())
        }
    }
}
