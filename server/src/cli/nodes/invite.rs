//! `drover nodes invite` and `invitations`

use drover_engine::Result;
use drover_model::{
    Cluster, Timestamp,
    admission::{self, Invitation, InviteRequest},
    units,
};
use drover_service::nodes;

use crate::cli::{
    output::{self, Table},
    session::{Session, Watch},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes invite worker-3
  drover nodes invite worker-3 --ttl 1h --label disk=ssd --server https://k3s.example:6443")]
pub(crate) struct Args {
    name: String,
    /// How long the token lasts, at most a day [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    ttl: Option<f64>,
    /// A label for the node. Those that a kubelet may not set are applied at approval
    #[arg(long = "label", value_name = "KEY=VALUE")]
    labels: Vec<String>,
    /// Where the new machine reaches a server, if not where Drover does
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Revoke the invitation with this id, or those for this node
    #[arg(long, value_name = "ID|NAME", conflicts_with = "watch")]
    revoke: Option<String>,
    #[command(flatten)]
    watch: Watch,
}

pub(super) async fn create(session: &Session, args: Args) -> Result<()> {
    let request =
        InviteRequest { node: args.name, ttl_seconds: args.ttl, labels: args.labels, server: args.server };
    let invite = nodes::invite(&session.caller, &request).await?.value;
    invite.warnings.iter().for_each(|warning| output::note(format_args!("Warning: {warning}")));
    session.show(&invite, |invite| {
        let Invitation { created_at, expires_at, node, .. } = &invite.invitation;
        let time = units::duration(units::seconds_between(*created_at, *expires_at));
        output::note(format_args!("Run this on the new machine within {time}. It is not shown again."));
        output::line(&invite.command);
        output::note(format_args!("Then run `drover nodes approve {node}`."));
    });
    Ok(())
}

pub(super) async fn list(session: &Session, args: ListArgs) -> Result<()> {
    if let Some(meant) = &args.revoke {
        let revoked = nodes::revoke_invitation(&session.caller, meant).await?.value;
        session.show(&output::list(&revoked), |_| {
            revoked.iter().for_each(|it| {
                output::line(format_args!("The invitation {} of {} is revoked.", it.id, it.node))
            });
        });
        return Ok(());
    }
    drover_engine::nodes::ensure_readable(&session.engine, "Secret")?;
    let open = |cluster: &Cluster| admission::view(cluster, Timestamp::now()).invitations;
    session
        .list(&args.watch, "No invitation is open. Make one with `drover nodes invite NAME`.", open, table)
        .await
}

fn table(invitations: &[Invitation]) -> Table {
    let mut table = Table::new(&["ID", "NODE", "TIME LEFT", "BY"]);
    for it in invitations {
        let left = units::duration(units::seconds_between(Timestamp::now(), it.expires_at).floor());
        table.row(&[&it.id, &it.node, &left, &it.by]);
    }
    table
}
