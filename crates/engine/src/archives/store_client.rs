//! A client for one namespace's part of a store.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use drover_model::{
    Key, Migration, Problem, Reason,
    archive::{self, Location, NamedStore, PASSWORD_KEY, Receipt, Store},
    names,
};
use k8s_openapi::api::core::v1::Secret;
use object_store::{ObjectStore, ObjectStoreExt, aws::AmazonS3, local::LocalFileSystem, path::Path};

use super::{
    StoreResource, place,
    s3::{self, Settings},
};
use crate::{Engine, Result, access::random_key, error, index::Indexed};

/// The timeout for a request that transfers no archive data.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct StoreClient {
    pub objects: Arc<dyn ObjectStore>,
    /// As it was asked for, by its name or its URL.
    pub store: Store,
    pub url: String,
    /// It is empty for what concerns the whole store.
    pub namespace: String,
    /// Only a named store has a password, and it then holds restic repositories.
    pub password: Option<String>,
    /// The store's path, if it is a local folder.
    pub folder: Option<PathBuf>,
    /// The S3 client and its settings, if the store is a bucket.
    pub s3: Option<(Arc<AmazonS3>, Settings)>,
    /// The namespace's records that have stored an archive in this store.
    pub records: Vec<Migration>,
    root: Path,
}

pub(super) async fn open_store(engine: &Engine, namespace: &str, store: &Store) -> Result<StoreClient> {
    open_store_for(engine, namespace, store, namespace).await
}

/// Opens the part of the namespace `owner`, for the use of `user` and with that one's Secret. A named store must
/// serve both.
pub(super) async fn open_store_for(
    engine: &Engine,
    user: &str,
    store: &Store,
    owner: &str,
) -> Result<StoreClient> {
    store.check()?;
    let client = match &store.name {
        None => open_place(engine, user, store).await?,
        Some(name) => {
            let named = find_store(engine, name).await?;
            [user, owner]
                .iter()
                .filter(|it| !it.is_empty())
                .try_for_each(|namespace| named.require(namespace))?;
            open_named(engine, &named, read_password(engine, &named).await?).await?
        }
    };
    Ok(client.of_namespace(engine, owner))
}

/// It asks the API server, so that a namespace loses the use of a store at once.
pub(super) async fn find_store(engine: &Engine, name: &str) -> Result<NamedStore> {
    match engine.get::<StoreResource>(&Key::new("", name)).await {
        Err(problem) if problem.reason == Reason::NotFound => {
            let remedy = "List them with `drover stores list`, or write a URL such as file:///FOLDER.";
            Err(Problem::new(Reason::Store, format!("There is no store named {name}."), remedy))
        }
        found => Ok(found?.fact()),
    }
}

pub(super) async fn read_password(
    engine: &Engine,
    NamedStore { meta, spec, .. }: &NamedStore,
) -> Result<String> {
    let secret = match engine.get::<Secret>(&Key::new(names::NAMESPACE, &spec.password_secret)).await {
        Err(problem) if problem.reason == Reason::NotFound => Secret::default(),
        found => found?,
    };
    let password = secret.data.and_then(|data| password_in(&data.get(PASSWORD_KEY)?.0));
    password.ok_or_else(|| {
        let message =
            format!("The store {} has no password in the Secret {}.", meta.name, spec.password_secret);
        Problem::new(
            Reason::Store,
            message,
            format!("Put it under the key {PASSWORD_KEY}, in {}.", names::NAMESPACE),
        )
    })
}

/// Reads a password file as restic does: by its byte order mark, and without the space around it.
pub(super) fn password_in(file: &[u8]) -> Option<String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(file);
    Some(text.trim().to_owned()).filter(|password| !has_errors && !password.is_empty())
}

pub(super) async fn open_named(engine: &Engine, named: &NamedStore, password: String) -> Result<StoreClient> {
    let client = open_place(engine, names::NAMESPACE, &named.place()).await?;
    Ok(StoreClient { store: Store::named(&named.meta.name), password: Some(password), ..client })
}

async fn open_place(engine: &Engine, namespace_of_secret: &str, store: &Store) -> Result<StoreClient> {
    let (objects, root, folder, s3): (Arc<dyn ObjectStore>, _, _, _) = match place::locate(store)? {
        Location::Folder(path) => {
            (Arc::new(LocalFileSystem::new().with_fsync(true)), path.clone(), Some(path.into()), None)
        }
        Location::S3 { bucket, prefix } => {
            let settings = s3::s3_settings(engine, namespace_of_secret, store.secret.as_deref()).await?;
            let client = Arc::new(settings.client(&bucket)?);
            (client.clone(), prefix, None, Some((client, settings)))
        }
    };
    let root = Path::parse(root).map_err(|error| {
        error::failed(Reason::Invalid, "use the store", &error.to_string(), "Choose a plainer path.")
    })?;
    let (url, namespace, records) = (store.url.clone(), String::new(), Vec::new());
    Ok(StoreClient {
        objects,
        store: store.clone(),
        url,
        namespace,
        password: None,
        folder,
        s3,
        records,
        root,
    })
}

pub(super) fn records_stored_in(engine: &Engine, namespace: &str, store: &Store) -> Vec<Migration> {
    let has_stored = |record: &&Migration| archive::receipt_of(record).is_some();
    let mut records =
        engine.read(|cluster| Vec::from_iter(cluster.records_in(namespace).filter(has_stored).cloned()));
    records.retain(|record| is_in(record, store));
    records
}

pub(super) fn is_in(record: &Migration, store: &Store) -> bool {
    record.spec.archive_to.as_ref().is_some_and(|own| place::is_same(own, store))
}

impl StoreClient {
    pub(super) fn of_namespace(self, engine: &Engine, namespace: &str) -> Self {
        Self {
            records: records_stored_in(engine, namespace, &self.store),
            namespace: namespace.into(),
            ..self
        }
    }

    pub(super) fn own_folder(&self) -> Path {
        if self.namespace.is_empty() {
            self.root.clone()
        } else {
            self.root.clone().join(self.namespace.as_str())
        }
    }

    /// Awaits a request with a timeout. Returns `None` if there is no such object.
    pub(super) async fn ask<T>(
        &self,
        what: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        match tokio::time::timeout(PATIENCE, request).await {
            Ok(Err(object_store::Error::NotFound { .. })) => Ok(None),
            Ok(answer) => answer.map(Some).map_err(|error| self.problem(what, &error)),
            Err(_) => Err(self.silence(what)),
        }
    }

    pub(super) async fn insist<T>(
        &self,
        what: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        self.ask(what, request).await?.ok_or_else(|| self.absent(what))
    }

    pub(super) fn absent(&self, what: &str) -> Problem {
        self.problem(what, &io::Error::other("there is no such bucket or folder"))
    }

    /// Tests that the store can be written to. It creates the store's folder but not the parent, whose
    /// absence may mean an unmounted disk.
    pub(super) async fn try_writing(&self) -> Result<()> {
        for folder in self.folder.iter().flat_map(|folder| [folder.clone(), folder.join(&self.namespace)]) {
            // The folder is private, because an archive contains every secret that its volume does.
            let made = DirBuilder::new().mode(0o700).create(&folder);
            let synced = made.and_then(|()| fs::File::open(folder.join(".."))?.sync_all());
            if let Some(error) = synced.err().filter(|error| error.kind() != io::ErrorKind::AlreadyExists) {
                return Err(self.problem("make the folder", &error));
            }
        }
        let probe = self.own_folder().join(format!(".probe-{}", &random_key()[..12]));
        self.insist("write to", self.objects.put(&probe, "Drover tried this store.\n".into())).await?;
        // A store that forbids deleting can still take archives.
        let _ = self.ask("delete from", self.objects.delete(&probe)).await;
        Ok(())
    }

    /// A folder that is missing would otherwise pass for an empty store.
    pub(super) fn check_folder(&self) -> Result<()> {
        self.folder.iter().try_for_each(|folder| {
            fs::read_dir(folder).map(drop).map_err(|error| self.problem("read", &error))
        })
    }

    pub(super) async fn folders_in(&self, path: &Path) -> Result<Vec<String>> {
        self.check_folder()?;
        let listed = self.insist("list", self.objects.list_with_delimiter(Some(path))).await?;
        let folders = listed.common_prefixes.iter().filter_map(|folder| folder.filename());
        Ok(folders.filter(|name| names::is_valid(name)).map(Into::into).collect())
    }

    pub(super) async fn namespaces(&self) -> Result<Vec<String>> {
        self.folders_in(&self.root).await
    }

    /// Reads a receipt that should exist. Fails with [`Reason::Store`] if the archive may only be out of
    /// reach.
    pub(super) async fn existing(&self, id: &str) -> Result<Receipt> {
        self.namespaces().await?;
        if let Some(receipt) = self.receipt(id).await? {
            return receipt;
        }
        if let Some(recorded) = self.recorded(id)
            && self.has_trace_of(recorded).await?
        {
            return Err(recorded.damaged("its receipt is missing"));
        }
        let (store, namespace) = (&self.store, &self.namespace);
        let message = format!("{} has no archive {id:?} of the namespace {namespace}.", store.label());
        let remedy = format!("List them with `drover archive list -n {namespace} {}`.", store.flags());
        Err(Problem::new(Reason::NotFound, message, remedy))
    }
}
