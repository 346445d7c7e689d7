//! `drover stores`

use std::path::PathBuf;

use drover_engine::Result;
use drover_model::{
    Cluster, Problem, Reason,
    archive::{NamedStore, StoreSpec},
};
use drover_service::stores;

use super::{
    output::{self, Table},
    parse_name,
    session::{Session, Watch},
};

const ALL: &str = "*";

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover stores add nas --url file:///srv/archives --password-file password.txt --default
  drover stores add cloud --url s3://backups/k3s --secret s3-keys --password-file - --namespaces shop,games
  drover stores set cloud --namespaces '*'")]
pub(super) enum Command {
    /// Add an encrypted store in restic's format, or one that has archives already
    Add {
        #[arg(value_parser = parse_name)]
        name: String,
        /// file:///FOLDER on the engine's disk, or s3://BUCKET/PREFIX
        #[arg(long)]
        url: String,
        /// A file with the password that encrypts it, or - for stdin
        #[arg(long, value_name = "FILE")]
        password_file: PathBuf,
        #[command(flatten)]
        terms: Terms,
    },
    /// List the stores, and whether they work
    #[command(alias = "ls")]
    List(Watch),
    /// Change who may use a store, or which is the default
    Set {
        #[arg(value_parser = parse_name)]
        name: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// Remove a store from the cluster. Its archives stay where they are
    #[command(aliases = ["rm", "delete"])]
    Remove {
        #[arg(value_parser = parse_name)]
        name: String,
    },
}

#[derive(clap::Args)]
pub(super) struct Terms {
    /// A Secret in drover-system with S3's AWS_* settings [default: the engine's environment]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    secret: Option<String>,
    /// The namespaces that may use it, or '*' for all, as a new store has it
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_namespace)]
    namespaces: Vec<String>,
    /// Use it wherever no store is named
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    default: Option<bool>,
}

impl Terms {
    fn apply(self, spec: &mut StoreSpec) {
        spec.secret = self.secret.or(spec.secret.take());
        spec.default = self.default.unwrap_or(spec.default);
        if !self.namespaces.is_empty() {
            spec.namespaces = Some(self.namespaces).filter(|names| !names.iter().any(|name| name == ALL));
        }
    }
}

fn parse_namespace(text: &str) -> Result<String> {
    if text.trim() == ALL { Ok(ALL.into()) } else { parse_name(text.trim()) }
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let caller = &session.caller;
    let done = match command {
        Command::Add { name, url, password_file, terms } => {
            let mut spec = StoreSpec {
                url,
                password_secret: String::new(),
                secret: None,
                namespaces: None,
                default: false,
            };
            terms.apply(&mut spec);
            let done = stores::add(caller, &name, spec, &read_password(password_file)?).await?;
            output::note(
                "Keep the password outside this cluster. Without it, nobody can ever read these archives.",
            );
            done
        }
        Command::List(watch) => {
            let find = |cluster: &Cluster| {
                cluster.stores.all().filter(|it| it.trial_for().is_none()).cloned().collect()
            };
            return session
                .list(&watch, "There are no stores. Add one with `drover stores add`.", find, table)
                .await;
        }
        Command::Set { terms: Terms { secret: None, namespaces, default: None }, .. }
            if namespaces.is_empty() =>
        {
            return Err(Problem::new(
                Reason::Invalid,
                "Nothing was to be changed.",
                "Add --namespaces, --default or --secret.",
            ));
        }
        Command::Set { name, terms } => stores::change(caller, &name, |spec| terms.apply(spec)).await?,
        Command::Remove { name } => stores::remove(caller, &name).await?,
    };
    session.show(&done.value, |_| output::line(&done.message));
    Ok(())
}

fn read_password(file: PathBuf) -> Result<Vec<u8>> {
    std::fs::read(if file.as_os_str() == "-" { "/dev/stdin".as_ref() } else { file.as_path() }).map_err(
        |cause| {
            Problem::new(
                Reason::Invalid,
                format!("Cannot read {}: {cause}.", file.display()),
                "Name a file that has the password.",
            )
        },
    )
}

fn table(stores: &[NamedStore]) -> Table {
    let mut table = Table::new(&["NAME", "URL", "NAMESPACES", "STATE"]);
    for store @ NamedStore { meta, spec, status, .. } in stores {
        let state = match store.is_ready() {
            Some(true) => "Ready".into(),
            Some(false) => format!("Failing. {}", status.message),
            None => "Not yet tried by an engine".into(),
        };
        let name = if spec.default { format!("{} (default)", meta.name) } else { meta.name.clone() };
        table.row(&[
            &name,
            &spec.url,
            &spec.namespaces.as_ref().map_or("all".into(), |names| names.join(",")),
            &state,
        ]);
    }
    table
}
