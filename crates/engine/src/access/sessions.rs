//! Sign-ins. Each is a Secret, so it outlives a restart and holds on every replica.
//! The Secret is named after a hash of the key, so reading it does not sign anyone in.
//! A member's Secret also holds their token, encrypted under that key, so that it can be reviewed again.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use drover_model::{
    Key, Problem, Reason, Timestamp, names, units,
    view::session::{SessionView, SignInMethod},
};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, ResourceExt, api::ListParams, runtime::watcher::Event};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinSet;

use super::{User, hexadecimal, lock, random_key, record_activity, seal};
use crate::{Engine, Result, error, index::watching};

const LABEL: &str = "drover.internal/session";
const FIELD: &str = "session";
const PREFIX: &str = "session-";
const ID_LENGTH: usize = 12;

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    user: User,
    expires: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sealed_token: Option<ByteString>,
    /// The OIDC provider that vouched for the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    issuer: Option<String>,
}

/// What a sign-in rests on.
#[derive(Debug, PartialEq)]
pub enum Proof {
    /// The owner's one-time link.
    Link,
    /// A member's token. The sign-in lasts only as long as the cluster accepts the token.
    Token(String),
    /// An OIDC provider's word, given at the sign-in. It holds only on a panel that uses this issuer.
    Provider { issuer: String, user: User },
}

/// The sessions that an admin means.
#[derive(Clone, Debug)]
pub enum Which {
    Id(String),
    User(String),
    All,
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
        let (sealed_token, issuer) = match proof {
            Proof::Link => (None, None),
            Proof::Token(token) => (Some(ByteString(seal::seal(&key, &token))), None),
            Proof::Provider { issuer, .. } => (None, Some(issuer)),
        };
        let expires = units::after(Timestamp::now(), Self::LIFETIME.as_secs_f64());
        let session = Session { user, expires, sealed_token, issuer };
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
            if let Err(problem) = delete(&self.engine, &name).await {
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
        let deleted = delete(&self.engine, &name_of(key)).await;
        lock(&self.known).remove(&name_of(key));
        // A failed deletion does not matter if there was no Secret to keep the sign-in alive.
        if deleted.is_err() && self.proof(key).await == Ok(None) { Ok(()) } else { deleted }
    }

    /// The id under which the session with this key is listed.
    pub fn id_of(key: &str) -> String {
        id_in(&name_of(key))
    }
}

/// Lists the sessions that have not expired, newest first.
pub async fn list_sessions(engine: &Engine) -> Result<Vec<SessionView>> {
    Ok(stored(engine).await?.into_iter().map(|(_, view)| view).collect())
}

/// Ends sessions on every replica, and returns them.
pub async fn end_sessions(engine: &Engine, which: &Which, by: &str) -> Result<Vec<SessionView>> {
    let mut chosen = stored(engine).await?;
    chosen.retain(|(_, view)| match which {
        Which::Id(id) => view.id.eq_ignore_ascii_case(id.trim()),
        Which::User(user) => view.user == user.trim(),
        Which::All => true,
    });
    let none =
        |message| Err(Problem::new(Reason::NotFound, message, "List them with `drover sessions list`."));
    let what = match (which, chosen.first()) {
        (Which::Id(id), None) => return none(format!("There is no session {id:?}.")),
        (Which::User(user), None) => return none(format!("{user:?} has no session.")),
        (Which::All, None) => return Ok(Vec::new()),
        (Which::Id(_), Some((_, view))) => format!("Ended a session of {}.", view.user),
        (Which::User(_), Some((_, view))) => format!("Ended every session of {}.", view.user),
        (Which::All, Some(_)) => "Ended every session.".into(),
    };
    for (name, _) in &chosen {
        delete(engine, name).await?;
    }
    record_activity(engine, by, "", what).await;
    Ok(chosen.into_iter().map(|(_, view)| view).collect())
}

/// Each open session, after its Secret's name.
async fn stored(engine: &Engine) -> Result<Vec<(String, SessionView)>> {
    let listed =
        error::call("list the sign-ins", secrets(engine).list(&ListParams::default().labels(LABEL))).await?;
    let open = |secret: &Secret| {
        let (name, session) = (secret.name_any(), Session::of(secret).filter(|it| !it.has_expired())?);
        let view = session.view(id_in(&name), secret.creation_timestamp()?.0);
        Some((name, view))
    };
    let mut sessions = Vec::from_iter(listed.iter().filter_map(open));
    sessions.sort_by_key(|(_, view)| std::cmp::Reverse(view.expires_at));
    Ok(sessions)
}

async fn delete(engine: &Engine, name: &str) -> Result<()> {
    let deleted = error::call("end a sign-in", secrets(engine).delete(name, &Default::default())).await;
    error::unless(Reason::NotFound, deleted)
}

impl Session {
    fn of(secret: &Secret) -> Option<Self> {
        serde_json::from_slice(&secret.data.as_ref()?.get(FIELD)?.0).ok()
    }

    /// Returns `None` for a member's session that has neither a token nor an issuer, because nothing vouches
    /// for it.
    fn proof(self, key: &str) -> Option<Proof> {
        match (self.user, self.issuer) {
            (User::Owner, _) => Some(Proof::Link),
            (user, Some(issuer)) => Some(Proof::Provider { issuer, user }),
            (_, None) => seal::unseal(key, self.sealed_token?.0).map(Proof::Token),
        }
    }

    fn view(self, id: String, started_at: Timestamp) -> SessionView {
        let user = self.user.name().to_owned();
        let (method, groups) = match self.user {
            User::Owner => (SignInMethod::Link, Vec::new()),
            User::Member { groups, .. } if self.issuer.is_some() => (SignInMethod::Oidc, groups),
            User::Member { groups, .. } => (SignInMethod::Token, groups),
        };
        SessionView { id, user, groups, method, started_at, expires_at: self.expires, current: false }
    }

    fn has_expired(&self) -> bool {
        self.expires < Timestamp::now()
    }
}

fn secrets(engine: &Engine) -> Api<Secret> {
    Api::namespaced(engine.client(), names::NAMESPACE)
}

fn name_of(key: &str) -> String {
    format!("{PREFIX}{}", hexadecimal(digest(&SHA256, key.as_bytes()).as_ref()))
}

fn id_in(name: &str) -> String {
    name.trim_start_matches(PREFIX).chars().take(ID_LENGTH).collect()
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
