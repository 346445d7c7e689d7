//! A store that was given by its URL. It has a folder for each archive, with its tars and its receipt.

use std::{fs, io};

use drover_model::{
    Problem,
    archive::{self, Receipt},
};
use futures::{
    StreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use object_store::{ObjectStoreExt, path::Path};

use super::store_client::StoreClient;
use crate::Result;

const RECEIPT: &str = "receipt.json";
const RECEIPT_BYTES: u64 = 1 << 20;
const READS_AT_ONCE: usize = 16;

impl StoreClient {
    pub(super) fn file(&self, id: &str, name: &str) -> Path {
        self.archive(id).join(name)
    }

    fn archive(&self, id: &str) -> Path {
        self.own_folder().join(id)
    }

    pub(super) fn read_receipts(&self, ids: Vec<String>) -> BoxStream<'_, Result<(String, Result<Receipt>)>> {
        let read = move |id: String| async move {
            self.tar_receipt(&id).await.map(|found| found.map(|it| (id, it)))
        };
        stream::iter(ids).map(read).buffered(READS_AT_ONCE).filter_map(|it| ready(it.transpose())).boxed()
    }

    pub(super) async fn tar_receipt(&self, id: &str) -> Result<Option<Result<Receipt>>> {
        let path = self.file(id, RECEIPT);
        let read = async {
            let found = self.objects.get(&path).await?;
            if found.meta.size > RECEIPT_BYTES { Ok("over 1 MiB".into()) } else { found.bytes().await }
        };
        let text = if archive::is_id(id) { self.ask("read from", read).await? } else { None };
        Ok(text.map(|text| Receipt::parse(&text, &self.namespace, id)))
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

    pub(super) async fn write_tar_receipt(&self, receipt: &Receipt) -> Result<()> {
        self.check_sizes(receipt).await?;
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
    pub(super) async fn remove_tars(&self, id: &str) -> Result<()> {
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
