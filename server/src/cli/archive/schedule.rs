//! `drover archive schedule` and `schedules`

use drover_engine::{Result, lease};
use drover_model::{
    Cluster, Timestamp,
    archive::{Schedule, ScheduleSpec},
    units, view,
};
use drover_service::archives;

use super::StoreArgs;
use crate::cli::{
    output::{self, Table, age, or_dash},
    session::{Scope, Session},
};

#[derive(clap::Args)]
#[command(mut_arg("store", |store| store.required_unless_present("off")))]
pub(crate) struct Args {
    #[arg(value_name = "KIND/NAME")]
    pub workload: String,
    #[command(flatten)]
    pub store: StoreArgs,
    /// The time between archives
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds, default_value = "24h")]
    pub every: f64,
    /// How many good archives to keep. Older ones that this schedule took are deleted
    #[arg(long, value_name = "COUNT", default_value_t = 7)]
    pub keep: u32,
    /// Stop the workload for each archive
    #[arg(long)]
    pub stop: bool,
    /// End the schedule, and keep its archives
    #[arg(long, conflicts_with_all = ["store", "every", "keep", "stop"])]
    pub off: bool,
}

pub(super) async fn set(
    session: &Session,
    Args { workload, store, every, keep, stop, off }: Args,
) -> Result<()> {
    let (caller, workload) = (&session.caller, workload.parse()?);
    if off {
        let ended = archives::unschedule(caller, &session.namespace, &workload).await?.value;
        session.show(&ended, |_| {
            output::line(format_args!("{workload} has no schedule now. Its archives stay."))
        });
        return Ok(());
    }
    let spec = ScheduleSpec {
        workload: workload.clone(),
        store: store.required()?,
        stop,
        every_seconds: every as u64,
        keep,
    };
    let schedule = archives::schedule(caller, &session.namespace, spec).await?.value;
    let every = units::period(schedule.spec.every_seconds);
    session.show(&schedule, |_| {
        output::line(format_args!(
            "{workload} is archived {} every {every}, keeping {keep}.",
            if stop { "stopped" } else { "live" }
        ))
    });
    if !lease::has_leader(&session.engine).await? {
        output::note("No engine is running, so no archive is taken yet. Run `drover serve`.");
    }
    Ok(())
}

pub(super) async fn list(session: &Session, scope: &Scope) -> Result<()> {
    session.engine.read(|cluster| {
        if cluster.is_partial() { cluster.require_kind("ArchiveSchedule") } else { Ok(()) }
    })?;
    session.note_sight(scope);
    let find = |cluster: &Cluster| {
        cluster.schedules.all().filter(|it| session.covers(scope, &it.meta.namespace)).cloned().collect()
    };
    let table = |schedules: &[Schedule]| {
        let mut table =
            Table::new(&["NAMESPACE", "WORKLOAD", "EVERY", "KEEP", "TAKEN", "LATEST", "STORE", "STATE"]);
        for each @ Schedule { meta, spec, .. } in schedules {
            let view = session.engine.read(|cluster| view::schedule::view(cluster, each, Timestamp::now()));
            let latest = or_dash(view.latest.map(|it| format!("{:?}, {} ago", it.state, age(it.taken_at))));
            let state = match view.state.needs_admin() {
                true => format!("{:?}. {}", view.state, view.message),
                false => format!("{:?}", view.state),
            };
            let (every, taken) =
                (units::period(spec.every_seconds), if spec.stop { "stopped" } else { "live" });
            let store = &spec.store.url;
            table.row(&[&meta.namespace, &view.workload, &every, &spec.keep, &taken, &latest, store, &state]);
        }
        table.without_first_column_unless(scope.all_namespaces)
    };
    session.list(&scope.watch, &session.none_found(scope, "schedules"), find, table).await
}
