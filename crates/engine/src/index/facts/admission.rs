//! Admission's own objects. Only their metadata is fetched, so no token ever reaches the index.

use drover_model::{
    Cluster,
    admission::{RECORD_LABEL, gate::SYSTEM_NAMESPACE},
    cluster::{Meta, Table},
    names,
};
use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    core::v1::{ConfigMap, Secret},
};
use kube::{Api, Client, core::PartialObjectMeta};

use crate::index::Indexed;

pub(crate) type PolicyMeta = PartialObjectMeta<ValidatingAdmissionPolicy>;
pub(crate) type BindingMeta = PartialObjectMeta<ValidatingAdmissionPolicyBinding>;
pub(crate) type TokenMeta = PartialObjectMeta<Secret>;
pub(crate) type NoteMeta = PartialObjectMeta<ConfigMap>;

macro_rules! recorded {
    ($object:ty => $table:ident, $api:expr) => {
        impl Indexed for $object {
            type Fact = Meta;
            const ADMISSION_LABEL: Option<&str> = Some(RECORD_LABEL);

            fn fact(&self) -> Meta {
                super::meta(&self.metadata)
            }

            fn table(cluster: &mut Cluster) -> &mut Table<Meta> {
                &mut cluster.admission.$table
            }

            fn meta_of(fact: &Meta) -> &Meta {
                fact
            }

            fn api(client: Client) -> Api<Self> {
                $api(client)
            }
        }
    };
}

recorded!(PolicyMeta => policies, Api::all);
recorded!(BindingMeta => bindings, Api::all);
recorded!(TokenMeta => invitations, |client| Api::namespaced(client, SYSTEM_NAMESPACE));
recorded!(NoteMeta => notes, |client| Api::namespaced(client, names::NAMESPACE));
