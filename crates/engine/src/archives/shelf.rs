//! One namespace's part of a store: a folder for each archive, with its files and its receipt.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use drover_model::{
    Problem, Reason,
    archive::{self, Location, Receipt, Store},
    names,
    problem::sentence,
};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, ObjectStoreExt, local::LocalFileSystem, path::Path};

use crate::{Engine, Result, access::random_key, error};

const RECEIPT: &str = "receipt.json";
const RECEIPT_BYTES: u64 = 1 << 20;
/// For a request that carries no archive.
const PATIENCE: Duration = Duration::from_secs(20);
const READS_AT_ONCE: usize = 16;

pub(super) struct Shelf {
    pub objects: Arc<dyn ObjectStore>,
    pub namespace: String,
    /// Set if the store is one.
    pub folder: Option<PathBuf>,
    root: Path,
    url: String,
    secrets: Vec<String>,
}

impl Engine {
    pub(super) async fn shelf(&self, namespace: &str, store: &Store) -> Result<Shelf> {
        let (objects, root, folder, secrets): (Arc<dyn ObjectStore>, _, _, _) = match store.location()? {
            Location::Folder(path) => (
                Arc::new(LocalFileSystem::new().with_fsync(true)),
                path.clone(),
                Some(path.into()),
                Vec::new(),
            ),
            Location::S3 { bucket, prefix } => {
                let settings = self.s3_settings(namespace, store.secret.as_deref()).await?;
                (Arc::new(settings.client(&bucket)?), prefix, None, settings.secrets())
            }
        };
        let root = Path::parse(root).map_err(|error| {
            error::failed(Reason::Invalid, "use the store", &error.to_string(), "Choose a plainer path.")
        })?;
        Ok(Shelf { objects, namespace: namespace.into(), folder, root, url: store.url.clone(), secrets })
    }
}

impl Shelf {
    pub fn file(&self, id: &str, name: &str) -> Path {
        self.archive(id).join(name)
    }

    fn archive(&self, id: &str) -> Path {
        self.root.clone().join(self.namespace.as_str()).join(id)
    }

    /// `what` completes "Could not ...", up to the store's name.
    pub fn problem(&self, what: &str, error: &(dyn std::error::Error + 'static)) -> Problem {
        let mut cause = error::root_cause(error);
        // A server's answer may quote the request.
        if let Some((status, body)) = cause.split_once('<') {
            let part =
                |tag| body.split_once(&format!("<{tag}>")).and_then(|(_, rest)| rest.split('<').next());
            cause = format!(
                "{status} {} {}",
                part("Code").unwrap_or_default(),
                part("Message").unwrap_or_default()
            );
        }
        let mut cause = self.secrets.iter().fold(cause, |cause, secret| cause.replace(secret, "[hidden]"));
        cause.truncate(cause.floor_char_boundary(300));
        let remedy = match self.folder {
            Some(_) => {
                "Check that folder. The engine writes and restores from its own disk; list, verify and delete use yours."
            }
            None => "Check the endpoint, the bucket and the keys.",
        };
        Problem::new(Reason::Store, format!("Could not {what} {}: {}", self.url, sentence(&cause)), remedy)
    }

    /// Absent if there is no such object.
    pub async fn ask<T>(
        &self,
        what: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        match tokio::time::timeout(PATIENCE, request).await {
            Ok(Err(object_store::Error::NotFound { .. })) => Ok(None),
            Ok(answer) => answer.map(Some).map_err(|error| self.problem(what, &error)),
            Err(_) => Err(self.problem(what, &io::Error::other("it does not answer"))),
        }
    }

    pub async fn insist<T>(
        &self,
        what: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        self.ask(what, request)
            .await?
            .ok_or_else(|| self.problem(what, &io::Error::other("there is no such bucket or folder")))
    }

    /// Makes the folder, but not its parent, whose absence may be a disk that is not mounted.
    pub async fn try_writing(&self) -> Result<()> {
        for folder in self.folder.iter().flat_map(|folder| [folder.clone(), folder.join(&self.namespace)]) {
            // An archive has every secret that its volume has.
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

    pub async fn namespaces(&self) -> Result<Vec<String>> {
        self.folders_in(&self.root).await
    }

    /// Each id that has a receipt, with that or with what is wrong with it.
    pub async fn receipts(&self) -> Result<Vec<(String, Result<Receipt>)>> {
        let ids = self.folders_in(&self.root.clone().join(self.namespace.as_str())).await?;
        let read = |id: String| async move { Ok(self.receipt(&id).await?.map(|receipt| (id, receipt))) };
        let found: Result<Vec<_>> = stream::iter(ids).map(read).buffered(READS_AT_ONCE).try_collect().await;
        Ok(found?.into_iter().flatten().collect())
    }

    pub async fn receipt(&self, id: &str) -> Result<Option<Result<Receipt>>> {
        let path = self.file(id, RECEIPT);
        let read = async {
            let found = self.objects.get(&path).await?;
            if found.meta.size > RECEIPT_BYTES { Ok("over 1 MiB".into()) } else { found.bytes().await }
        };
        let text = if archive::is_id(id) { self.ask("read from", read).await? } else { None };
        Ok(text.map(|text| Receipt::parse(&text, &self.namespace, id)))
    }

    pub async fn existing(&self, id: &str) -> Result<Receipt> {
        self.namespaces().await?;
        self.receipt(id).await?.unwrap_or_else(|| {
            let message = format!("{} has no archive {id:?} of the namespace {}.", self.url, self.namespace);
            Err(Problem::new(Reason::NotFound, message, "List them with `drover archive list --store URL`."))
        })
    }

    /// A quick look for a file that is missing or cut short.
    pub async fn check_sizes(&self, receipt: &Receipt) -> Result<()> {
        for volume in &receipt.volumes {
            let (file, wanted) = (&volume.file, volume.bytes);
            match self
                .ask("read from", self.objects.head(&self.file(&receipt.id, file)))
                .await?
                .map(|it| it.size)
            {
                None => return Err(receipt.damaged(&format!("its file {file} is missing"))),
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

    pub async fn write_receipt(&self, receipt: &Receipt) -> Result<()> {
        let text = format!("{:#}\n", serde_json::json!(receipt));
        self.insist("write the receipt to", self.objects.put(&self.file(&receipt.id, RECEIPT), text.into()))
            .await?;
        // What an engine that was killed had begun only takes up room.
        let _ = self
            .sweep(&receipt.id, |name| name != RECEIPT && receipt.volumes.iter().all(|it| it.file != name))
            .await;
        Ok(())
    }

    /// The receipt goes first, so that half an archive is never listed.
    pub async fn remove(&self, id: &str) -> Result<()> {
        if !archive::is_id(id) {
            return Ok(());
        }
        self.namespaces().await?;
        self.ask("delete from", self.objects.delete(&self.file(id, RECEIPT))).await?;
        self.sweep(id, |_| true).await?;
        self.folder.iter().for_each(|folder| drop(fs::remove_dir(folder.join(&self.namespace).join(id))));
        Ok(())
    }

    /// Only files with the names that Drover gives.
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
        let files = fs::read_dir(folder.join(&self.namespace).join(id)).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_name().to_str().is_some_and(is_unwanted)) {
            let failure = tokio::fs::remove_file(file.path())
                .await
                .err()
                .filter(|it| it.kind() != io::ErrorKind::NotFound);
            failure.map_or(Ok(()), |error| Err(self.problem("delete from", &error)))?;
        }
        Ok(())
    }
}
