//! A member's `archive`.

use drover_engine::{Result, archives};
use drover_model::{Subject, archive::Store, view::WorkloadView};
use serde_json::json;

use super::Member;
use crate::cli::{
    archive::{self, Command, catalog, restore, schedule},
    parse_name,
};

impl Member {
    pub(super) async fn archive(&self, command: Command) -> Result<()> {
        self.session.engine.read(|cluster| cluster.require_kind(drover_model::archive::KIND))?;
        match command {
            Command::List(ref list) if list.store.given()?.is_some() => Err(self.needs_admin()),
            Command::Create(_)
            | Command::List(_)
            | Command::Show { .. }
            | Command::Retry(_)
            | Command::Cancel(_)
            | Command::Schedules(_) => archive::run(&self.session, command).await,
            Command::Schedule(args) => self.schedule(args).await,
            Command::Restore(args) => self.restore_archive(args).await,
            Command::Verify(args) => self.verify(args).await,
            Command::Delete(catalog::Delete { id, store, forget, last }) => {
                let body = json!({ "store": store.given()?, "forget": forget, "lastCopy": last.last_copy });
                self.change("DELETE", &self.archive_path(&id)?, body).await
            }
        }
    }

    fn archive_path(&self, id: &str) -> Result<String> {
        Ok(format!("archives/{}/{}", self.session.namespace, parse_name(id)?))
    }

    async fn schedule(&self, args: schedule::Args) -> Result<()> {
        let schedule::Args { workload, store, every, keep, stop, off } = args;
        let path = format!("{}/schedule", self.workload_path(&workload.parse()?));
        if off {
            return self.change("DELETE", &path, json!({})).await;
        }
        let body =
            json!({ "store": store.required()?, "stop": stop, "everySeconds": every as u64, "keep": keep });
        self.change("POST", &path, body).await
    }

    /// Stops at the first archive that is not whole.
    async fn verify(&self, catalog::Verify { which, store }: catalog::Verify) -> Result<()> {
        let chosen = match (which.as_deref(), store.given()?) {
            (Some(id), store) if !id.contains('/') => vec![(id.to_owned(), store)],
            (_, Some(_)) => return Err(self.needs_admin()),
            (workload, None) => {
                catalog::all_of(&self.session, workload.map(str::parse).transpose()?, None).await?.0
            }
        };
        for (id, store) in chosen {
            self.change("POST", &format!("{}/verify", self.archive_path(&id)?), json!({ "store": store }))
                .await?;
        }
        Ok(())
    }

    async fn restore_archive(&self, args: restore::Args) -> Result<()> {
        let (session, workload) = (&self.session, args.workload.parse::<Subject>()?);
        let (path, given) = (self.workload_path(&workload), args.store.given()?);
        let (archive, store): (_, Store) = match (&args.archive, given) {
            (Some(name), given) => {
                let (id, store) =
                    archives::locate_archive(&session.engine, &session.key(name), given.as_ref())?;
                (Some(id), store)
            }
            (None, Some(store)) => (None, store),
            (None, None) => match self.panel()?.get::<WorkloadView>(&path).await?.archive {
                Some(newest) => (None, newest.store),
                None => (None, args.store.required()?),
            },
        };
        self.restore(&path, json!({ "store": store, "archive": archive }), Some(&args.to), args.manner).await
    }
}
