//! A client for one namespace's part of a store, which has a folder for each archive with its files and its
//! receipt.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use drover_model::{
    Migration, Problem, Reason,
    archive::{self, Location, Receipt, Store},
    names,
};
use futures::{
    StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use object_store::{ObjectStore, ObjectStoreExt, aws::AmazonS3, local::LocalFileSystem, path::Path};

use super::{
    place,
    s3::{self, Settings},
};
use crate::{Engine, Result, access::random_key, error};

const RECEIPT: &str = "receipt.json";
const RECEIPT_BYTES: u64 = 1 << 20;
/// The timeout for a request that transfers no archive data.
const PATIENCE: Duration = Duration::from_secs(20);
const READS_AT_ONCE: usize = 16;

pub(super) struct StoreClient {
    pub objects: Arc<dyn ObjectStore>,
    pub store: Store,
    pub namespace: String,
    /// The store's path, if it is a local folder.
    pub folder: Option<PathBuf>,
    /// The S3 client and its settings, if the store is a bucket.
    pub s3: Option<(Arc<AmazonS3>, Settings)>,
    /// The namespace's records that have stored an archive in this store.
    pub records: Vec<Migration>,
    root: Path,
}

pub(super) async fn open_store(engine: &Engine, namespace: &str, store: &Store) -> Result<StoreClient> {
    let (objects, root, folder, s3): (Arc<dyn ObjectStore>, _, _, _) = match place::locate(store)? {
        Location::Folder(path) => {
            (Arc::new(LocalFileSystem::new().with_fsync(true)), path.clone(), Some(path.into()), None)
        }
        Location::S3 { bucket, prefix } => {
            let settings = s3::s3_settings(engine, namespace, store.secret.as_deref()).await?;
            let client = Arc::new(settings.client(&bucket)?);
            (client.clone(), prefix, None, Some((client, settings)))
        }
    };
    let root = Path::parse(root).map_err(|error| {
        error::failed(Reason::Invalid, "use the store", &error.to_string(), "Choose a plainer path.")
    })?;
    let records = records_stored_in(engine, namespace, store);
    Ok(StoreClient { objects, store: store.clone(), namespace: namespace.into(), folder, s3, records, root })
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
    pub(super) fn file(&self, id: &str, name: &str) -> Path {
        self.archive(id).join(name)
    }

    fn archive(&self, id: &str) -> Path {
        self.root.clone().join(self.namespace.as_str()).join(id)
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
        self.ask(what, request)
            .await?
            .ok_or_else(|| self.problem(what, &io::Error::other("there is no such bucket or folder")))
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
        let probe = self.archive(&format!(".probe-{}", &random_key()[..12]));
        self.insist("write to", self.objects.put(&probe, "Drover tried this store.\n".into())).await?;
        // A store that forbids deleting can still take archives.
        let _ = self.ask("delete from", self.objects.delete(&probe)).await;
        Ok(())
    }

    async fn folders_in(&self, path: &Path) -> Result<Vec<String>> {
        if let Some(Err(error)) = self.folder.as_ref().map(fs::read_dir) {
            return Err(self.problem("read", &error));
        }
        let listed = self.insist("list", self.objects.list_with_delimiter(Some(path))).await?;
        let folders = listed.common_prefixes.iter().filter_map(|folder| folder.filename());
        Ok(folders.filter(|name| names::is_valid(name)).map(Into::into).collect())
    }

    pub(super) async fn namespaces(&self) -> Result<Vec<String>> {
        self.folders_in(&self.root).await
    }

    /// Lists the ids of the namespace's archives, including those that have no receipt.
    pub(super) async fn ids(&self) -> Result<Vec<String>> {
        self.folders_in(&self.root.clone().join(self.namespace.as_str())).await
    }

    /// Lists each id that has a receipt, with the receipt or with the reason why it is unusable.
    pub(super) async fn receipts(&self) -> Result<Vec<(String, Result<Receipt>)>> {
        self.read_receipts(self.ids().await?).try_collect().await
    }

    pub(super) fn read_receipts(&self, ids: Vec<String>) -> BoxStream<'_, Result<(String, Result<Receipt>)>> {
        let read =
            move |id: String| async move { self.receipt(&id).await.map(|found| found.map(|it| (id, it))) };
        stream::iter(ids).map(read).buffered(READS_AT_ONCE).filter_map(|it| ready(it.transpose())).boxed()
    }

    pub(super) async fn receipt(&self, id: &str) -> Result<Option<Result<Receipt>>> {
        let path = self.file(id, RECEIPT);
        let read = async {
            let found = self.objects.get(&path).await?;
            if found.meta.size > RECEIPT_BYTES { Ok("over 1 MiB".into()) } else { found.bytes().await }
        };
        let text = if archive::is_id(id) { self.ask("read from", read).await? } else { None };
        Ok(text.map(|text| Receipt::parse(&text, &self.namespace, id)))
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
        let message = format!("{} has no archive {id:?} of the namespace {namespace}.", store.url);
        let remedy = format!("List them with `drover archive list -n {namespace} {}`.", store.flags());
        Err(Problem::new(Reason::NotFound, message, remedy))
    }

    /// Checks that no file of the archive is missing or has the wrong size, without reading any.
    pub(super) async fn check_sizes(&self, receipt: &Receipt) -> Result<()> {
        for volume in &receipt.volumes {
            let (file, wanted) = (&volume.file, volume.bytes);
            match self
                .ask("read from", self.objects.head(&self.file(&receipt.id, file)))
                .await?
                .map(|it| it.size)
            {
                None => return Err(self.lack(receipt, file).await),
                Some(size) if size == wanted => {}
                Some(size) => {
                    let fault = if size < wanted { "is truncated" } else { "is too long" };
                    return Err(receipt.damaged(&format!(
                        "{file} {fault}, with {size} bytes where its receipt says {wanted}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Explains a missing file: either the archive is damaged, or its store is out of reach.
    pub(super) async fn lack(&self, receipt: &Receipt, file: &str) -> Problem {
        let doubt = self.has_trace_of(receipt).await.err();
        doubt.unwrap_or_else(|| receipt.damaged(&format!("its file {file} is missing")))
    }

    pub(super) async fn write_receipt(&self, receipt: &Receipt) -> Result<()> {
        let text = format!("{:#}\n", serde_json::json!(receipt));
        self.insist("write the receipt to", self.objects.put(&self.file(&receipt.id, RECEIPT), text.into()))
            .await?;
        // Remove partial files that a killed engine left. They only take up room, so a failure is ignored.
        let _ = self
            .sweep(&receipt.id, |name| name != RECEIPT && receipt.volumes.iter().all(|it| it.file != name))
            .await;
        Ok(())
    }

    /// Deletes an archive. The receipt goes first, so that half an archive is never listed.
    pub(super) async fn remove(&self, id: &str) -> Result<()> {
        if !archive::is_id(id) {
            return Ok(());
        }
        self.namespaces().await?;
        self.ask("delete from", self.objects.delete(&self.file(id, RECEIPT))).await?;
        self.sweep(id, |_| true).await?;
        self.folder.iter().for_each(|folder| drop(fs::remove_dir(folder.join(&self.namespace).join(id))));
        Ok(())
    }

    /// Deletes an archive's unwanted files. It touches only names that Drover itself gives.
    async fn sweep(&self, id: &str, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
        let is_unwanted = |name: &str| name.contains(".tar.zst") && is_unwanted(name);
        let Some(folder) = &self.folder else {
            let listed =
                self.insist("list", self.objects.list_with_delimiter(Some(&self.archive(id)))).await?;
            for object in listed.objects.iter().filter(|it| it.location.filename().is_some_and(is_unwanted)) {
                self.ask("delete from", self.objects.delete(&object.location)).await?;
            }
            return Ok(());
        };
        // The library's listing hides an upload that was never finished.
        let files = match fs::read_dir(folder.join(&self.namespace).join(id)).and_then(Iterator::collect) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => listed.map_err(|error| self.problem("list", &error))?,
        };
        for file in files.iter().filter(|file| file.file_name().to_str().is_some_and(is_unwanted)) {
            let failure = tokio::fs::remove_file(file.path())
                .await
                .err()
                .filter(|it| it.kind() != io::ErrorKind::NotFound);
            failure.map_or(Ok(()), |error| Err(self.problem("delete from", &error)))?;
        }
        Ok(())
    }
}
