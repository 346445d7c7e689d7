//! What an admin does with standbys.

use drover_model::{
    Key, Reason,
    cluster::Taint,
    group, names, recovery,
    standby::{self, Standby, StandbyPhase, StandbySpec},
};

use super::requests::Result;
use crate::{
    Simulation,
    clock::SECOND,
    engine::client::problem,
    trace::note,
    world::{
        api::{self, STANDBYS},
        machines::NODES,
        workloads::NAMESPACE,
    },
};

impl Simulation {
    /// The spec of a plain standby.
    pub fn standby_spec(&self, workload: usize, node: &str) -> StandbySpec {
        StandbySpec::new(self.world.workloads[workload].subject.clone(), node)
    }

    /// Creates the workload's standby, or gives the one that it has this spec. Returns whether it gets Ready in a minute.
    pub fn keep_standby(&mut self, spec: StandbySpec) -> Result<bool> {
        group::resolve(self.cluster(), NAMESPACE, &spec.workload)?;
        note!(self.world, "admin: keeps a standby {}", serde_json::json!(spec));
        let key = match standby::of_workload(self.cluster(), NAMESPACE, &spec.workload) {
            Some(standby) => standby.meta.key(),
            None => Key::new(NAMESPACE, &spec.workload.name),
        };
        self.world.api.create(STANDBYS, Standby::new(api::meta(&key), spec.clone()));
        self.world.api.update(STANDBYS, &key, |standby| standby.spec = spec);
        let is_ready = |it: &Standby| it.status.phase == StandbyPhase::Ready;
        Ok(self.run_until(60 * SECOND, |it| it.cluster().standbys.0.get(&key).is_none_or(is_ready)))
    }

    pub(super) fn keep_any_standby(&mut self, workload: usize, home: usize) -> Result {
        let node = self.world.dice.pick((0..NODES.len()).filter(|node| *node != home)).unwrap_or(0);
        let (plain, dice) = (self.standby_spec(workload, NODES[node]), &mut self.world.dice);
        let spec = StandbySpec {
            swap_roles: dice.one_in(2),
            track_writes: dice.one_in(4).then_some(true),
            failover_within_seconds: (!dice.one_in(3)).then_some(300),
            ..plain
        };
        self.keep_standby(spec).map(drop)
    }

    pub(crate) fn delete_any_standby(&mut self) -> Result {
        let Some(key) = self.world.dice.pick(self.world.api.objects.standbys.0.keys().cloned()) else {
            return problem(Reason::NotFound, "There is no standby.");
        };
        note!(self.world, "admin: deletes the standby {key}");
        let keeps_copy = self.world.dice.one_in(2).then(|| (names::KEEP_COPY.into(), "true".into()));
        self.world.api.update(STANDBYS, &key, |standby| standby.meta.annotations.extend(keeps_copy));
        self.world.api.delete(STANDBYS, &key);
        Ok(())
    }

    /// Does what an admin's own fencing does: it cuts the power, and then taints the node.
    pub fn fence(&mut self, node: &str) {
        self.power_off(node);
        self.admin.has_lasting_damage = true;
        note!(self.world, "admin: taints {node} as out of service");
        let taint = Taint {
            key: recovery::OUT_OF_SERVICE_TAINT.into(),
            value: String::new(),
            effect: "NoExecute".into(),
        };
        self.world.api.update(api::NODES, &Key::new("", node), |node| node.taints.push(taint));
    }
}
