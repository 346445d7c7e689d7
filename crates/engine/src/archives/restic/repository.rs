//! Opening a namespace's repository, and making it on first use.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use drover_model::{Problem, Reason};
use rustic_core::{
    ConfigOptions, Credentials, FileType, Id, KeyOptions, OpenStatus, RepositoryBackends, RepositoryOptions,
    repofile::MasterKey,
};

use super::{
    cipher::Cipher,
    files::{Files, id_of},
};
use crate::{
    Result,
    archives::{blocking::blocking, store_client::StoreClient},
};

/// The format with compression, which restic has had since 0.14.
const VERSION: u32 = 2;

/// The keys of the repositories that have been opened, by a hash of the password and the config file. Deriving one
/// takes 128 MiB and half a second, so it is also done for only one at a time.
static KEYS: LazyLock<tokio::sync::Mutex<BTreeMap<Id, MasterKey>>> = LazyLock::new(Default::default);

/// It serves one piece of work, under at most one lock.
pub(in crate::archives) struct Repository {
    pub(super) files: Arc<Files>,
    pub(super) rustic: rustic_core::Repository<OpenStatus>,
    pub(super) cipher: Cipher,
}

impl Repository {
    /// Returns `None` if the namespace has no repository in this store.
    pub(in crate::archives) async fn open(client: &StoreClient) -> Result<Option<Arc<Self>>> {
        let files = Arc::new(Files::new(client.clone()));
        let Some(config) = files.read(FileType::Config.dirname(), &Id::default()).await? else {
            return Ok(None);
        };
        let password = client.password.clone().unwrap_or_default();
        let (mut keys, name) = (KEYS.lock().await, id_of(&[password.as_bytes(), &config].concat()));
        let credentials =
            keys.get(&name).cloned().map_or(Credentials::Password(password), Credentials::Masterkey);
        let repository = Self::through(files, move |closed| closed.open(&credentials)).await?;
        keys.insert(name, repository.rustic.key());
        Ok(Some(repository))
    }

    pub(in crate::archives) async fn open_or_make(client: &StoreClient) -> Result<Arc<Self>> {
        static MAKING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _alone = MAKING.lock().await;
        if let Some(repository) = Self::open(client).await? {
            return Ok(repository);
        }
        let files = Arc::new(Files::new(client.clone()));
        if !files.list(FileType::Pack.dirname()).await?.is_empty() {
            let message =
                format!("The repository {} has data, and has lost its file config.", files.address());
            return Err(Problem::new(Reason::Store, message, "Put that file back, or move the folder away."));
        }
        // A key with no config is what an interrupted start leaves. It would be taken for the new one.
        for (key, _) in files.list(FileType::Key.dirname()).await? {
            Files::remove(&files, FileType::Key.dirname(), &key).await?;
        }
        let credentials = Credentials::Password(client.password.clone().unwrap_or_default());
        let mut keys = KEYS.lock().await;
        let make = move |closed: Closed| {
            closed.init(&credentials, &KeyOptions::default(), &ConfigOptions::default())
        };
        let repository = Self::through(files, make).await?;
        let config =
            repository.files.read(FileType::Config.dirname(), &Id::default()).await?.unwrap_or_default();
        let password = client.password.as_deref().unwrap_or_default();
        keys.insert(id_of(&[password.as_bytes(), &config].concat()), repository.rustic.key());
        Ok(repository)
    }

    async fn through(
        files: Arc<Files>,
        open: impl FnOnce(Closed) -> rustic_core::RusticResult<rustic_core::Repository<OpenStatus>>
        + Send
        + 'static,
    ) -> Result<Arc<Self>> {
        blocking(move || {
            let (options, backends) =
                (RepositoryOptions::default().no_cache(true), RepositoryBackends::new(files.clone(), None));
            let refuse = |cause: &str, remedy| {
                Problem::new(Reason::Store, format!("The repository {} {cause}.", files.address()), remedy)
            };
            let rustic = match rustic_core::Repository::new(&options, &backends).and_then(open) {
                Err(error) if error.is_incorrect_password() => {
                    return Err(refuse(
                        "has another password",
                        "Give the store the password that it was made with.",
                    ));
                }
                opened => opened.map_err(|error| files.explain("open", &error))?,
            };
            if rustic.config().version != VERSION {
                return Err(refuse(
                    "is not of restic's version 2",
                    "Run `restic migrate upgrade_repo_v2` on it.",
                ));
            }
            Ok(Arc::new(Self { cipher: Cipher::new(&rustic.key()), rustic, files }))
        })
        .await
    }

    /// Tells this repository from a later one at the same address.
    pub(in crate::archives) fn id(&self) -> String {
        self.rustic.config().id.to_hex().as_str().into()
    }
}

type Closed = rustic_core::Repository<()>;
