//! `drover nodes approve`, `reject`, `revoke`, `cordon` and `uncordon`

use drover_engine::Result;
use drover_model::admission;
use drover_service::maintenance;
use drover_service::nodes::{self, NodeId};

use super::{checks, show};
use crate::cli::{output, session::Session};
use crate::platform;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes approve worker-3
  drover nodes approve worker-3 --override 'the first arm64 node'")]
pub(crate) struct Approval {
    name: String,
    /// Approve it even if a check fails, and record why
    #[arg(long = "override", visible_alias = "reason", value_name = "REASON")]
    reason: Option<String>,
}

pub(super) async fn approve(session: &Session, Approval { name, reason }: Approval) -> Result<()> {
    let approval = nodes::approve(&session.caller, NodeId::named(&name), reason.as_deref());
    let done = checks::following(&session.engine, &name, approval).await?;
    session.show(&done.value, |_| output::line(&done.message));
    platform::node_advice(&done.value).into_iter().for_each(output::note);
    Ok(())
}

pub(super) async fn reject(session: &Session, name: &str) -> Result<()> {
    let rejection = nodes::reject(&session.caller, NodeId::named(name)).await?.value;
    session.show(&rejection, |_| {
        output::line(format_args!("{name} is removed, and stays out until it is invited again."))
    });
    Ok(())
}

pub(super) async fn revoke(session: &Session, name: &str) -> Result<()> {
    let (engine, caller) = (&session.engine, &session.caller);
    let node = nodes::revoke(caller, NodeId::named(name)).await?.value;
    let residents = engine.read(|cluster| admission::residents(cluster, name));
    session.show(&node, |_| {
        output::line(format_args!("{name} is quarantined, and takes no new pods."));
        show::print_residents(&residents);
    });
    if !nodes::admission(caller).await?.gate.on {
        output::note(
            "The gate is off, so a pod that tolerates the taint or names the node still gets there.",
        );
    }
    if !maintenance::plan_drain(caller, name, &Default::default()).await?.remaining.is_empty() {
        output::note(format_args!("Move its data away with `drover nodes drain {name}`."));
    }
    if residents
        .iter()
        .any(|resident| !resident.has_local_data && resident.owner.as_deref() != Some("DaemonSet"))
    {
        output::note(format_args!(
            "`drover nodes drain {name} --evict` also evicts the pods that have no data there."
        ));
    }
    Ok(())
}

pub(super) async fn cordon(session: &Session, name: &str, cordoned: bool) -> Result<()> {
    let done = nodes::cordon(&session.caller, name, cordoned).await?;
    session.show(&done.value, |_| output::line(&done.message));
    Ok(())
}
