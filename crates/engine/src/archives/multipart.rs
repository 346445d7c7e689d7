//! A multipart upload to S3 that retries each request while the store is unavailable.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use object_store::{
    Error, MultipartId, MultipartUpload, ObjectStoreExt, PutPayload, PutResult, Result, UploadPart,
    aws::AmazonS3,
    multipart::{MultipartStore, PartId},
    path::Path,
};

use super::outage::ride_out;
use crate::access::lock;

#[derive(Debug)]
pub(super) struct PatientUpload {
    target: Arc<Target>,
    parts_begun: usize,
}

#[derive(Debug)]
struct Target {
    s3: Arc<AmazonS3>,
    path: Path,
    id: MultipartId,
    parts: Mutex<BTreeMap<usize, PartId>>,
}

impl PatientUpload {
    pub(super) async fn begin(s3: &Arc<AmazonS3>, path: &Path) -> Result<Self> {
        let id = ride_out(|| s3.create_multipart(path)).await?;
        let target = Target { s3: s3.clone(), path: path.clone(), id, parts: Mutex::default() };
        Ok(Self { target: Arc::new(target), parts_begun: 0 })
    }
}

#[async_trait]
impl MultipartUpload for PatientUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (target, index) = (self.target.clone(), self.parts_begun);
        self.parts_begun += 1;
        Box::pin(async move {
            let Target { s3, path, id, parts } = &*target;
            let part = ride_out(|| s3.put_part(path, id, index, data.clone())).await?;
            lock(parts).insert(index, part);
            Ok(())
        })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let Target { s3, path, id, parts } = &*self.target;
        let parts = Vec::from_iter(lock(parts).values().cloned());
        match ride_out(|| s3.complete_multipart(path, id, parts.clone())).await {
            // An earlier try may have completed it, and lost only its answer.
            Err(unknown @ Error::NotFound { .. }) => {
                let found = ride_out(|| s3.head(path)).await.map_err(|_| unknown)?;
                Ok(PutResult { e_tag: found.e_tag, version: found.version, extensions: Default::default() })
            }
            outcome => outcome,
        }
    }

    /// Tries once and ignores a failure, which would otherwise hide why the upload was given up.
    async fn abort(&mut self) -> Result<()> {
        let Target { s3, path, id, .. } = &*self.target;
        let _ = s3.abort_multipart(path, id).await;
        Ok(())
    }
}
