//! Sign-ins. Each is a Secret, so it outlives a restart and holds on every replica.
//! The Secret is named after a hash of the key, so reading it does not sign anyone in.
//! A member's Secret also holds their token, encrypted under that key, so that it can be reviewed again.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use drover_model::{Key, Reason, Timestamp, names, units};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, ResourceExt, api::ListParams, runtime::watcher::Event};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinSet;

use super::{User, hexadecimal, lock, random_key, seal};
use crate::{Engine, Result, error, index::watching};

const LABEL: &str = "drover.internal/session";
const FIELD: &str = "session";

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    user: User,
    expires: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sealed_token: Option<ByteString>,
}

/// What a sign-in rests on.
#[derive(Debug, PartialEq)]
pub enum Proof {
    /// The owner's one-time link.
    Link,
    /// A member's token. The sign-in lasts only as long as the cluster accepts the token.
    Token(String),
}

/// The open sessions, keyed by their Secret's name.
type Known = Mutex<HashMap<String, Session>>;

pub struct Sessions {
    engine: Engine,
    known: Arc<Known>,
    _watch: JoinSet<()>,
}

impl Sessions {
    pub const LIFETIME: Duration = Duration::from_secs(12 * 3600);

    pub fn watch(engine: Engine) -> Self {
        let (known, mut watch) = (Arc::<Known>::default(), JoinSet::new());
        watch.spawn(follow(secrets(&engine), known.clone()));
        Self { engine, known, _watch: watch }
    }

    /// Opens a session, and returns the key for its cookie.
    pub async fn open(&self, user: User, proof: Proof) -> Result<String> {
        let key = random_key();
        let sealed_token = match proof {
            Proof::Link => None,
            Proof::Token(token) => Some(ByteString(seal::seal(&key, &token))),
        };
        let expires = units::after(Timestamp::now(), Self::LIFETIME.as_secs_f64());
        let session = Session { user, expires, sealed_token };
        let metadata =
            json!({ "namespace": names::NAMESPACE, "name": name_of(&key), "labels": { LABEL: "" } });
        let manifest = json!({ "metadata": metadata, "stringData": { FIELD: json!(session).to_string() } });
        match self.engine.create::<Secret>(&manifest).await {
            Err(problem) if problem.reason == Reason::Forbidden => {
                tracing::warn!("This sign-in ends with this process. {problem}")
            }
            created => drop(created?),
        }
        lock(&self.known).insert(name_of(&key), session);
        let expired: Vec<_> = lock(&self.known).extract_if(|_, session| session.has_expired()).collect();
        for (name, _) in expired {
            if let Err(problem) = self.delete(&name).await {
                tracing::debug!("{problem}");
            }
        }
        Ok(key)
    }

    pub async fn proof(&self, key: &str) -> Result<Option<Proof>> {
        let name = name_of(key);
        let known = lock(&self.known).get(&name).cloned();
        let session = match known {
            Some(session) => Some(session),
            // Another replica may have opened it a moment ago.
            None => match self.engine.get::<Secret>(&Key::new(names::NAMESPACE, name)).await {
                Err(problem) if matches!(problem.reason, Reason::NotFound | Reason::Forbidden) => None,
                secret => Session::of(&secret?),
            },
        };
        Ok(session.filter(|session| !session.has_expired()).and_then(|session| session.proof(key)))
    }

    pub async fn close(&self, key: &str) -> Result<()> {
        let deleted = self.delete(&name_of(key)).await;
        lock(&self.known).remove(&name_of(key));
        // A failed deletion does not matter if there was no Secret to keep the sign-in alive.
        if deleted.is_err() && self.proof(key).await == Ok(None) { Ok(()) } else { deleted }
    }

    async fn delete(&self, name: &str) -> Result<()> {
        let deleted =
            error::call("end a sign-in", secrets(&self.engine).delete(name, &Default::default())).await;
        error::unless(Reason::NotFound, deleted)
    }
}

impl Session {
    fn of(secret: &Secret) -> Option<Self> {
        serde_json::from_slice(&secret.data.as_ref()?.get(FIELD)?.0).ok()
    }

    /// Returns `None` for a member's session that has no token, because such a session could never be
    /// reviewed.
    fn proof(self, key: &str) -> Option<Proof> {
        match self.user {
            User::Owner => Some(Proof::Link),
            User::Member { .. } => seal::unseal(key, self.sealed_token?.0).map(Proof::Token),
        }
    }

    fn has_expired(&self) -> bool {
        self.expires < Timestamp::now()
    }
}

fn secrets(engine: &Engine) -> Api<Secret> {
    Api::namespaced(engine.client(), names::NAMESPACE)
}

fn name_of(key: &str) -> String {
    format!("session-{}", hexadecimal(digest(&SHA256, key.as_bytes()).as_ref()))
}

async fn follow(secrets: Api<Secret>, known: Arc<Known>) {
    let entry = |secret: &Secret| Some((secret.name_any(), Session::of(secret)?));
    let mut listed = HashMap::new();
    let visit = |event| match event {
        Event::Init => listed.clear(),
        Event::InitApply(secret) => listed.extend(entry(&secret)),
        Event::InitDone => *lock(&known) = std::mem::take(&mut listed),
        Event::Apply(secret) => lock(&known).extend(entry(&secret)),
        Event::Delete(secret) => drop(lock(&known).remove(&secret.name_any())),
    };
    watching::follow(secrets, ListParams::default().labels(LABEL), visit).await
}
