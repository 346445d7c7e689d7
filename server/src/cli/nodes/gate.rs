//! `drover nodes gate`

use std::io::{IsTerminal, stdin};

use drover_engine::Result;
use drover_model::{
    Problem, Reason,
    admission::{AdmissionView, GateView},
    view::{self, Approval},
};
use drover_service::nodes;

use super::show;
use crate::cli::{output, session::Session};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Approve the nodes in use, and keep pods off all others
    On {
        /// Also let this namespace's pods onto any node, as a networking or storage add-on needs
        #[arg(long, value_name = "NAMESPACE")]
        exempt: Vec<String>,
        /// Do not ask, even on a terminal
        #[arg(short, long)]
        yes: bool,
    },
    /// Remove the policies, and with them the rejections. Waiting nodes keep their taint
    Off,
    /// Show whether it is on, what is exempt, and which names are rejected
    Status,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (engine, caller) = (&session.engine, &session.caller);
    match args.command.unwrap_or(Command::Status) {
        Command::On { exempt, yes } => {
            let adopts = nodes::admission(caller).await?.gate.adopts;
            if !adopts.is_empty() {
                show_adoption(session, &adopts);
                if !yes && stdin().is_terminal() {
                    confirm()?;
                }
            }
            nodes::gate_on(caller, &adopts, &exempt).await?;
        }
        Command::Off => {
            let rejections = nodes::admission(caller).await?.rejections;
            nodes::gate_off(caller).await?;
            rejections.iter().for_each(|it| output::note(format_args!("{} is no longer kept out.", it.node)));
            let nodes = engine.read(view::nodes);
            for node in
                nodes.iter().filter(|node| matches!(node.approval, Approval::Waiting | Approval::Revoked))
            {
                output::note(format_args!("{} keeps the quarantine taint until it is approved.", node.name));
            }
        }
        Command::Status => drover_engine::nodes::ensure_readable(engine, "ValidatingAdmissionPolicy")?,
    }
    session.show(&nodes::admission(caller).await?, print);
    Ok(())
}

fn show_adoption(session: &Session, adopts: &[String]) {
    let mut nodes = session.engine.read(view::nodes);
    nodes.retain(|node| adopts.contains(&node.name));
    output::note("These nodes are in use, and are approved as they are:");
    show::table(&nodes).to_string().lines().for_each(output::note);
}

fn confirm() -> Result<()> {
    output::note("Turn the gate on? [y/N]");
    let mut answer = String::new();
    match stdin().read_line(&mut answer).is_ok()
        && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
    {
        true => Ok(()),
        false => Err(Problem::new(
            Reason::Other,
            "The gate stays off.",
            "Revoke any node that you do not know, then repeat this.",
        )),
    }
}

fn print(AdmissionView { gate, rejections, .. }: &AdmissionView) {
    match gate {
        GateView { turned_on_by: Some(by), turned_on_at: Some(at), .. } => {
            output::line(format_args!("The gate is on. {by} turned it on at {at:.0}. Exempt are:"));
            gate.exemptions.iter().for_each(|it| output::line(format_args!("  {}. {}", it.pods, it.why)));
        }
        _ => output::line("The gate is off."),
    }
    for name in &gate.missing {
        output::line(format_args!("Its policy {name} is missing. Restore it with `drover nodes gate on`."));
    }
    for it in rejections {
        output::line(format_args!("{} is kept out. {} rejected it at {:.0}.", it.node, it.by, it.at));
    }
}
