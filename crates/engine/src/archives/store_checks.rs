//! Trying a store from the engine that will use it, and giving the archives in it their records.
//!
//! A command may run on another machine, with another disk and other credentials. It then waits for the `Store`'s status.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::Duration,
};

use drover_model::{
    Key, Problem, Reason, Timestamp,
    archive::{NamedStore, Receipt, Store, StoreSpec, StoreStatus, import},
    cluster::Condition,
    names, units,
};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{
    StoreResource, requests,
    store_client::{self, StoreClient},
    store_definition, stores,
};
use crate::{Engine, Result, access::lock, declared, error, install};

/// An engine of an earlier version never answers.
const VERDICT_PATIENCE: Duration = Duration::from_secs(45);
const RETRY: Duration = Duration::from_secs(60);
/// A store that works is asked this often whether it still takes writes.
const RECHECK: Duration = Duration::from_secs(900);
/// A trial whose command has died is removed at this age.
const TRIAL_SECONDS: f64 = 120.0;

/// What a store holds for the namespaces that it serves.
#[derive(Default)]
pub(super) struct Survey {
    receipts: Vec<Receipt>,
}

impl Survey {
    fn namespaces(&self) -> BTreeSet<String> {
        self.receipts.iter().map(|receipt| receipt.namespace.clone()).collect()
    }

    pub(super) fn in_words(&self) -> String {
        match self.receipts.len() {
            0 => "It takes writes, and has no archives.".into(),
            count => format!(
                "It takes writes. Archives found: {count}, of {}.",
                Vec::from_iter(self.namespaces()).join(", ")
            ),
        }
    }
}

/// Fails unless the store takes writes, and its password opens each repository.
pub(super) async fn survey(engine: &Engine, client: &StoreClient, store: &NamedStore) -> Result<Survey> {
    client.try_writing().await?;
    let mut survey = Survey::default();
    for namespace in client.namespaces().await?.iter().filter(|namespace| store.serves(namespace)) {
        let listed = client.clone().of_namespace(engine, namespace).receipts().await?;
        survey.receipts.extend(listed.into_iter().filter_map(|(_, receipt)| receipt.ok()));
    }
    Ok(survey)
}

/// Makes the records that the cluster lacks, in the namespaces that it has.
pub(super) async fn import(engine: &Engine, store: &NamedStore, survey: &Survey) -> Result<()> {
    for receipt in &survey.receipts {
        if engine.read(|cluster| {
            cluster.namespaces.named(&receipt.namespace).is_some_and(|it| !it.is_deleting())
                && import::is_wanted(cluster, receipt)
        }) {
            let (key, spec) = (
                Key::new(&receipt.namespace, &receipt.id),
                import::spec(receipt, Store::named(&store.meta.name)),
            );
            let annotations = json!({ names::IMPORTED_RECEIPT: json!(receipt).to_string() });
            error::unless(
                Reason::Conflict,
                requests::create_archive(engine, &key, &spec, annotations).await,
            )?;
        }
    }
    Ok(())
}

/// Returns what the engine says of a store that works.
pub(super) async fn await_verdict(engine: &Engine, store: &NamedStore) -> Result<String> {
    let verdict = engine.wait_for(|cluster| {
        let now = cluster.stores.named(&store.meta.name).filter(|it| it.meta.uid == store.meta.uid)?;
        Some((now.is_ready()?, now.status.message.clone()))
    });
    match timeout(VERDICT_PATIENCE, verdict).await {
        Ok((true, message)) => Ok(message),
        Ok((false, message)) => Err(Problem::new(Reason::Store, message, "")),
        Err(_) => {
            Ok("The running engine has not tried it yet. `drover stores list` will say what it finds.".into())
        }
    }
}

/// Refuses a store that the engine cannot write to, whichever engine that is.
pub(super) async fn try_for_schedule(engine: &Engine, namespace: &str, store: &Store) -> Result<()> {
    requests::try_store(engine, namespace, store).await?;
    if !requests::is_used_by_another_engine(engine, store).await? {
        return Ok(());
    }
    let url = match &store.name {
        Some(name) => store_client::find_store(engine, name).await?.spec.url,
        None => store.url.clone(),
    };
    install::install_definition(engine, &store_definition()).await?;
    let spec = StoreSpec {
        url,
        password_secret: "none".into(),
        secret: None,
        namespaces: Some(Vec::new()),
        default: false,
    };
    let metadata = json!({ "generateName": "trial-", "annotations": { names::TRIAL_FOR: namespace } });
    let trial = stores::create(engine, metadata, &spec).await?;
    let verdict = await_verdict(engine, &trial).await;
    engine.delete::<StoreResource>(&trial.meta.version(), Default::default()).await.and(verdict.map(drop))
}

/// What one leader knows of the stores that it has tried.
pub(crate) struct StoreChecks {
    /// An engine that lasts for one command tries only the stores that no other has.
    is_thorough: bool,
    /// By UID.
    tried: Mutex<HashMap<String, Tried>>,
}

struct Tried {
    at: Instant,
    /// The namespaces that have archives in the store, and that the cluster lacked.
    awaited: BTreeSet<String>,
}

impl StoreChecks {
    pub(crate) fn new(is_thorough: bool) -> Self {
        Self { is_thorough, tried: Mutex::default() }
    }

    pub(crate) async fn check_due(&self, engine: &Engine) -> Result<()> {
        let is_present =
            |namespace: &String| engine.read(|cluster| cluster.namespaces.named(namespace).is_some());
        let is_due = |store: &NamedStore| match (store.is_ready(), lock(&self.tried).get(&store.meta.uid)) {
            (None, _) => true,
            _ if !self.is_thorough || store.trial_for().is_some() => false,
            (Some(_), None) => true,
            (Some(is_ready), Some(tried)) => {
                !is_ready && tried.at.elapsed() > RETRY || tried.awaited.iter().any(is_present)
            }
        };
        let mut outcome = Ok(());
        for store in engine.read(|cluster| Vec::from_iter(cluster.stores.all().cloned())) {
            let age = units::seconds_between(store.meta.creation_timestamp, Timestamp::now());
            if store.trial_for().is_some() && age > TRIAL_SECONDS {
                outcome = outcome
                    .and(engine.delete::<StoreResource>(&store.meta.version(), Default::default()).await);
            } else if is_due(&store) {
                let mut awaited = BTreeSet::new();
                let found = check(engine, &store, &mut awaited).await;
                lock(&self.tried).insert(store.meta.uid.clone(), Tried { at: Instant::now(), awaited });
                outcome = outcome.and(report(engine, &store, found).await);
            } else if self.begins_recheck(&store)
                && let Err(problem) = async { open(engine, &store).await?.try_writing().await }.await
            {
                outcome = outcome.and(report(engine, &store, Err(problem)).await);
            }
        }
        lock(&self.tried)
            .retain(|uid, _| engine.read(|cluster| cluster.stores.all().any(|it| it.meta.uid == *uid)));
        outcome
    }

    fn begins_recheck(&self, store: &NamedStore) -> bool {
        let mut tried = lock(&self.tried);
        let due = tried.get_mut(&store.meta.uid).filter(|tried| tried.at.elapsed() > RECHECK);
        due.map(|tried| tried.at = Instant::now()).is_some()
    }
}

async fn open(engine: &Engine, store: &NamedStore) -> Result<StoreClient> {
    store_client::open_named(engine, store, store_client::read_password(engine, store).await?).await
}

async fn check(engine: &Engine, store: &NamedStore, awaited: &mut BTreeSet<String>) -> Result<String> {
    if let Some(namespace) = store.trial_for() {
        return requests::try_store(engine, namespace, &store.place()).await.map(|()| String::new());
    }
    let survey = survey(engine, &open(engine, store).await?, store).await?;
    awaited.extend(engine.read(|cluster| {
        Vec::from_iter(survey.namespaces().into_iter().filter(|it| cluster.namespaces.named(it).is_none()))
    }));
    import(engine, store, &survey).await.map(|()| survey.in_words())
}

async fn report(engine: &Engine, store: &NamedStore, found: Result<String>) -> Result<()> {
    let (ready, reason, message) = match found {
        Ok(message) => ("True", "Usable", message),
        Err(problem) => ("False", "Unusable", problem.to_string()),
    };
    let unchanged = store.status.conditions.iter().find(|old| old.status == ready);
    let condition = Condition {
        r#type: "Ready".into(),
        status: ready.into(),
        reason: reason.into(),
        message: message.clone(),
        last_transition_time: unchanged.map_or(Timestamp::now(), |old| old.last_transition_time),
    };
    let status = StoreStatus { observed_generation: store.generation, message, conditions: vec![condition] };
    error::unless(
        Reason::NotFound,
        declared::apply_status::<StoreResource>(engine, &store.meta.version(), &status).await,
    )
}
