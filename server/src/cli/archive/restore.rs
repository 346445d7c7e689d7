//! `drover archive restore` and `drover nodes recover`

use std::{
    io::{IsTerminal, stdin},
    time::Duration,
};

use drover_engine::archives::{self, Recovered, Recovery};
use drover_engine::{Result, nodes};
use drover_model::{
    Key, MoveRequest, Problem, Reason, Subject, Timestamp,
    archive::{ArchiveOwner, Restore, Store},
    copies::Choice,
    group, recovery, view,
};
use drover_service::{moves, restores};

use super::StoreArgs;
use crate::cli::{
    follow,
    migrate::{Accepting, StorageArgs},
    output::{self, Table, age},
    parse_name, plan,
    session::Session,
};

/// How long to wait for a confirmation on a pipe. A script that sends none must not hang.
const PIPE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "KIND/NAME", help = crate::platform::WORKLOAD_HELP)]
    pub workload: String,
    #[command(flatten)]
    pub store: StoreArgs,
    /// The node for the new volume, which may be the one that it is on
    #[arg(long, value_name = "NODE")]
    pub to: String,
    #[command(flatten)]
    pub storage: StorageArgs,
    /// The archive's id [default: the workload's newest]
    #[arg(long, value_name = "ID")]
    pub archive: Option<String>,
    /// Use an archive of this other workload
    #[arg(long, value_name = "KIND/NAME")]
    from: Option<Subject>,
    /// Use an archive from this other namespace
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    from_namespace: Option<String>,
    #[command(flatten)]
    pub manner: Manner,
}

impl Args {
    /// Returns whose archive is meant, and that again if it is not the restored workload's own.
    pub(crate) fn owner(&self, namespace: &str) -> Result<(ArchiveOwner, Option<ArchiveOwner>)> {
        let own = ArchiveOwner { namespace: namespace.into(), workload: self.workload.parse()? };
        let owner = ArchiveOwner {
            namespace: self.from_namespace.as_ref().unwrap_or(&own.namespace).clone(),
            workload: self.from.as_ref().unwrap_or(&own.workload).clone(),
        };
        Ok((owner.clone(), Some(owner).filter(|owner| *owner != own)))
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  drover nodes recover worker-1 --dry-run\n  drover nodes recover worker-1 --wait"
)]
pub(crate) struct Recover {
    name: String,
    /// The node for all of them [default: the best fit for each]
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// Use this copy for its workload: a volume or an archive's id, as --dry-run lists them
    #[arg(long = "copy", value_name = "ID")]
    copies: Vec<String>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub(crate) struct Manner {
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// If the workload's node is offline, confirm that it is really off, in place of typing its name
    #[arg(short, long)]
    pub yes: bool,
    /// Show the progress until it has ended, and run the engine if no other does
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub accept: Accepting,
}

pub(crate) async fn run(session: &Session, args: Args) -> Result<()> {
    let engine = &session.engine;
    let workload: Subject = args.workload.parse()?;
    engine.read(|cluster| cluster.node(&args.to).map(drop))?;
    let (owner, from) = args.owner(&session.namespace)?;
    let key = |name: &str| Key::new(&owner.namespace, name);
    let present = engine.read(|cluster| {
        group::resolve(cluster, &owner.namespace, &owner.workload)
            .ok()
            .map(|group| view::workload(cluster, &group))
    });
    let store: Store =
        match (args.store.given()?, &args.archive, present.as_ref().and_then(|it| it.archive.as_ref())) {
            (Some(store), ..) => store,
            (None, Some(id), _) => archives::locate_archive(engine, &key(id), None)?.1,
            (None, None, Some(newest)) => newest.store.clone(),
            (None, None, None) => args.store.or_default(session)?,
        };
    let archive =
        args.archive.map(|name| archives::locate_archive(engine, &key(&name), Some(&store))).transpose()?;
    let mut restore = Restore { from, ..Restore::new(store, archive.map(|(id, _)| id)) };
    if let Some(receipt) = archives::preview_restore(engine, &session.namespace, &workload, &restore).await? {
        let (live, age) = (if receipt.live { " live" } else { "" }, age(receipt.taken_at));
        output::note(format_args!(
            "The archive {} was taken{live} {age} ago. Later writes are not in it.",
            receipt.id
        ));
        engine.read(|cluster| receipt.stranger_in(cluster)).inspect(|whose| output::note(&whose.message));
        receipt.omission().inspect(|omission| output::note(omission));
        if args.manner.dry_run
            && engine.read(|cluster| {
                group::resolve(cluster, &session.namespace, &workload)
                    .is_err_and(|it| it.reason == Reason::NotFound)
            })
        {
            let claims = Vec::from_iter(receipt.volumes.iter().map(|volume| volume.claim.as_str()));
            let message = format!(
                "There is no {workload} yet, so there is no plan. A restore needs these claims on {}: {}.",
                args.to,
                claims.join(", ")
            );
            session.show(&serde_json::json!({ "message": message }), |_| output::line(&message));
            return Ok(());
        }
        restore.archive = Some(receipt.id);
    } else {
        output::note(
            "The store cannot be read from here, so it is the running engine that will look for the archive.",
        );
    }
    let request = MoveRequest {
        restore: Some(restore),
        storage: args.storage.storage(Some(&workload))?,
        ..MoveRequest::new(&session.namespace, workload, Some(args.to))
    };
    start(session, request, args.manner).await
}

/// Starts a restore, as a recovery if the workload's node is dead.
pub(crate) async fn start(session: &Session, mut request: MoveRequest, manner: Manner) -> Result<()> {
    request.accept = manner.accept.accept;
    let restore = restores::prepare(&session.caller, request).await?;
    let (request, dead_node) = (restore.request(), restore.dead_node());
    if let Some(node) = dead_node {
        output::note(session.engine.read(|cluster| {
            group::resolve(cluster, &request.namespace, &request.workload)
                .map(|group| recovery::consequence(cluster, &group, node))
        })?);
    }
    if manner.dry_run {
        let planned = moves::plan(&session.caller, request).await?;
        session.show(&planned, plan::print);
        return planned.obstacles().next().cloned().map_or(Ok(()), Err);
    }
    if let Some(node) = dead_node {
        confirm(session, node, manner.yes).await?;
    }
    follow::report(session, restore.start(dead_node).await?.value, manner.wait).await
}

pub(crate) async fn recover(session: &Session, Recover { name, to, copies, manner }: Recover) -> Result<()> {
    let engine = &session.engine;
    let asked = Recovery { node: name.clone(), target: to, copies, accept: manner.accept.accept };
    drover_engine::standbys::look(engine).await;
    let choices = restores::plan_recovery(&session.caller, &asked).await?;
    if manner.dry_run {
        session.show(&output::list(&choices), |_| describe(&name, &choices).iter().for_each(output::line));
        output::note("Nothing was changed.");
        return Ok(());
    }
    if !nodes::seems_dead(engine, &name).await? {
        return Err(recovery::online(&name));
    }
    describe(&name, &choices).iter().for_each(output::note);
    if choices.iter().any(|choice| choice.restorable) {
        confirm(session, &name, manner.yes).await?;
    }
    let mut outcomes = restores::recover(&session.caller, &asked, Some(&name)).await?.value;
    if manner.wait {
        session.with_engine(see_through(session, &mut outcomes)).await?;
    } else {
        session.warn_if_no_engine().await;
    }
    session.show(&output::list(&outcomes), |_| _ = output::print(table(&outcomes)));
    match outcomes.iter().filter(|outcome| outcome.problem.is_some()).count() {
        0 => Ok(()),
        left => {
            let message = format!("Not recovered: {left} of {} workloads.", outcomes.len());
            Err(Problem::new(Reason::Other, message, "Mend what is named above, and ask again."))
        }
    }
}

fn describe(node: &str, choices: &[Choice]) -> Vec<String> {
    let mut lines = Vec::new();
    for Choice { namespace, workload, copies, chosen, notes, .. } in choices {
        lines.push(format!("{workload} in {namespace}: {}", notes.join(" ")));
        lines.extend(copies.iter().map(|each| {
            let mark = if Some(each) == chosen.as_ref() { '*' } else { ' ' };
            format!("  {mark} {}: {}", each.copy.title(), each.copy.quality(Timestamp::now()))
        }));
    }
    match choices.iter().any(|choice| choice.restorable) {
        true => lines.push(format!("In a recovery, {}", recovery::taking_out_notice(node))),
        false => lines.extend(choices.is_empty().then(|| format!("{node} has no stateful workloads."))),
    }
    lines
}

async fn see_through(session: &Session, outcomes: &mut [Recovered]) -> Result<()> {
    for outcome in outcomes {
        if let Some(asked) = &outcome.migration {
            let ended = follow::follow(&session.engine, asked, false).await?;
            (outcome.problem, outcome.migration) = (follow::verdict(asked, &ended).err(), Some(ended));
        }
    }
    Ok(())
}

fn table(outcomes: &[Recovered]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "WORKLOAD", "OUTCOME"]);
    for Recovered { namespace, workload, migration, problem, .. } in outcomes {
        let outcome = match (problem, migration) {
            (Some(problem), _) => problem.to_string(),
            (None, Some(ended)) if !ended.is_active() => ended.status.message.clone(),
            (None, asked) => asked
                .iter()
                .map(|it| format!("{} restores it to {}.", it.meta.name, it.spec.target_node))
                .collect(),
        };
        table.row(&[namespace, workload, &outcome]);
    }
    table
}

pub(crate) async fn confirm(session: &Session, node: &str, yes: bool) -> Result<()> {
    if !yes {
        if stdin().is_terminal() {
            output::note(format_args!(
                "{node} does not answer. If it still runs, two copies will take writes."
            ));
            output::note("Make sure that it is off, then type its name:");
        }
        if answer().await.trim() != node {
            let remedy = "Make sure that it is, then type its name when asked, or add --yes.";
            return Err(Problem { remedy: remedy.into(), ..recovery::unconfirmed(node) });
        }
    }
    if session.engine.read(|cluster| cluster.is_online(node)) {
        output::note(format_args!("Waiting for Kubernetes to notice that {node} is offline."));
    }
    Ok(())
}

async fn answer() -> String {
    let (send, line) = tokio::sync::oneshot::channel();
    // Stdin is read on a plain thread, because the runtime would wait for a blocking task at exit.
    std::thread::spawn(move || send.send(stdin().lines().next().and_then(std::io::Result::ok)));
    let patience = if stdin().is_terminal() { Duration::MAX } else { PIPE_PATIENCE };
    tokio::time::timeout(patience, line).await.ok().and_then(|line| line.ok().flatten()).unwrap_or_default()
}
