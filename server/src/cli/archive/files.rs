//! `drover archive ls` and `get`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use drover_engine::{
    Result,
    archives::{ArchivedFile, Chunks, FileDownload, FileKind},
};
use drover_model::{Problem, Reason, units};
use drover_service::archives;
use serde_json::json;

use super::{StoreArgs, catalog};
use crate::cli::{
    output::{self, Table, or_dash},
    session::Session,
};

#[derive(clap::Args)]
#[command(mut_arg("workload", |arg| arg.index(1).value_name("ID").help("An archive. With KIND/NAME or nothing, this is `list`")))]
pub(crate) struct Ls {
    #[command(flatten)]
    pub list: catalog::List,
    /// A claim, and a path in it
    #[arg(index = 2, default_value = "", hide_default_value = true)]
    pub path: String,
}

#[derive(clap::Args)]
pub(crate) struct Get {
    pub id: String,
    /// A claim, and a path in it. Without one, this is `show`
    pub path: Option<String>,
    /// A new file to write, a folder for it, or - for stdout [default: its own name]
    #[arg(long, value_name = "FILE", requires = "path")]
    to: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArgs,
}

impl Ls {
    pub(crate) fn archive(&self) -> Result<Option<&str>> {
        let id = self.list.workload.as_deref().filter(|text| !text.contains('/'));
        if id.is_none() && !self.path.is_empty() {
            let remedy = "Take an id from `drover archive list`.";
            return Err(Problem::new(
                Reason::Invalid,
                "A path is in one archive, not in a workload.",
                remedy,
            ));
        }
        Ok(id)
    }
}

pub(super) async fn list(session: &Session, args: Ls) -> Result<()> {
    let Some(id) = args.archive()? else { return catalog::list(session, args.list).await };
    let store = args.list.store.given()?;
    print(
        session,
        &archives::list_files(&session.caller, &session.key(id), store.as_ref(), &args.path).await?,
    );
    Ok(())
}

pub(crate) fn print(session: &Session, files: &[ArchivedFile]) {
    session.print_list(files, false, "That folder is empty.", |files| {
        let mut table = Table::new(&["SIZE", "MODIFIED", "PATH"]);
        for ArchivedFile { path, kind, bytes, modified } in files {
            let mark = match kind {
                FileKind::Folder => "/",
                FileKind::Symlink => "@",
                FileKind::File | FileKind::Special => "",
            };
            let modified = or_dash(modified.map(|time| format!("{time:.0}")));
            table.row(&[&or_dash(bytes.map(units::bytes)), &modified, &format!("{path}{mark}")]);
        }
        table
    });
}

pub(super) async fn get(session: &Session, Get { id, path, to, store }: Get) -> Result<()> {
    let Some(path) = path else { return super::show(session, &id).await };
    let FileDownload { name, chunks, ended } =
        archives::download(&session.caller, &session.key(&id), store.given()?.as_ref(), &path).await?;
    let target = match to {
        Some(folder) if folder.is_dir() => folder.join(name),
        file => file.unwrap_or_else(|| name.into()),
    };
    let outcome = save(session, chunks, target).await;
    // An earlier exit would leave a lock in the repository.
    let _ = ended.await;
    outcome
}

async fn save(session: &Session, chunks: Chunks, target: PathBuf) -> Result<()> {
    if target == Path::new("-") {
        return copy(chunks, &mut io::stdout(), &target).await.map(drop);
    }
    if target.symlink_metadata().is_ok() {
        return Err(unwritable(&target, &io::Error::other("it exists")));
    }
    // The file gets its name only once it is whole.
    let folder = target.parent().unwrap_or(Path::new("."));
    let mut partial = tempfile::NamedTempFile::new_in(folder).map_err(|cause| unwritable(&target, &cause))?;
    let bytes = copy(chunks, &mut partial, &target).await?;
    partial.persist_noclobber(&target).map_err(|cause| unwritable(&target, &cause.error))?;
    let name = target.to_string_lossy();
    session.show(&json!({ "file": name, "bytes": bytes }), |_| {
        output::line(format_args!("Wrote {} to {name}.", units::bytes(bytes)))
    });
    Ok(())
}

async fn copy(mut chunks: Chunks, output: &mut impl Write, name: &Path) -> Result<u64> {
    let mut bytes = 0;
    while let Some(chunk) = chunks.recv().await.transpose()? {
        output.write_all(&chunk).map_err(|cause| unwritable(name, &cause))?;
        bytes += chunk.len() as u64;
    }
    output.flush().map(|()| bytes).map_err(|cause| unwritable(name, &cause))
}

fn unwritable(file: &Path, cause: &io::Error) -> Problem {
    Problem::new(
        Reason::Invalid,
        format!("Cannot write {}: {cause}.", file.display()),
        "Name another file with --to.",
    )
}
