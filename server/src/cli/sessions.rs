//! `drover sessions`

use drover_engine::Result;
use drover_model::view::session::SessionView;
use drover_service::sessions::{self, Which};

use super::{
    output::{self, Table, age},
    session::Session,
};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover sessions list
  drover sessions end --user oidc:kim@example.com")]
pub(super) enum Command {
    /// List the sign-ins to the panel, newest first
    #[command(alias = "ls")]
    List,
    /// Sign a browser out. That revokes no token, and no account at a provider
    End(End),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct End {
    /// One session, as `drover sessions list` shows it
    id: Option<String>,
    /// Every session of this user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Everyone's
    #[arg(long)]
    all: bool,
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List => {
            let open = sessions::list(&session.caller).await?;
            session.show(&output::list(&open), |_| match &open[..] {
                [] => output::note("Nobody is signed in."),
                open => drop(output::print(table(open))),
            });
        }
        Command::End(End { id, user, .. }) => {
            let which = id.map(Which::Id).or(user.map(Which::User)).unwrap_or(Which::All);
            let done = sessions::end(&session.caller, &which).await?;
            session.show(&output::list(&done.value), |_| output::line(&done.message));
        }
    }
    Ok(())
}

fn table(sessions: &[SessionView]) -> Table {
    let mut table = Table::new(&["ID", "USER", "METHOD", "AGE", "EXPIRES", "GROUPS"]);
    for SessionView { id, user, groups, method, started_at, expires_at, .. } in sessions {
        let (method, expires) = (format!("{method:?}"), format!("{expires_at:.0}"));
        table.row(&[id, user, &method, &age(*started_at), &expires, &groups.join(",")]);
    }
    table
}
