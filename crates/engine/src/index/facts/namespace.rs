//! The names of the namespaces, so that a member's rights are found in one that is still empty.

use drover_model::{
    Cluster,
    cluster::{Meta, Table},
};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;

use crate::index::Indexed;

pub(crate) type NamespaceMeta = PartialObjectMeta<Namespace>;

impl Indexed for NamespaceMeta {
    type Fact = Meta;

    fn fact(&self) -> Meta {
        super::meta_without_annotations(&self.metadata)
    }

    fn table(cluster: &mut Cluster) -> &mut Table<Meta> {
        &mut cluster.namespaces
    }

    fn meta_of(fact: &Meta) -> &Meta {
        fact
    }
}
