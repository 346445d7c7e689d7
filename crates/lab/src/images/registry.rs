//! A read-only registry that mirrors every host, so that pulls work with no way out of the lab.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use super::archive::{digest_of, full_name};
use crate::api::{items, text};
use crate::host::process::run;
use crate::{network, pki, state};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

fn blob(digest: &str) -> PathBuf {
    state::path("registry").join(digest)
}

/// The file that holds the digest of a name's manifest.
fn tag(name: &str) -> PathBuf {
    blob(&format!("tag:{}", pki::sha256(full_name(name).as_bytes())))
}

/// Makes the images of a `docker save` archive available to pull.
pub fn publish(archive: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(state::FOLDER)?;
    let root = scratch.path().canonicalize()?;
    let images: Vec<Value> = run(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&root))
        .and_then(|_| state::read(&root.join("manifest.json")))
        .with_context(|| {
            format!("{} is not an archive from `docker save` or `drover-lab image`", archive.display())
        })?;
    fs::create_dir_all(blob(""))?;
    for image in images {
        let layers = items(&image["Layers"]).iter().map(|layer| store(&root, text(layer), LAYER));
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": store(&root, text(&image["Config"]), CONFIG)?,
            "layers": layers.collect::<Result<Vec<_>>>()?,
        })
        .to_string();
        let digest = format!("sha256:{}", pki::sha256(manifest.as_bytes()));
        state::write(&blob(&digest), manifest)?;
        items(&image["RepoTags"]).iter().try_for_each(|name| state::write(&tag(text(name)), &digest))?;
    }
    Ok(())
}

/// Keeps one member of an unpacked archive, and describes it.
fn store(root: &Path, member: &str, media_type: &str) -> Result<Value> {
    let file = root.join(member).canonicalize().with_context(|| format!("the archive lacks {member}"))?;
    ensure!(file.starts_with(root), "{member} lies outside the archive");
    let digest = digest_of(&file)?;
    if !blob(&digest).exists() {
        fs::hard_link(&file, blob(&digest))?;
    }
    let mut magic = [0; 2];
    File::open(&file)?.read_exact(&mut magic)?;
    let compression = if magic == [0x1f, 0x8b] { "+gzip" } else { "" };
    Ok(
        json!({"mediaType": format!("{media_type}{compression}"), "digest": digest, "size": file.metadata()?.len()}),
    )
}

pub(crate) fn start() -> Result<()> {
    let server =
        Server::http(network::REGISTRY).map_err(|error| anyhow!("starting the registry: {error}"))?;
    thread::spawn(move || {
        for request in server.incoming_requests() {
            thread::spawn(move || answer(request));
        }
    });
    Ok(())
}

fn answer(request: Request) -> std::io::Result<()> {
    let Some((digest, media_type, file)) = resolve(request.url()) else {
        return request.respond(Response::empty(404));
    };
    // A client takes a manifest's size from Content-Length, which a chunked reply lacks.
    let mut response = Response::from_file(file).with_chunked_threshold(usize::MAX);
    for (name, value) in [("Content-Type", media_type), ("Docker-Content-Digest", &digest)] {
        response.add_header(Header::from_bytes(name, value).expect("digests and media types are ASCII"));
    }
    request.respond(response)
}

/// Reads `/v2/REPOSITORY/{manifests,blobs}/REFERENCE?ns=HOST`.
fn resolve(url: &str) -> Option<(String, &'static str, File)> {
    let (path, host) = url.strip_prefix("/v2/")?.split_once("?ns=")?;
    let (path, reference) = path.rsplit_once('/')?;
    let (repository, kind) = path.rsplit_once('/')?;
    let digest = if reference.starts_with("sha256:") {
        reference.to_owned()
    } else {
        fs::read_to_string(tag(&format!("{host}/{repository}:{reference}"))).ok()?
    };
    let file = File::open(blob(&digest)).ok()?;
    Some((digest, if kind == "manifests" { MANIFEST } else { "application/octet-stream" }, file))
}
