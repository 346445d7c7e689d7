//! `drover nodes approve`, `reject`, `revoke`, `cordon` and `uncordon`

use drover_engine::Result;
use drover_model::admission;

use super::{checks, show};
use crate::cli::{output, session::Session};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes approve worker-3
  drover nodes approve worker-3 --override 'the first arm64 node'")]
pub struct Approval {
    name: String,
    /// Approve it even if a check fails, and record why
    #[arg(long = "override", visible_alias = "reason", value_name = "REASON")]
    reason: Option<String>,
}

pub async fn approve(session: &Session, Approval { name, reason }: Approval) -> Result<()> {
    let (engine, by) = (&session.engine, session.engine.user().await);
    let approval = async {
        match &reason {
            Some(reason) => engine.approve_despite(&name, None, reason, &by).await,
            None => engine.approve(&name, None, &by).await,
        }
    };
    let node = checks::following(engine, &name, approval).await?;
    session.show(&node, |_| output::line(format_args!("{name} is approved.")));
    node.platform.and_then(|standing| standing.advice(&node.name)).into_iter().for_each(output::note);
    Ok(())
}

pub async fn reject(session: &Session, name: &str) -> Result<()> {
    let rejection = session.engine.reject(name, None, &session.engine.user().await).await?;
    session.show(&rejection, |_| {
        output::line(format_args!("{name} is removed, and stays out until it is invited again."))
    });
    Ok(())
}

pub async fn revoke(session: &Session, name: &str) -> Result<()> {
    let engine = &session.engine;
    let node = engine.revoke(name, None, &engine.user().await).await?;
    let residents = engine.read(|cluster| admission::residents(cluster, name));
    session.show(&node, |_| {
        output::line(format_args!("{name} is quarantined, and takes no new pods."));
        show::print_residents(&residents);
    });
    if !engine.admission().gate.on {
        output::note(
            "The gate is off, so a pod that tolerates the taint or names the node still gets there.",
        );
    }
    if !engine.drain_plan(name)?.remaining.is_empty() {
        output::note(format_args!("Move its data away with `drover nodes drain {name}`."));
    }
    if residents
        .iter()
        .any(|resident| !resident.has_local_data && resident.owner.as_deref() != Some("DaemonSet"))
    {
        output::note(format_args!(
            "Once no data is left there, `kubectl drain {name} --ignore-daemonsets` evicts the other pods."
        ));
    }
    Ok(())
}

pub async fn cordon(session: &Session, name: &str, cordoned: bool) -> Result<()> {
    let node = session.engine.cordon(name, cordoned, &session.engine.user().await).await?;
    let state = if cordoned { "cordoned" } else { "no longer cordoned" };
    session.show(&node, |_| output::line(format_args!("{name} is {state}.")));
    Ok(())
}
