//! `drover archive schedule` and `schedules`

use drover_engine::{Result, archives::WhichSchedule, lease};
use drover_model::{
    Cluster, Subject, Timestamp,
    archive::{Rehearse, Schedule, ScheduleSpec, Store, selection},
    cluster::LabelSelector,
    units, view,
};
use drover_service::archives;

use super::{StoreArgs, Taking};
use crate::cli::{
    output::{self, Table, age, or_dash},
    parse_name,
    session::{Scope, Session},
};

const DAY_SECONDS: f64 = 86_400.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "KIND/NAME", required_unless_present_any = ["name", "selector"])]
    pub workload: Option<String>,
    /// In place of a workload: all in the namespace whose controller, pods or claims have these labels
    #[arg(short = 'l', long, value_name = "LABELS", conflicts_with = "workload", requires = "name")]
    selector: Option<LabelSelector>,
    /// The schedule's name. A workload can have several schedules, and one of them without a name
    #[arg(long, value_parser = parse_name)]
    pub name: Option<String>,
    #[command(flatten)]
    pub store: StoreArgs,
    /// The time between archives [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    every: Option<f64>,
    /// In place of --every: minute, hour, day, month and weekday, as in '30 3 * * *'
    #[arg(long, value_name = "TIME", conflicts_with = "every")]
    cron: Option<String>,
    /// The zone of --cron, and of the days that are kept, as in Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE", alias = "timezone")]
    time_zone: Option<String>,
    /// How many of the newest good archives to keep. Older ones that this schedule took are deleted
    #[arg(long, value_name = "COUNT", default_value_t = 7, alias = "keep-last")]
    keep: u32,
    /// Also keep one for each of so many days
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    keep_daily: u32,
    /// Also keep one for each of so many weeks
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    keep_weekly: u32,
    /// Also keep one for each of so many months
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    keep_monthly: u32,
    /// Restore the newest archive into a scratch volume from time to time, and run this check there with sh
    #[arg(long, value_name = "COMMAND")]
    rehearse: Option<String>,
    /// The image for that check [default: that of the workload's first container]
    #[arg(long, value_name = "IMAGE", requires = "rehearse")]
    rehearse_image: Option<String>,
    /// The time between rehearsals [default: 7d]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds, requires = "rehearse")]
    rehearse_every: Option<f64>,
    /// End the schedule, and keep its archives
    #[arg(long, conflicts_with_all = ["store", "every", "cron", "keep", "stop", "rehearse"])]
    pub off: bool,
    #[command(flatten)]
    taking: Taking,
}

impl Args {
    pub(crate) fn spec(&self, store: Store) -> Result<ScheduleSpec> {
        let every = self.cron.is_none().then(|| self.every.unwrap_or(DAY_SECONDS) as u64);
        let rehearse = |command| Rehearse {
            command,
            image: self.rehearse_image.clone(),
            every_seconds: self.rehearse_every.map(|seconds| seconds as u64),
        };
        Ok(ScheduleSpec {
            selector: self.selector.clone(),
            stop: self.taking.stop,
            options: self.taking.options(),
            cron: self.cron.clone(),
            time_zone: self.time_zone.clone(),
            keep_daily: self.keep_daily,
            keep_weekly: self.keep_weekly,
            keep_monthly: self.keep_monthly,
            rehearse: self.rehearse.clone().map(rehearse),
            ..ScheduleSpec::new(
                self.workload.as_deref().map(str::parse).transpose()?,
                store,
                every,
                self.keep,
            )
        })
    }
}

pub(super) async fn set(session: &Session, args: Args) -> Result<()> {
    if args.off {
        return end(session, args).await;
    }
    let spec = args.spec(args.store.or_default(session)?)?;
    let subject = subject_of(&spec);
    let schedule =
        archives::schedule(&session.caller, &session.namespace, args.name.as_deref(), spec).await?.value;
    session.show(&schedule, |Schedule { spec, .. }| {
        let how = session.engine.read(|cluster| view::schedule::manner(cluster, spec));
        let (when, kept) = (spec.timing_in_words(), spec.retention_in_words());
        output::line(format_args!("{subject} is archived {how} {when}, keeping {kept}."))
    });
    if let Some(labels) = &schedule.spec.selector
        && !session
            .engine
            .read(|cluster| selection::selects_any(cluster, &session.namespace, &labels.selector()))
    {
        output::note(format_args!(
            "warning: No workload in {} has {labels} now, so nothing is archived.",
            session.namespace
        ));
    }
    if !lease::has_leader(&session.engine).await? {
        output::note("No engine is running, so no archive is taken yet. Run `drover serve`.");
    }
    Ok(())
}

async fn end(session: &Session, Args { workload, name, .. }: Args) -> Result<()> {
    let subject: Subject;
    let which = match &name {
        Some(name) => WhichSchedule::Named(name),
        None => {
            subject = workload.unwrap_or_default().parse()?;
            WhichSchedule::Of(&subject)
        }
    };
    let done = archives::unschedule(&session.caller, &session.namespace, which).await?;
    session.show(&done.value, |_| output::line(&done.message));
    Ok(())
}

fn subject_of(spec: &ScheduleSpec) -> String {
    spec.selector
        .as_ref()
        .map_or_else(|| or_dash(spec.workload.as_ref()), |labels| format!("Each workload with {labels}"))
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
        let headings = [
            "NAMESPACE",
            "WORKLOAD",
            "EVERY",
            "KEEP",
            "TAKEN",
            "LATEST",
            "STORE",
            "NAME",
            "REHEARSED",
            "STATE",
        ];
        let mut table = Table::new(&headings);
        session.engine.read(|cluster| schedules.iter().for_each(|each| add_row(&mut table, cluster, each)));
        table.without_first_column_unless(scope.all_namespaces)
    };
    session.list(&scope.watch, &session.none_found(scope, "schedules"), find, table).await
}

fn add_row(table: &mut Table, cluster: &Cluster, schedule @ Schedule { meta, spec, status, .. }: &Schedule) {
    let view = view::schedule::view(cluster, schedule, Timestamp::now());
    let (workload, state) = match &view {
        Some(view) if view.state.needs_admin() => {
            (view.workload.to_string(), format!("{:?}. {}", view.state, view.message))
        }
        Some(view) => (view.workload.to_string(), format!("{:?}", view.state)),
        None => (or_dash(spec.selector.as_ref()), status.message.clone()),
    };
    let latest =
        view.and_then(|view| view.latest).map(|it| format!("{:?}, {} ago", it.state, age(it.taken_at)));
    let passed =
        schedule.rehearsal().and_then(|it| it.last_passed_time).map(|time| format!("{} ago", age(time)));
    table.row(&[
        &meta.namespace,
        &workload,
        &spec.every_seconds.map_or_else(|| spec.timing_in_words(), units::period),
        &spec.retention_in_words(),
        &view::schedule::manner(cluster, spec),
        &or_dash(latest),
        &spec.store.label(),
        &meta.name,
        &or_dash(passed.or(spec.rehearse.as_ref().map(|_| "never".into()))),
        &state,
    ]);
}
