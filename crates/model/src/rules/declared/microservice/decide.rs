//! The next write for a Microservice, and what its status is meanwhile.

use super::{ChildKind, Microservice, MicroserviceStatus, State, Stuck, Wanted};
use crate::{
    Cluster, Problem, Reason,
    cluster::{Controller, Pod, Version},
    declared::{Report, Survey, Verdict},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It fails if anything has that name.
    Create(Wanted),
    /// If the revision is new, the refusal [`says_immutable`], and a dry run accepts the new child, this one is removed.
    Update(Wanted, Child),
    /// If there is a successor, the child is deleted only after a dry run has accepted that successor.
    Remove { child: Child, successor: Option<Wanted> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub kind: ChildKind,
    pub version: Version,
    /// The one that was last applied to it.
    pub revision: Option<String>,
    pub removal: Removal,
}

/// The next step in removing a child without deleting a claim.
#[derive(Clone, Debug, PartialEq)]
pub enum Removal {
    /// Has a StatefulSet retain its claims. Until then it would own them again at once.
    RetainClaims,
    /// The sentence gives the reason.
    Wait(String),
    /// Takes its claims out of its ownership, and deletes it.
    Delete {
        /// It stays until its pods have stopped, so that they never share a claim with its successor's.
        pods_first: bool,
    },
}

pub fn decide(survey: &Survey, service: &Microservice) -> Verdict<MicroserviceStatus, Action> {
    let mut status = service.status.clone();
    if service.meta.is_deleting() {
        return Verdict { status, action: None };
    }
    status.observed_generation = service.generation;
    // A CloneSet that cannot be seen may still be there.
    let blindness = survey.cluster.unreadable.get("CloneSet").filter(|why| why.reason != Reason::NotFound);
    if let Some(why) = blindness.filter(|_| [service.kind, status.kind].contains(&Some(ChildKind::CloneSet)))
    {
        status.set(State::Unknown, "Unreadable", why.to_string());
        return Verdict { status, action: None };
    }
    status.kind = service.kind;
    let action = next(survey, service, &mut status).unwrap_or_else(|problem| {
        status.fail(&problem);
        None
    });
    if status.condition != State::Failure {
        service.placement.misread_ports().for_each(|note| status.message += &format!(" {note}"));
    }
    Verdict { status, action }
}

fn next(
    survey: &Survey,
    service: &Microservice,
    status: &mut MicroserviceStatus,
) -> Result<Option<Action>, Problem> {
    let (cluster, meta) = (survey.cluster, &service.meta);
    let mut surplus = survey.children_of(meta);
    let is_wanted = |(kind, child): &mut (ChildKind, &Controller)| {
        Some(*kind) == service.kind && child.meta.name == meta.name
    };
    let own = surplus.extract_if(.., is_wanted).next().map(|(_, child)| child);
    let count = |part: fn(&Controller) -> u32| own.map_or(0, part);
    (status.updated_replicas, status.ready_replicas) =
        (count(|c| c.rollout.updated), count(|c| c.rollout.ready));

    let wanted = service.wanted.as_ref().map_err(Clone::clone)?;
    let kind = wanted.kind;
    (status.revision, status.replicas) = (wanted.revision.clone(), wanted.replicas);
    check_surroundings(cluster, service, wanted, own.is_some())?;

    let mut progress = |reason, message: String| status.set(State::Progressing, reason, message);
    if let Some((old_kind, old)) = surplus.iter().find(|(_, old)| !old.meta.is_deleting()) {
        progress(
            "Replacing",
            format!("Removing the {old_kind:?} {}, which is no longer wanted.", old.meta.name),
        );
        let successor = own.is_none().then(|| wanted.clone());
        return Ok(Some(Action::Remove { child: child(cluster, *old_kind, old), successor }));
    }
    let Some(own) = own.filter(|own| !own.meta.is_deleting()) else {
        if let Some((old_kind, old)) = own.map(|own| (kind, own)).or(surplus.first().copied()) {
            progress(
                "Replacing",
                format!("Waiting for the pods of the old {old_kind:?} {} to stop.", old.meta.name),
            );
            return Ok(None);
        }
        progress("RollingOut", unobserved(kind));
        return Ok(Some(Action::Create(wanted.clone())));
    };
    let rollout = &own.rollout;
    if rollout.revision.as_ref() != Some(&wanted.revision)
        || rollout.generation != service.status.child_generation
    {
        progress("RollingOut", unobserved(kind));
        return Ok(Some(Action::Update(wanted.clone(), child(cluster, kind, own))));
    }
    report_rollout(survey, service, kind, own, status);
    Ok(None)
}

/// Nothing is applied that could not run, so the pods that do run are left as they are.
fn check_surroundings(
    cluster: &Cluster,
    service: &Microservice,
    wanted: &Wanted,
    is_own: bool,
) -> Result<(), Problem> {
    let (declared, kind) = (&cluster.declared, wanted.kind);
    if kind == ChildKind::CloneSet && cluster.unreadable.contains_key("CloneSet") {
        let message = "OpenKruise is not installed: the cluster has no CloneSet in apps.kruise.io/v1alpha1.";
        return Err(Problem::new(
            Reason::DefinitionMissing,
            message,
            "Install it, and this goes on by itself.",
        ));
    }
    if !is_own && kind.find(cluster, &service.meta).is_some() {
        let message =
            format!("The {kind:?} {} exists, and this Microservice did not make it.", service.meta.name);
        return Err(Problem::new(
            Reason::NameTaken,
            message,
            "Delete that, or declare this under another name.",
        ));
    }
    let is_missing = |class: &&String| {
        declared.priority_classes.named(class).is_none() && !cluster.unreadable.contains_key("PriorityClass")
    };
    match wanted.priority_class.as_ref().filter(is_missing) {
        None => Ok(()),
        Some(class) => {
            let value = class.strip_prefix("drover-priority-").unwrap_or("N");
            Err(Problem::new(
                Reason::PriorityClassMissing,
                format!("There is no PriorityClass {class}."),
                format!("Create it with `kubectl create priorityclass {class} --value={value}`."),
            ))
        }
    }
}

fn report_rollout(
    survey: &Survey,
    service: &Microservice,
    kind: ChildKind,
    own: &Controller,
    status: &mut MicroserviceStatus,
) {
    let (rollout, wanted) = (&own.rollout, own.replicas);
    if rollout.observed_generation < rollout.generation {
        return status.set(State::Progressing, "RollingOut", unobserved(kind));
    }
    if [rollout.pods, rollout.updated, rollout.ready] == [wanted; 3] {
        return status.set(
            State::Available,
            "Available",
            format!("{wanted} of {wanted} replicas are updated and ready."),
        );
    }
    let mut message = format!("Of {wanted} wanted, {} updated and {} ready.", rollout.updated, rollout.ready);
    if rollout.pods > wanted {
        message += &format!(" {} more yet to go.", rollout.pods - wanted);
    }
    let (cause, words) = match (worst_pod(survey, service, kind), &rollout.failure) {
        (Some((cause, pod, trouble)), _) => (cause, format!(" The pod {}: {trouble}", pod.meta.name)),
        (None, Some(failure)) => {
            (Some(Stuck::PodsRefused), format!(" {}", crate::problem::sentence(failure)))
        }
        (None, None) => (None, String::new()),
    };
    let reason = cause.map_or("RollingOut".into(), |cause| format!("{cause:?}"));
    status.set(State::Progressing, &reason, message + &words);
}

/// The pod that says most about why the rollout is not done, and whether waiting will not mend that.
fn worst_pod<'a>(
    survey: &Survey<'a>,
    service: &Microservice,
    kind: ChildKind,
) -> Option<(Option<Stuck>, &'a Pod, String)> {
    let pods = survey.pods_of(&service.meta).into_iter().filter_map(|pod| {
        let is_stranded = survey.offline_node_of(pod).is_some();
        // A StatefulSet replaces no pod until that has gone, which a dead node never reports.
        let counts = pod.is_live() && !pod.ready || is_stranded && kind == ChildKind::StatefulSet;
        let cause = match () {
            () if is_stranded => Some(Stuck::NodeOffline),
            () if pod.crash().is_some() => Some(Stuck::Crashing),
            () if pod.image_error().is_some() => Some(Stuck::ImagePull),
            () => pod.node.is_none().then_some(Stuck::Unschedulable),
        };
        Some((cause, pod, counts.then(|| survey.trouble_of(pod))??))
    });
    pods.min_by_key(|(cause, ..)| (cause.is_none(), *cause))
}

fn unobserved(kind: ChildKind) -> String {
    format!("Waiting for the {kind:?} to observe the wanted revision.")
}

fn child(cluster: &Cluster, kind: ChildKind, child: &Controller) -> Child {
    let (meta, rollout) = (&child.meta, &child.rollout);
    let is_its = |claim: &String| {
        let is_from = |template: &str| claim.starts_with(&format!("{template}-{}-", meta.name));
        child.template.claims.contains(claim)
            || child.claim_templates.iter().any(|template| is_from(&template.name))
    };
    let mut moves = cluster.migrations.within(&meta.namespace).filter(|each| each.is_active());
    let removal = if let Some(moving) =
        moves.find(|each| each.status.volumes.iter().any(|v| is_its(&v.claim)))
    {
        Removal::Wait(format!("Waiting for the migration {} to end.", moving.meta.name))
    } else if rollout.takes_claims_along {
        Removal::RetainClaims
    } else if kind == ChildKind::StatefulSet
        && !child.claim_templates.is_empty()
        && rollout.observed_generation < rollout.generation
    {
        Removal::Wait(format!("Waiting for the old StatefulSet {} to let go of its claims.", meta.name))
    } else {
        Removal::Delete { pods_first: !child.template.claims.is_empty() || !child.claim_templates.is_empty() }
    };
    Child { kind, version: meta.version(), revision: rollout.revision.clone(), removal }
}

/// Whether the API server refused an update because a field of the spec cannot be changed.
/// An admin's policy that says so is a rule, which a replacement must not get around.
pub fn says_immutable(refusal: &Problem) -> bool {
    let text = &refusal.message;
    let is_policy = text.contains("ValidatingAdmissionPolicy") || text.contains("admission webhook");
    let is_frozen = |kind| text.contains(&format!("updates to {kind} spec for fields other than"));
    refusal.reason == Reason::AdmissionRefused
        && (is_frozen("cloneset")
            || !is_policy
                && !text.contains("metadata.uid")
                && (is_frozen("statefulset") || text.contains("is immutable")))
}
