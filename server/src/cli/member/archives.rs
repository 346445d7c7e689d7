//! A member's `archive`.

use drover_engine::{Result, archives};
use drover_model::{
    Key, Problem, Reason,
    archive::{Archive, Store},
    view::WorkloadView,
};
use serde::Deserialize;
use serde_json::json;

use super::Member;
use crate::cli::{
    archive::{self, Command, Create, catalog, files, restore, schedule},
    parse_name,
};

#[derive(Deserialize)]
struct Started {
    archive: Archive,
}

impl Member {
    pub(super) async fn archive(&self, command: Command) -> Result<()> {
        self.session.engine.read(|cluster| cluster.require_kind(drover_model::archive::KIND))?;
        match command {
            Command::Ls(ref args) if args.archive()?.is_some() => self.list_files(args).await,
            Command::List(ref list) | Command::Ls(files::Ls { ref list, .. })
                if list.store.given()?.is_some() =>
            {
                Err(self.needs_admin())
            }
            Command::Pausing { .. } => Err(self.needs_admin()),
            Command::Get(files::Get { ref id, path: Some(_), .. }) => {
                let remedy = format!(
                    "Use Browse in the panel, or GET /api/v1/{}/file?path=PATH there.",
                    self.archive_path(id)?
                );
                Err(Problem::new(
                    Reason::Forbidden,
                    "This reads a store, which your kubeconfig may not.",
                    remedy,
                ))
            }
            Command::Create(args) if args.store.given()?.is_none() => self.archive_to_default(args).await,
            Command::Create(_)
            | Command::List(_)
            | Command::Ls(_)
            | Command::Get(_)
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

    async fn list_files(&self, args: &files::Ls) -> Result<()> {
        if args.list.store.given()?.is_some() {
            return Err(self.needs_admin());
        }
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("path", &args.path).finish();
        let path = format!("{}/files?{query}", self.archive_path(args.archive()?.unwrap_or_default())?);
        files::print(&self.session, &self.panel()?.get::<Vec<_>>(&path).await?);
        Ok(())
    }

    /// Only the panel knows which store is the default.
    async fn archive_to_default(&self, Create { workload, taking, wait, .. }: Create) -> Result<()> {
        let path = format!("{}/archive", self.workload_path(&workload.parse()?));
        let body = json!({ "stop": taking.stop, "options": taking.options() });
        let Started { archive: Archive { meta, spec, status, .. } } =
            self.panel()?.send("POST", &path, body).await?;
        self.follow(spec.into_record(meta, status), wait).await
    }

    async fn schedule(&self, args: schedule::Args) -> Result<()> {
        let (store, schedules) =
            (args.store.given()?, format!("archive-schedules/{}", self.session.namespace));
        let spec = args.spec(Store::default())?;
        let path = spec
            .workload
            .as_ref()
            .map_or(schedules.clone(), |it| format!("{}/schedule", self.workload_path(it)));
        if args.off {
            return self
                .change("DELETE", &args.name.map_or(path, |name| format!("{schedules}/{name}")), json!({}))
                .await;
        }
        let body = json!({
            "name": args.name,
            "selector": spec.selector,
            "store": store,
            "stop": spec.stop,
            "options": spec.options,
            "everySeconds": spec.every_seconds,
            "cron": spec.cron,
            "timeZone": spec.time_zone,
            "keep": spec.keep,
            "keepDaily": spec.keep_daily,
            "keepWeekly": spec.keep_weekly,
            "keepMonthly": spec.keep_monthly,
            "rehearse": spec.rehearse,
        });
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
        let (engine, given) = (&self.session.engine, args.store.given()?);
        let (owner, from) = args.owner(&self.session.namespace)?;
        let (archive, store) = match (&args.archive, given) {
            (Some(name), given) => {
                let (id, store) =
                    archives::locate_archive(engine, &Key::new(&owner.namespace, name), given.as_ref())?;
                (Some(id), Some(store))
            }
            (None, Some(store)) => (None, Some(store)),
            (None, None) => {
                let path = format!("workloads/{}/{}", owner.namespace, owner.workload);
                (None, self.panel()?.get::<WorkloadView>(&path).await?.archive.map(|newest| newest.store))
            }
        };
        let path = self.workload_path(&args.workload.parse()?);
        self.restore(
            &path,
            json!({ "store": store, "archive": archive, "from": from }),
            Some(&args.to),
            args.manner,
        )
        .await
    }
}
