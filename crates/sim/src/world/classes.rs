//! More storage classes: one that provisions folders, a CSI driver's, and one whose volumes were made by hand.

use drover_model::{
    Key,
    cluster::{Class, Meta, Volume},
    plan::LOCAL_PATH,
};

use super::{
    World,
    api::VOLUMES,
    disks::{Data, FULL_BYTES},
    driver,
    machines::NODES,
    provisioner::{affinity_to, new_volume},
    workloads::CLAIM_BYTES,
};

pub const PROVISIONED: &str = "fast";
pub const STATIC: &str = "ssd";
/// The folders of the free volumes are mount points, so they outlast a wipe.
pub const POOL: &str = "/pool";

impl World {
    /// Each node gets three free volumes. With `has_stranger`, the smallest on `b` holds someone else's files.
    pub fn add_classes(&mut self, has_stranger: bool) {
        let holds_data = self.dice.one_in(3);
        driver::install(self, holds_data);
        for (name, provisioner) in [(PROVISIONED, LOCAL_PATH), (STATIC, "kubernetes.io/no-provisioner")] {
            let meta = Meta { name: name.into(), ..Meta::default() };
            let class = Class { meta, provisioner: provisioner.into(), ..Class::default() };
            self.api.objects.classes.0.insert(class.meta.key(), class);
        }
        for (node, number) in (0..NODES.len()).flat_map(|node| (1..4).map(move |number| (node, number))) {
            let (name, path) = (format!("free-{}-{number}", NODES[node]), format!("{POOL}/{number}"));
            let is_strangers = has_stranger && (node, number) == (1, 1);
            let data = if is_strangers { self.disks.new_root(FULL_BYTES) } else { Data::EMPTY };
            self.disks.make(node, &path, data);
            let volume = new_volume(&name, path, &Key::new("", ""), number * CLAIM_BYTES);
            let affinity = affinity_to(NODES[node]);
            self.api.create(VOLUMES, Volume { claim: None, class: STATIC.into(), affinity, ..volume });
        }
    }
}
