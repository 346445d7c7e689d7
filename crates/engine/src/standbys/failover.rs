//! Starting the recoveries that an admin has allowed beforehand.

use drover_model::{Timestamp, failover, standby};

use crate::{Engine, Result, archives, nodes};

const BY: &str = "its standby";

pub(crate) async fn fail_over(engine: &Engine) -> Result<()> {
    let due = engine.read(|cluster| {
        let due = |it: &standby::Standby| {
            Some((it.status.source_node.clone(), failover::due(cluster, it, Timestamp::now())?))
        };
        Vec::from_iter(cluster.standbys.all().filter_map(due))
    });
    let mut outcome = Ok(());
    for (node, request) in due {
        // The confirmation fails if the node's kubelet still answers.
        let started = async {
            nodes::confirm_off(engine, &node, BY).await?;
            archives::restore(engine, &request, BY).await
        };
        outcome = outcome.and(started.await.map(drop));
    }
    outcome
}
