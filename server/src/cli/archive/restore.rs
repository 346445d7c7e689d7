//! `drover archive restore` and `drover nodes recover`

use std::{
    io::{IsTerminal, stdin},
    time::Duration,
};

use drover_engine::{Recovered, Result};
use drover_model::{
    MoveRequest, Problem, Reason, Subject,
    archive::{Restore, Store},
    group, recovery, view,
};

use super::StoreArgs;
use crate::cli::{
    follow,
    output::{self, Table, age},
    session::Session,
};

/// For an answer that is piped in. A script that gives none must not hang.
const PIPE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// A statefulset, deployment, pod, pvc or minecraftserver
    #[arg(value_name = "KIND/NAME")]
    workload: String,
    #[command(flatten)]
    store: StoreArgs,
    /// The node for the new volume, which may be the one that it is on
    #[arg(long, value_name = "NODE")]
    to: String,
    /// The archive's id [default: the workload's newest]
    #[arg(long, value_name = "ID")]
    archive: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  drover nodes recover worker-1 --wait")]
pub struct Recover {
    name: String,
    /// The node for all of them [default: the best fit for each]
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
struct Manner {
    /// If the workload's node is offline, confirm that it is really off, in place of typing its name
    #[arg(short, long)]
    yes: bool,
    /// Show the progress until it has ended, and run the engine if no other does
    #[arg(long)]
    wait: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let (engine, by) = (&session.engine, session.engine.user().await);
    let workload: Subject = args.workload.parse()?;
    engine.read(|cluster| cluster.node(&args.to).map(drop))?;
    let present = engine.read(|cluster| {
        group::resolve(cluster, &session.namespace, &workload)
            .ok()
            .map(|group| view::workload(cluster, &group))
    });
    let store: Store =
        match (args.store.given()?, &args.archive, present.as_ref().and_then(|it| it.archive.as_ref())) {
            (Some(store), ..) => store,
            (None, Some(id), _) => engine.locate_archive(&session.key(id), None)?.1,
            (None, None, Some(newest)) => newest.store.clone(),
            (None, None, None) => args.store.required()?,
        };
    let archive =
        args.archive.map(|name| engine.locate_archive(&session.key(&name), Some(&store))).transpose()?;
    let mut restore = Restore { store, archive: archive.map(|(id, _)| id), recover: false };
    if let Some(receipt) = engine.preview_restore(&session.namespace, &workload, &restore).await? {
        let (live, age) = (if receipt.live { " live" } else { "" }, age(receipt.taken_at));
        output::note(format_args!(
            "The archive {} was taken{live} {age} ago. Later writes are not in it.",
            receipt.id
        ));
        engine.read(|cluster| receipt.stranger_in(cluster)).inspect(|whose| output::note(&whose.message));
        restore.archive = Some(receipt.id);
    } else {
        output::note(
            "The store cannot be read from here, so it is the running engine that will look for the archive.",
        );
    }
    if let Some(node) = engine.dead_home(&session.namespace, &workload).await? {
        confirm(session, &node, args.manner.yes).await?;
        engine.confirm_off(&node, &by).await?;
        restore.recover = true;
    }
    let request = MoveRequest {
        restore: Some(restore),
        ..MoveRequest::new(&session.namespace, workload, Some(args.to))
    };
    follow::report(session, engine.restore(&request, &by).await?, args.manner.wait).await
}

pub async fn recover(session: &Session, Recover { name, to, manner }: Recover) -> Result<()> {
    let engine = &session.engine;
    let stranded = engine.workloads_on(&name);
    if stranded.is_empty() {
        engine.read(|cluster| cluster.node(&name).map(drop))?;
    }
    if !engine.seems_dead(&name).await? {
        return Err(recovery::online(&name));
    }
    for workload in &stranded {
        let loss =
            workload.archive.as_ref().map_or(
                "has no archive, and stays down until the node is back and approved".into(),
                |archive| format!("loses what it wrote after its archive of {} ago", age(archive.taken_at)),
            );
        output::note(format_args!("{} in {} {loss}.", workload.workload, workload.namespace));
    }
    if stranded.iter().any(|workload| workload.archive.is_some()) {
        confirm(session, &name, manner.yes).await?;
    }
    let mut outcomes = engine.recover(&name, to.as_deref(), &engine.user().await).await?;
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
    for Recovered { namespace, workload, migration, problem } in outcomes {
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

async fn confirm(session: &Session, node: &str, yes: bool) -> Result<()> {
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
    // On a thread that the program's end does not wait for.
    std::thread::spawn(move || send.send(stdin().lines().next().and_then(std::io::Result::ok)));
    let patience = if stdin().is_terminal() { Duration::MAX } else { PIPE_PATIENCE };
    tokio::time::timeout(patience, line).await.ok().and_then(|line| line.ok().flatten()).unwrap_or_default()
}
