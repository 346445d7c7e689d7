//! The leader's duty to tell the webhook of each trouble.
//!
//! A notice is recorded, then claimed, then sent, and then struck off. So it is sent twice only if the engine
//! dies, or the reply is lost, just after the receiver has taken it.

use std::time::Duration;

use drover_model::{
    Timestamp,
    notices::{self, Ledger, Notice},
};
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

use super::stored::{Watch, Webhook};
use crate::{Engine, Result, leader::Leader};

/// How long to wait before sending. Troubles with one cause then share a message, and a fleeting one gets none.
const GATHERING: Duration = Duration::from_secs(1);

/// It never returns. While there is nothing to tell, it makes no requests but its two watches.
pub(crate) fn tell(leader: &Leader) -> BoxFuture<'_, ()> {
    async {
        let watch = Watch::start(&leader.engine, watch::Sender::new(()));
        leader.repeat(|engine| tell_once(engine, &watch)).await
    }
    .boxed()
}

async fn tell_once(engine: &Engine, watch: &Watch) -> Result<()> {
    let Some((webhook, seen)) = watch.latest() else { return Ok(()) };
    let mut next = seen.clone();
    claim_due(engine, &webhook, &mut next);
    if next == seen {
        return Ok(());
    }
    tokio::time::sleep(GATHERING).await;

    // The watch may lag, and nothing may go to a webhook that has been replaced or removed.
    let Some(webhook) = Webhook::read(engine).await? else { return Ok(()) };
    let due = webhook.change_ledger(engine, |ledger| claim_due(engine, &webhook, ledger)).await?;
    let Some(endpoint) = webhook.endpoint.as_ref().ok().filter(|_| !due.is_empty()) else { return Ok(()) };
    let outcome = endpoint.post(engine.cluster_name(), &due).await;
    let record = |ledger: &mut Ledger| match &outcome {
        Ok(()) => ledger.record_delivery(&due, Timestamp::now()),
        Err(it) => {
            let version = &webhook.meta.resource_version;
            ledger.record_failure(version, &it.problem.to_string(), it.asked_pause, Timestamp::now())
        }
    };
    webhook.change_ledger(engine, record).await?;
    outcome.map_err(|undelivered| undelivered.problem)
}

/// Takes in the present troubles, and claims those that can be sent now.
fn claim_due(engine: &Engine, webhook: &Webhook, ledger: &mut Ledger) -> Vec<Notice> {
    let now = Timestamp::now();
    ledger.take_in(&engine.read(|cluster| notices::present(cluster, webhook.set_at(), now)), now);
    if webhook.endpoint.is_ok() { ledger.claim(&webhook.meta.resource_version, now) } else { Vec::new() }
}
