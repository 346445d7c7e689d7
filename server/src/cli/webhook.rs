//! `drover webhook`

use std::io::{IsTerminal, stdin};

use drover_engine::{Result, lease};
use drover_model::{Problem, Reason, notices::Format, view::webhook::WebhookView};
use drover_service::{Done, webhook};
use serde_json::json;

use super::{
    output::{self, Table, age, or_dash},
    session::Session,
};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover webhook set - <slack-url.txt
  drover webhook set https://push.example/k3s --format ntfy
  drover webhook test")]
pub(super) enum Command {
    /// Set the URL to which `drover serve` posts
    Set {
        /// The URL, or - to read it from stdin and keep it out of the shell's history
        url: String,
        /// ntfy, slack, discord or json [default: what the URL's host takes]
        #[arg(long)]
        format: Option<Format>,
    },
    /// Show its host, and whether notices reach it
    #[command(alias = "get")]
    Show,
    /// Send it a message from this machine
    Test,
    /// Remove it, and the notices that it has not taken
    #[command(aliases = ["rm", "delete"])]
    Remove,
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let caller = &session.caller;
    let say =
        |Done { message, .. }: Done| session.show(&json!({ "message": message }), |_| output::line(&message));
    match command {
        Command::Set { url, format } => {
            let url = if url == "-" { read_url()? } else { url };
            let done = webhook::set(caller, &url, format).await?;
            session.show(&done.value, |_| output::line(&done.message));
            if !lease::has_leader(&session.engine).await? {
                output::note("No engine is running, so it is told nothing yet. Run `drover serve`.");
            }
        }
        Command::Show => session.show(&webhook::show(caller).await?, |view| match view {
            Some(view) => print(view),
            None => output::note("No webhook is set. Set one with `drover webhook set`."),
        }),
        Command::Test => say(webhook::test(caller).await?),
        Command::Remove => say(webhook::remove(caller).await?),
    }
    Ok(())
}

fn read_url() -> Result<String> {
    if stdin().is_terminal() {
        output::note("Paste the URL, and press Enter.");
    }
    stdin().lines().next().transpose().map(Option::unwrap_or_default).map_err(|error| {
        Problem::new(Reason::Invalid, format!("Cannot read the URL: {error}."), "Give it as UTF-8 text.")
    })
}

fn print(view: &WebhookView) {
    let mut facts = Table::default();
    facts.row(&[&"At:", &or_dash(view.origin.as_ref())]);
    facts.row(&[&"Format:", &or_dash(view.format)]);
    facts.row(&[&"Last told:", &view.delivered_at.map_or("never".into(), |at| format!("{} ago", age(at)))]);
    facts.row(&[&"Waiting:", &view.waiting]);
    view.problem.iter().for_each(|problem| facts.row(&[&"Problem:", problem]));
    view.next_try.iter().for_each(|at| facts.row(&[&"Next try:", &format!("{at:.0}")]));
    output::print(facts);
}
