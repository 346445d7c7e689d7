//! A member's `migrate`, `migrations` and `copies`.

use drover_engine::Result;
use drover_model::{
    Migration, MoveRequest, Problem, Reason,
    kept::KeptCopy,
    view::{Discard, MigrationView},
};
use drover_service::moves;
use serde::Deserialize;
use serde_json::json;

use super::{Member, WATCH_PAUSE};
use crate::cli::{copies, discard, follow, migrate, migrations, session::Scope};

impl Member {
    pub(super) async fn migrate(&self, args: migrate::Args) -> Result<()> {
        if args.starts_a_move() {
            return migrate::run(&self.session, args).await;
        }
        let request = args.request(&self.session.namespace)?;
        let body = json!({
            "targetNode": request.target_node,
            "bytesPerSecond": request.bytes_per_second,
            "trackWrites": request.track_writes,
            "accept": request.accept,
        });
        let path = format!("{}/plan", self.workload_path(&request.workload));
        args.report_plan(&self.session, &self.panel()?.send("POST", &path, body).await?)
    }

    pub(super) async fn migrations(&self, command: migrations::Command) -> Result<()> {
        use migrations::Command::*;
        match command {
            List(_) | Show { .. } | Retry { .. } | Cancel(_) | Cutover(_) => {
                migrations::run(&self.session, command).await
            }
            MoveBack { which, accept } => {
                let MigrationView { migration, actions, .. } = self.migration(&which.name).await?;
                if !actions.move_back {
                    let message =
                        format!("{} is not the finished move that put its workload where it is.", which.name);
                    return Err(Problem::new(Reason::WrongPhase, message, "See `drover workloads`."));
                }
                let storage = migration.former_storage();
                let Migration { meta, spec, status, .. } = migration;
                let request = MoveRequest {
                    storage,
                    bytes_per_second: spec.bytes_per_second,
                    track_writes: spec.track_writes,
                    accept: accept.accept,
                    ..MoveRequest::new(meta.namespace, spec.workload, Some(status.source_node))
                };
                let started = moves::start(&self.session.caller, &request).await?;
                follow::report(&self.session, started.value, which.wait).await
            }
            DiscardSource { which, last } => {
                let kept = self.migration(&which.name).await?.kept;
                if kept.is_empty() {
                    let message = format!("The migration {} has no kept copy.", which.name);
                    return Err(Problem::new(Reason::WrongPhase, message, "See `drover copies list`."));
                }
                for copy in kept {
                    self.discard(&copy.volume, &last, which.wait).await?;
                }
                Ok(())
            }
        }
    }

    pub(super) async fn copies(&self, command: copies::Command) -> Result<()> {
        match command {
            copies::Command::List(scope) => self.list_copies(&scope).await,
            copies::Command::Discard(args) => match args.single() {
                Some(volume) => self.discard(volume, &args.last, args.wait).await,
                None => self.discard_all(&args).await,
            },
            copies::Command::Restore { volume, to, manner } => {
                self.restore(&copy_path(&volume)?, json!({}), to.as_deref(), manner).await
            }
        }
    }

    async fn migration(&self, name: &str) -> Result<MigrationView> {
        let key = self.session.key(name);
        self.session.engine.read(|cluster| cluster.migration(&key).map(drop))?;
        self.panel()?.get(&format!("migrations/{key}")).await
    }

    async fn list_copies(&self, scope: &Scope) -> Result<()> {
        let none = self.session.none_found(scope, "kept copies");
        let table = |all: &[KeptCopy]| copies::table(all).without_first_column_unless(scope.all_namespaces);
        self.list(scope, &none, async || self.listed("kept-copies", scope).await, table).await
    }

    async fn discard(&self, volume: &str, last: &discard::Confirming, wait: bool) -> Result<()> {
        self.change("DELETE", &copy_path(volume)?, json!({ "lastCopy": last.last_copy })).await?;
        if wait { self.await_deletion(volume).await } else { Ok(()) }
    }

    async fn discard_all(&self, args: &discard::Args) -> Result<()> {
        #[derive(Deserialize)]
        struct Discarded {
            copies: Vec<Discard>,
        }
        let (selection, last_copies) = args.selection(&self.session.namespace)?;
        let mut body = json!(selection);
        body["workload"] = json!(selection.workload.map(|workload| workload.to_string()));
        (body["lastCopies"], body["dryRun"]) = (json!(last_copies), json!(args.dry_run));
        let Discarded { copies } = self.panel()?.send("DELETE", "kept-copies", body).await?;
        let fates = async {
            let mut fates = Vec::new();
            for copy in discard::marked(&copies) {
                if args.wait {
                    self.await_deletion(&copy.volume).await?;
                }
                let fate = if args.wait { "is no longer kept" } else { "is marked for deletion" };
                fates.push(format!("The copy of {} on {} {fate}.", copy.claim, copy.node));
            }
            Ok(fates)
        };
        args.report(&self.session, &copies, fates.await)
    }

    async fn await_deletion(&self, volume: &str) -> Result<()> {
        let ended = async {
            loop {
                let all: Vec<KeptCopy> = self.panel()?.get("kept-copies").await?;
                match all.into_iter().find(|copy| copy.volume == volume) {
                    None => return Ok(()),
                    Some(KeptCopy { deletion_blocker: Some(problem), .. }) => return Err(problem),
                    Some(_) => tokio::time::sleep(WATCH_PAUSE).await,
                }
            }
        };
        discard::within_patience(ended).await
    }
}

fn copy_path(volume: &str) -> Result<String> {
    Ok(format!("kept-copies/{}", crate::cli::parse_name(volume)?))
}
