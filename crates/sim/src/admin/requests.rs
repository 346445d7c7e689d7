//! Starting and steering operations. Like the command line, the admin sees the cluster as it is now.

use drover_model::{
    Cluster, Key, Migration, MoveRequest, OperationKind, Problem, Reason,
    archive::{self, ArchiveSpec, Consistency, Schedule, ScheduleSpec, moment, schedule},
    group, lock,
    migration::Control,
    names,
    plan::Question,
};

pub use crate::engine::client::Result;
use crate::{
    Simulation,
    checks::Consent,
    clock,
    engine::{client::problem, queries},
    trace::note,
    world::{
        api::{self, NODES, SCHEDULES},
        store,
        workloads::NAMESPACE,
    },
};

/// The record that a request becomes, unless another operation has the workload.
pub fn new_migration(cluster: &Cluster, request: &MoveRequest) -> Result<Migration> {
    let group = group::of_request(cluster, request)?;
    match lock::holder(cluster, &group).filter(|holder| !lock::yields(holder, request.operation())) {
        Some(holder) => Err(lock::refusal(holder)),
        None => record_of(request, lock::next_name_for(cluster, &group, request.operation())),
    }
}

pub fn record_of(request: &MoveRequest, name: String) -> Result<Migration> {
    Ok(Migration {
        api_version: names::API_VERSION.into(),
        kind: "Migration".into(),
        meta: api::meta(&Key::new(NAMESPACE, name)),
        spec: request.spec()?,
        status: Default::default(),
    })
}

impl Simulation {
    /// A plain move's request.
    pub fn request(&self, workload: usize, node: &str) -> MoveRequest {
        MoveRequest::new(NAMESPACE, self.world.workloads[workload].subject.clone(), Some(node.into()))
    }

    /// Starts a move, a restore or a recovery if its plan allows, and returns its record's name.
    pub fn migrate(&mut self, request: &MoveRequest) -> Result<String> {
        let record = new_migration(self.cluster(), request)?;
        self.check_plan(&record)?;
        self.create(record)
    }

    /// Creates the record with no check, as `kubectl apply` does.
    pub fn apply(&mut self, request: &MoveRequest) -> Result<String> {
        self.create(record_of(request, format!("applied-{}", self.world.now()))?)
    }

    pub fn archive(&mut self, workload: usize, stop: bool) -> Result<String> {
        let subject = self.world.workloads[workload].subject.clone();
        let group = group::resolve(self.cluster(), NAMESPACE, &subject)?;
        let key =
            Key::new(NAMESPACE, lock::next_name_for(self.cluster(), &group, OperationKind::of_archive(stop)));
        let mut spec = ArchiveSpec::new(subject, store::address(), stop);
        if moment::is_pausing_on(self.cluster()) && self.world.dice.one_in(3) {
            spec.options.consistency = Some(Consistency::OneMoment);
        }
        let record = spec.into_record(api::meta(&key), Default::default());
        self.check_plan(&record)?;
        self.create(record)
    }

    fn check_plan(&self, record: &Migration) -> Result {
        let group = group::of_record(self.cluster(), record)?;
        let plan = queries::survey(&self.world, self.cluster(), &group, &Question::of(record))?;
        plan.obstacles().next().cloned().map_or(Ok(()), Err)
    }

    fn create(&mut self, record: Migration) -> Result<String> {
        let (name, spec) = (record.meta.name.clone(), record.spec.clone());
        let (operation, workload) = (record.operation(), self.world.workload_named(&spec.workload.name));
        let versions = self.versions_named_by(&spec, workload);
        let Some(meta) = self.world.api.create(api::records(record.is_archive()), record) else {
            return problem(Reason::Conflict, "The name is taken.");
        };
        let restore = api::serial(meta);
        let consents = versions.into_iter().map(|(claim, version)| Consent { restore, claim, version });
        self.checker.ledgers[workload].consents.extend(consents);
        note!(self.world, "admin: asks for {name}, a {operation:?} {}", options(&spec));
        Ok(name)
    }

    pub fn control(&mut self, name: &str, control: Control) -> Result {
        let Some(record) = self.record(name) else {
            return problem(Reason::NotFound, "There is no such record.");
        };
        record.allows(control)?;
        if control == Control::Retry {
            archive::overtaken(self.cluster(), record).map_or(Ok(()), Err)?;
        }
        self.edit_record(name, control);
        Ok(())
    }

    /// Edits the spec with no check, as `kubectl patch` does.
    pub fn edit_record(&mut self, name: &str, control: Control) {
        let Some((resource, key)) =
            self.record(name).map(|it| (api::records(it.is_archive()), it.meta.key()))
        else {
            return;
        };
        note!(self.world, "admin: asks {name} to {control:?}");
        self.world.api.update(resource, &key, |Migration { spec, status, .. }| match control {
            Control::Retry => (spec.attempt, spec.cutover) = (status.attempt + 1, false),
            Control::Cancel => spec.cancel = true,
            Control::Cutover => spec.cutover = true,
        });
    }

    /// Makes a recovery of a restore with `kubectl patch`. The definition allows that along with a new attempt.
    pub fn edit_into_recovery(&mut self, name: &str) {
        note!(self.world, "admin: makes a recovery of {name}");
        self.world.api.update(api::MIGRATIONS, &Key::new(NAMESPACE, name), |Migration { spec, .. }| {
            spec.attempt += 1;
            spec.restore.iter_mut().for_each(|restore| restore.recover = true);
        });
    }

    pub fn delete_record(&mut self, name: &str) {
        if let Some((resource, key)) =
            self.record(name).map(|it| (api::records(it.is_archive()), it.meta.key()))
        {
            note!(self.world, "admin: deletes {name}");
            self.world.api.delete(resource, &key);
        }
    }

    pub fn drain(&mut self, node: &str) -> Result {
        if !self.cluster().is_online(node) {
            return Err(Problem::new(Reason::SourceUnreachable, format!("{node} is offline."), ""));
        }
        note!(self.world, "admin: drains {node}");
        let now = clock::timestamp(self.world.now());
        self.world.api.update(NODES, &Key::new("", node), |node| {
            node.cordoned = true;
            node.meta.annotations.insert(names::DRAIN.into(), now.to_string());
        });
        Ok(())
    }

    /// Lets archives pause their workloads.
    pub fn allow_pausing(&mut self) {
        let mut own = api::meta(&Key::new("", names::NAMESPACE));
        own.labels.insert(names::PAUSING_LABEL.into(), "true".into());
        for cluster in
            self.engines.iter_mut().map(|engine| &mut engine.view).chain([&mut self.world.api.objects])
        {
            cluster.namespaces.0.insert(own.key(), own.clone());
        }
    }

    /// Has the workload archived every ten seconds.
    pub fn schedule(&mut self, workload: usize, stop: bool, keep: u32) -> Result {
        let subject = &self.world.workloads[workload].subject;
        let meta = api::meta(&Key::new(NAMESPACE, &subject.name));
        let workload = schedule::lasting_subject(&group::resolve(self.cluster(), NAMESPACE, subject)?);
        note!(self.world, "admin: schedules archives of {workload}, and keeps {keep}");
        let spec =
            ScheduleSpec { stop, ..ScheduleSpec::new(Some(workload), store::address(), Some(10), keep) };
        self.world.api.create(SCHEDULES, Schedule::new(meta, spec));
        Ok(())
    }
}

/// The parts of a spec that are not at their defaults.
fn options(spec: &drover_model::migration::MigrationSpec) -> serde_json::Value {
    let mut options = serde_json::json!(spec);
    if let Some(fields) = options.as_object_mut() {
        fields.retain(|key, value| *value != false && !["workload", "attempt"].contains(&key.as_str()));
    }
    options
}
