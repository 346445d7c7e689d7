//! An engine's requests to the API server, with the conditions that the real ones carry.

use std::fmt;

use drover_model::{Cluster, Key, Problem, Reason, cluster::Version};

use super::{Act, Deed, Log};
use crate::{
    clock::Time,
    world::{
        World,
        api::{Object, PODS, Resource},
    },
};

pub type Result<T = ()> = std::result::Result<T, Problem>;

pub struct Client<'a> {
    pub id: usize,
    pub world: &'a mut World,
    pub view: &'a mut Cluster,
    pub log: &'a mut Log,
    pub is_cut_off: bool,
    pub loses_reply: &'a mut bool,
    /// When the request that is being made was decided on.
    pub decided_at: Time,
}

/// What must be as the engine saw it for a write to land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    None,
    SameUid,
    SameVersion,
}

/// One write, as an audit log has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub verb: String,
    /// With its subresource, as in `pods/eviction`.
    pub resource: String,
    pub name: String,
    pub condition: Condition,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let condition = match self.condition {
            Condition::None => "",
            Condition::SameUid => ", if it has the same UID",
            Condition::SameVersion => ", if it is unchanged",
        };
        write!(f, "{} {} {}{condition}", self.verb, self.resource, self.name)
    }
}

pub fn problem<T>(reason: Reason, message: &str) -> Result<T> {
    Err(Problem::new(reason, message, ""))
}

pub fn unless(reason: Reason, result: Result) -> Result {
    result.or_else(|problem| if problem.reason == reason { Ok(()) } else { Err(problem) })
}

impl Client<'_> {
    /// Makes one request, unless the API server is out of reach.
    pub fn request<T>(&mut self, decided_at: Time, make: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.is_cut_off {
            return problem(Reason::ClusterUnreachable, "The API server does not answer.");
        }
        self.decided_at = decided_at;
        let result = make(self);
        match std::mem::take(self.loses_reply) {
            true => problem(Reason::ClusterUnreachable, "The reply was lost."),
            false => result,
        }
    }

    pub fn did(&mut self, what: Act) {
        self.log.deeds.push(Deed { what, decided_at: self.decided_at });
    }

    pub fn audit(&mut self, verb: &str, resource: &str, key: &Key, condition: Condition) {
        if let Some(audit) = &mut self.log.audit {
            audit.push(Request {
                verb: verb.into(),
                resource: resource.into(),
                name: key.name.clone(),
                condition,
            });
        }
    }

    /// The object as the API server has it, if that meets the condition.
    pub fn find<T: Object>(
        &self,
        resource: &Resource<T>,
        version: &Version,
        condition: Condition,
    ) -> Result<&T> {
        let Some(object) = self.world.api.get(resource, &version.key) else {
            return problem(Reason::NotFound, "The object is gone.");
        };
        let is_changed = object.meta().resource_version != version.resource_version;
        if object.meta().uid != version.uid || condition == Condition::SameVersion && is_changed {
            return problem(Reason::Conflict, "The object has changed.");
        }
        Ok(object)
    }

    /// Returns whether it made the object. The view learns of that only from its watch.
    pub fn create_if_absent<T: Object>(&mut self, resource: &'static Resource<T>, object: T) -> bool {
        let key = object.meta().key();
        let is_new = self.world.api.create(resource, object).is_some();
        if is_new {
            self.audit("create", resource.plural, &key, Condition::None);
        }
        is_new
    }

    /// A patch that changes nothing makes no new version.
    pub fn patch<T: Object>(
        &mut self,
        resource: &'static Resource<T>,
        version: &Version,
        condition: Condition,
        change: impl FnOnce(&mut T),
    ) -> Result {
        let found = self.find(resource, version, condition)?;
        let mut changed = found.clone();
        change(&mut changed);
        if changed != *found {
            self.world.api.update(resource, &version.key, |object| *object = changed);
        }
        self.audit("patch", resource.plural, &version.key, condition);
        self.refresh(resource, &version.key);
        Ok(())
    }

    pub fn delete<T: Object>(
        &mut self,
        resource: &'static Resource<T>,
        version: &Version,
        condition: Condition,
    ) -> Result {
        let found = self.find(resource, version, condition).map(drop);
        if found.is_ok() {
            self.world.api.delete(resource, &version.key);
            self.audit("delete", resource.plural, &version.key, condition);
            self.refresh(resource, &version.key);
        }
        unless(Reason::NotFound, found)
    }

    pub fn delete_pod(&mut self, pod: &Version, condition: Condition, has_grace: bool) -> Result {
        let found = self.find(PODS, pod, condition).map(Object::meta).map(|meta| meta.is_deleting());
        if let Ok(was_deleting) = found {
            if has_grace {
                self.world.api.delete_pod(&pod.key)
            } else {
                self.world.api.delete_pod_at_once(&pod.key)
            }
            if !was_deleting {
                self.did(Act::Stopped { pod: pod.uid.clone() });
            }
            self.audit("delete", PODS.plural, &pod.key, condition);
            self.refresh(PODS, &pod.key);
        }
        unless(Reason::NotFound, found.map(drop))
    }

    /// Takes in the reply to a write. It adds nothing, since the watch may have seen the object deleted since.
    pub fn refresh<T: Object>(&mut self, resource: &Resource<T>, key: &Key) {
        let reply = self.world.api.get(resource, key).filter(|_| !*self.loses_reply);
        if let Some((held, reply)) = (resource.table_mut)(self.view).0.get_mut(key).zip(reply)
            && held.meta().uid == reply.meta().uid
            && held.meta().resource_version != reply.meta().resource_version
        {
            held.clone_from(reply);
        }
    }
}
