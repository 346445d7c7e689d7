//! How Drover's pods reach a volume that has no folder on its node, and which image they run.

use crate::{
    Cluster,
    cluster::{Mount, Pod, Volume},
};

pub const DEFAULT_IMAGE: &str = "busybox:1.37";
const DOCKER_BUSYBOX: &str = "docker.io/library/busybox";
/// k3s's provisioner runs this, so k3s's bundle for air-gapped nodes has it.
const K3S_BUSYBOX: &str = "docker.io/rancher/mirrored-library-busybox";

pub fn of(cluster: &Cluster, volume: &Volume) -> Mount {
    let name = volume.meta.name.clone();
    match (volume.folder(), lender(cluster, volume)) {
        (Some(folder), _) => Mount::HostPath(folder.clone()),
        (None, Some(pod)) => Mount::Borrowed { pod_uid: pod.meta.uid.clone(), volume: name },
        (None, None) => Mount::View(name),
    }
}

/// Whether its driver may refuse a second pod, as OpenEBS's do. The volume of a driver that attaches cannot be borrowed,
/// since it is detached once the lender has gone.
pub(crate) fn is_for_one_pod(cluster: &Cluster, volume: &Volume) -> bool {
    let driver = volume.csi_driver.as_ref().and_then(|name| cluster.drivers.named(name));
    volume.is_node_local_csi() && !volume.is_block && driver.is_some_and(|driver| !driver.attaches)
}

/// The workload's pod that has such a volume mounted. The kubelet gives a pod its address only after its volumes.
fn lender<'a>(cluster: &'a Cluster, volume: &Volume) -> Option<&'a Pod> {
    let wanted = volume.claim.as_ref().filter(|_| is_for_one_pod(cluster, volume))?;
    let claim = cluster.claims.get(&wanted.namespace, &wanted.name);
    claim.filter(|claim| claim.volume.as_ref() == Some(&volume.meta.name))?;
    let home = cluster.home_of(volume)?;
    cluster.pods.within(&wanted.namespace).find(|pod| {
        pod.is_on(home) && pod.is_live() && pod.ip.is_some() && pod.shape.claims.contains(&wanted.name)
    })
}

/// Whether this is a recent busybox from its makers or from k3s's. Drover's pods run as root, so no other will do.
pub fn is_known_busybox(image: &str) -> bool {
    let minor = |tag: &str| tag.strip_prefix("1.")?.split(['.', '-']).next()?.parse::<u32>().ok();
    image.split_once(':').is_some_and(|(name, tag)| {
        [DOCKER_BUSYBOX, K3S_BUSYBOX].contains(&name) && minor(tag).is_some_and(|minor| minor >= 35)
    })
}

/// An image that the node has, so that it need pull none. A node lists only its fifty largest images, so k3s's is also
/// chosen if another node has it.
pub fn image_for<'a>(cluster: &'a Cluster, node: &str) -> &'a str {
    let own = cluster.nodes.named(node).map_or(&[][..], |node| &node.busybox_images);
    if own.iter().any(|image| image.ends_with(&format!("/{DEFAULT_IMAGE}"))) {
        return DEFAULT_IMAGE;
    }
    let mut others = cluster.nodes.all().flat_map(|node| &node.busybox_images);
    own.first()
        .or_else(|| others.find(|it| it.starts_with(K3S_BUSYBOX)))
        .map_or(DEFAULT_IMAGE, String::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::cluster;

    #[test]
    fn a_pod_runs_a_busybox_that_its_node_has() {
        let (k3s, docker) = (format!("{K3S_BUSYBOX}:1.36.1"), format!("{DOCKER_BUSYBOX}:1.37"));
        let strangers = [
            "evil.example/busybox:1.37",
            "docker.io/library/busybox:1.28",
            "docker.io/library/busybox@sha256:1",
        ];
        assert!(
            is_known_busybox(&k3s)
                && is_known_busybox(&docker)
                && !strangers.into_iter().any(is_known_busybox)
        );

        let mut cluster = cluster();
        assert_eq!(image_for(&cluster, "a"), DEFAULT_IMAGE);
        cluster.node_mut("a").busybox_images = vec![k3s.clone()];
        cluster.node_mut("b").busybox_images = vec![k3s.clone(), docker];
        assert_eq!(["a", "b", "c"].map(|node| image_for(&cluster, node)), [&k3s, DEFAULT_IMAGE, &k3s]);
    }
}
