//! What the workload's manifests say of its volumes, which a move outdates.

use crate::{
    Problem, Reason,
    cluster::{Claim, Volume},
};

/// The edit that a claim's manifest needs after the move. `new` is the new volume's name, once it has one.
pub(crate) fn warning(claim: &Claim, volume: &Volume, new: Option<&str>) -> Option<Problem> {
    let (name, namespace, old) = (&claim.meta.name, &claim.meta.namespace, &volume.meta.name);
    let is_hand_made = !volume.is_provisioned();
    let drop_volume =
        format!("discard the kept copy and remove the PersistentVolume {old} from the manifest");
    let new = new.map_or_else(
        || format!("the name that `kubectl get pvc -n {namespace} {name} -o jsonpath={{.spec.volumeName}}` then prints"),
        Into::into,
    );
    let (message, remedy) = match (claim.volume_pinned_by_manifest, is_hand_made) {
        _ if volume.is_placeholder() => return None,
        (false, false) => return None,
        (false, true) => (
            format!(
                "The volume {old} was made by hand, and will hold a stale copy. If its manifest is installed anew, the workload waits."
            ),
            format!("Afterwards, {drop_volume}."),
        ),
        (true, _) => (
            format!(
                "The manifest of the claim {name} names its volume, so applying or upgrading it fails after the move, and if it is installed anew the workload waits."
            ),
            format!(
                "Afterwards, change its `volumeName: {old}` to {new}.{}",
                if is_hand_made { format!(" Then {drop_volume}.") } else { String::new() }
            ),
        ),
    };
    Some(Problem::new(Reason::Pinned, message, remedy))
}
