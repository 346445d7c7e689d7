//! Routes that read the files in an archive.

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use drover_app::refusal::Refusal;
use drover_engine::archives::{ArchivedFile, FileDownload};
use drover_model::archive::Store;
use drover_service::archives;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::table::Method::Get;
use super::table::{Call, Table};

const BYTES: &str = "application/octet-stream";

pub(super) fn routes(table: Table) -> Table {
    table.add(Get, "/archives/{namespace}/{name}/files", "List a folder in an archive", list).add_raw(
        Get,
        "/archives/{namespace}/{name}/file",
        "Download a file from an archive, or a folder as a tar",
        json!({ BYTES: {} }),
        download,
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Place {
    /// A claim, and a path in it.
    #[serde(default)]
    path: String,
    /// A name or a URL. It is needed only if the cluster has no record of the archive.
    store: Option<String>,
    secret: Option<String>,
}

impl Place {
    fn store(&self) -> Result<Option<Store>, Refusal> {
        Ok(self.store.as_ref().map(|store| Store::new(store, self.secret.as_deref())).transpose()?)
    }
}

async fn list(call: Call, place: Place) -> Result<Vec<ArchivedFile>, Refusal> {
    Ok(archives::list_files(&call.caller, &call.key(), place.store()?.as_ref(), &place.path).await?)
}

/// A failure on the way breaks the connection, so that no client takes a part for the whole.
async fn download(call: Call, place: Place) -> Result<Response, Refusal> {
    let FileDownload { name, mut chunks, .. } =
        archives::download(&call.caller, &call.key(), place.store()?.as_ref(), &place.path).await?;
    let disposition =
        format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
    let body = Body::from_stream(futures::stream::poll_fn(move |context| chunks.poll_recv(context)));
    Ok(([(CONTENT_TYPE, BYTES.into()), (CONTENT_DISPOSITION, disposition)], body).into_response())
}
