//! Which claims an archive fills when it is restored into another namespace, or under another name.

use super::Receipt;
use crate::{Cluster, Kind, Problem, Reason, Subject, cluster::ClaimPhase, group};

/// Returns the receipt with its claims named as those of `workload`. Its namespace stays the one that it is stored in.
pub fn for_workload(
    cluster: &Cluster,
    receipt: &Receipt,
    namespace: &str,
    workload: &Subject,
) -> Result<Receipt, Problem> {
    let present = group::resolve(cluster, namespace, workload).ok();
    let present =
        present.map(|group| Vec::from_iter(group.claims.iter().map(|claim| claim.meta.name.clone())));
    let guess = |claim: &String| match claim.rsplit_once(&receipt.workload.name) {
        _ if workload.kind == Kind::PersistentVolumeClaim && receipt.volumes.len() == 1 => {
            workload.name.clone()
        }
        Some((before, after)) if workload.kind != Kind::PersistentVolumeClaim => {
            format!("{before}{}{after}", workload.name)
        }
        _ => claim.clone(),
    };
    let mut renamed = receipt.clone();
    for volume in &mut renamed.volumes {
        volume.claim = match present.as_deref() {
            Some([only]) if receipt.volumes.len() == 1 => only.clone(),
            Some(claims) if claims.contains(&volume.claim) => continue,
            _ => guess(&volume.claim),
        };
    }
    let has = |claim: &String| renamed.volumes.iter().any(|volume| volume.claim == *claim);
    if let Some(unfilled) = present.iter().flatten().find(|claim| !has(claim)) {
        let remedy = "Name its claims as those of the archive, with at most the workload's name changed.";
        let message = format!("Nothing in the archive {} stands for the claim {unfilled}.", receipt.id);
        return Err(Problem::new(Reason::ForeignArchive, message, remedy));
    }
    if present.is_none() && workload.kind == Kind::PersistentVolumeClaim && receipt.volumes.len() > 1 {
        let message = format!(
            "The archive {} has {} claims, and {workload} is one.",
            receipt.id,
            receipt.volumes.len()
        );
        let remedy =
            "Apply a workload with as many and restore that, or take files with `drover archive get`.";
        return Err(Problem::new(Reason::ForeignArchive, message, remedy));
    }
    let is_sources = |claim: &&String| {
        namespace == receipt.namespace && receipt.volumes.iter().any(|it| it.claim == **claim)
    };
    if let Some(shared) = present.iter().flatten().find(is_sources) {
        let message = format!("{workload} uses the claim {shared}, which is the one that was archived.");
        return Err(Problem::new(
            Reason::InUse,
            message,
            "Give it a claim of its own, or restore without --from.",
        ));
    }
    let is_taken = |claim: &&String| {
        cluster.claims.get(namespace, claim).is_some_and(|it| it.phase != ClaimPhase::Pending)
    };
    if let Some(taken) =
        renamed.volumes.iter().map(|it| &it.claim).find(is_taken).filter(|_| present.is_none())
    {
        let message =
            format!("There is no {workload} in {namespace}, and the claim {taken} is another workload's.");
        return Err(Problem::new(
            Reason::InUse,
            message,
            "Apply the workload first, or name a new claim as pvc/NAME.",
        ));
    }
    Ok(renamed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{archive::receipt_of, archive::tests::archived_at, fixtures::*};

    #[test]
    fn another_name_never_leads_to_the_claim_that_was_archived() {
        let mut receipt = receipt_of(&archived_at(0)).unwrap().clone();
        let claim_for = |receipt: &Receipt, namespace, workload: &str| {
            let renamed = for_workload(&cluster(), receipt, namespace, &workload.parse().unwrap());
            renamed.map(|it| it.volumes[0].claim.clone()).map_err(|problem| problem.reason)
        };
        assert_eq!(claim_for(&receipt, "shop", "sts/staging").unwrap(), "data-staging-0");
        assert_eq!(claim_for(&receipt, "shop", "pvc/copy").unwrap(), "copy");
        assert_eq!(claim_for(&receipt, "test", "sts/db").unwrap(), CLAIM);
        receipt.workload.name = "web".into();
        assert_eq!(claim_for(&receipt, "shop", "deploy/staging"), Err(Reason::InUse));
        assert_eq!(claim_for(&receipt, "shop", "sts/db"), Err(Reason::InUse));
        receipt.volumes[0].claim = "elsewhere".into();
        assert_eq!(claim_for(&receipt, "shop", "sts/db").unwrap(), CLAIM);
    }
}
