//! A repository's files in its store. Nothing is committed or removed unless this process's lock is still there.

use std::{
    io::Read,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use drover_model::{Problem, Reason};
use drover_mover::capture::messages::piece_id;
use futures::TryStreamExt;
use object_store::{GetResultPayload, ObjectStoreExt, PutPayload, path::Path};
use rustic_core::{BytesList, ErrorKind, FileType, Id, ReadBackend, RusticError, RusticResult, WriteBackend};
use tokio::runtime::Handle;

use crate::{
    Result,
    access::lock,
    archives::{outage::ride_out, store_client::StoreClient},
};

pub(super) const LOCKS: &str = "locks";
/// It has an empty file for each pack that was found damaged. restic pays it no heed.
pub(super) const SUSPECTS: &str = "drover-damaged";
const CONFIG: &str = FileType::Config.dirname();
pub(super) const PACKS: &str = FileType::Pack.dirname();

pub(super) struct Files {
    pub client: StoreClient,
    runtime: Handle,
    /// The lock that this process has in the repository.
    pub own_lock: tokio::sync::Mutex<Option<Id>>,
    /// Requests wait out an outage of the store. That is so once the lock has been taken.
    pub is_patient: AtomicBool,
    /// Why no further request may be made.
    end: Mutex<Option<Problem>>,
    /// What lies behind the last error that rustic was given.
    last_failure: Mutex<Option<Problem>>,
}

pub(super) fn id_of(bytes: &[u8]) -> Id {
    Id::new(piece_id(bytes))
}

impl Files {
    pub(super) fn new(client: StoreClient) -> Self {
        let (own_lock, is_patient, end, last_failure) = Default::default();
        Self { client, runtime: Handle::current(), own_lock, is_patient, end, last_failure }
    }

    /// The address that restic takes for this repository, as far as its path goes.
    pub(super) fn address(&self) -> String {
        format!("{}/{}", self.client.url, self.client.namespace)
    }

    pub(super) fn path(&self, folder: &str, id: &Id) -> Path {
        let (inside, name) = (self.client.own_folder().join(folder), id.to_hex());
        match folder {
            CONFIG => inside,
            PACKS => inside.join(&name[..2]).join(name.as_str()),
            _ => inside.join(name.as_str()),
        }
    }

    /// Only a thread that may block can call this.
    pub(super) fn wait<T>(&self, request: impl Future<Output = T>) -> T {
        self.runtime.block_on(request)
    }

    /// Makes every later request fail with this problem.
    pub(super) fn end(&self, problem: Problem) {
        lock(&self.end).get_or_insert(problem);
    }

    pub(super) fn check_running(&self) -> Result<()> {
        lock(&self.end).clone().map_or(Ok(()), Err)
    }

    /// Returns `None` if there is no such file.
    async fn request<T, F>(&self, what: &str, attempt: impl Fn() -> F) -> Result<Option<T>>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        if !self.is_patient.load(Relaxed) {
            return self.client.ask(what, attempt()).await;
        }
        ride_out(|| async {
            self.check_running()?;
            match attempt().await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                answer => answer.map(Some).map_err(|error| self.client.problem(what, &error)),
            }
        })
        .await
    }

    /// Returns each file's id and size.
    pub(super) async fn list(&self, folder: &str) -> Result<Vec<(Id, u64)>> {
        let prefix = self.client.own_folder().join(folder);
        if folder == CONFIG {
            let found = self.request("read from", || self.client.objects.head(&prefix)).await?;
            return Ok(Vec::from_iter(found.map(|config| (Id::default(), config.size))));
        }
        let named = |file: object_store::ObjectMeta| {
            let id = file.location.filename().and_then(|name| name.parse::<Id>().ok());
            std::future::ready(Ok(id.map(|id| (id, file.size))))
        };
        let listing = || self.client.objects.list(Some(&prefix)).try_filter_map(named).try_collect();
        Ok(self.request("list", listing).await?.unwrap_or_default())
    }

    pub(super) async fn read(&self, folder: &str, id: &Id) -> Result<Option<Bytes>> {
        let path = self.path(folder, id);
        self.request("read from", || async { self.client.objects.get(&path).await?.bytes().await }).await
    }

    pub(super) async fn read_part(&self, pack: &Id, range: Range<u64>) -> Result<Option<Bytes>> {
        let path = self.path(PACKS, pack);
        self.request("read from", || self.client.objects.get_range(&path, range.clone())).await
    }

    /// Reads a pack from the store's disk, and not from the page cache. It blocks.
    pub(super) fn read_back(&self, pack: &Id) -> Result<Option<Bytes>> {
        let path = self.path(PACKS, pack);
        let read = || async {
            let found = self.client.objects.get(&path).await?;
            let GetResultPayload::File(file, _) = &found.payload else { return found.bytes().await };
            let (mut file, mut bytes) = (file, Vec::new());
            let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
            let read = file.read_to_end(&mut bytes).map(|_| bytes.into());
            read.map_err(|error| object_store::Error::Generic { store: "folder", source: error.into() })
        };
        self.wait(self.request("read from", read))
    }

    /// Returns once the store has the file on disk.
    pub(super) async fn write(&self, folder: &str, id: &Id, content: PutPayload) -> Result<()> {
        if [FileType::Index, FileType::Snapshot].iter().any(|kind| kind.dirname() == folder) {
            self.check_lock().await?;
        }
        let path = self.path(folder, id);
        let written = self.request("write to", || self.client.objects.put(&path, content.clone())).await?;
        written.map(drop).ok_or_else(|| self.client.absent("write to"))
    }

    pub(super) async fn remove(&self, folder: &str, id: &Id) -> Result<()> {
        if ![LOCKS, FileType::Key.dirname()].contains(&folder) {
            self.check_lock().await?;
        }
        let path = self.path(folder, id);
        self.request("delete from", || self.client.objects.delete(&path)).await.map(drop)
    }

    async fn check_lock(&self) -> Result<()> {
        self.require(self.own_lock.lock().await.as_ref()).await
    }

    /// Fails, and ends all further work, unless this lock is in the store.
    pub(super) async fn require(&self, own_lock: Option<&Id>) -> Result<()> {
        if let Some(path) = own_lock.map(|id| self.path(LOCKS, id))
            && self.request("read from", || self.client.objects.head(&path)).await?.is_some()
        {
            return Ok(());
        }
        let message = format!("Drover has lost its lock on {}, so it has stopped.", self.address());
        self.end(Problem::new(
            Reason::Store,
            message,
            "Try again. Use `restic unlock --remove-all` only while nothing runs.",
        ));
        self.check_running()
    }

    /// Tells what went wrong in rustic. `what` completes "Could not ...", up to the repository's address.
    pub(super) fn explain(&self, what: &str, error: &RusticError) -> Problem {
        lock(&self.last_failure).take().unwrap_or_else(|| {
            let (what, remedy) = (
                format!("{what} {}", self.address()),
                "Run `restic check` on it, which says how to repair it.",
            );
            crate::error::failed(Reason::Store, &what, &error.display_log(), remedy)
        })
    }

    fn for_rustic<T>(&self, request: impl Future<Output = Result<Option<T>>>) -> RusticResult<T> {
        let found = self.wait(request).map_err(|problem| {
            RusticError::new(ErrorKind::Backend, lock(&self.last_failure).insert(problem).message.as_str())
        })?;
        found.ok_or_else(|| RusticError::new(ErrorKind::Backend, "A file of the repository is missing."))
    }
}

impl ReadBackend for Files {
    fn location(&self) -> String {
        self.address()
    }

    fn list_with_size(&self, kind: FileType) -> RusticResult<Vec<(Id, u32)>> {
        let listed = self.for_rustic(async { self.list(kind.dirname()).await.map(Some) })?;
        Ok(listed.into_iter().map(|(id, size)| (id, size as u32)).collect())
    }

    fn read_full(&self, kind: FileType, id: &Id) -> RusticResult<Bytes> {
        self.for_rustic(self.read(kind.dirname(), id))
    }

    fn read_partial(&self, _: FileType, pack: &Id, _: bool, offset: u32, length: u32) -> RusticResult<Bytes> {
        self.for_rustic(self.read_part(pack, offset.into()..u64::from(offset) + u64::from(length)))
    }

    fn warmup_path(&self, kind: FileType, id: &Id) -> String {
        self.path(kind.dirname(), id).into()
    }
}

impl WriteBackend for Files {
    fn write_bytes(&self, kind: FileType, id: &Id, _: bool, content: BytesList) -> RusticResult<()> {
        self.for_rustic(async {
            self.write(kind.dirname(), id, content.into_vec().into_iter().collect()).await.map(Some)
        })
    }

    fn remove(&self, kind: FileType, id: &Id, _: bool) -> RusticResult<()> {
        self.for_rustic(async { Files::remove(self, kind.dirname(), id).await.map(Some) })
    }
}
