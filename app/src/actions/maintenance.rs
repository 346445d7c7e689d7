//! Draining a node, bringing its workloads back, and retiring it.

use drover_model::units;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::moves::LIMIT,
    crate::address::Address,
    crate::backend::perform,
    drover_model::operations::{drain::DrainOptions, retire::RetirementStage},
    drover_service::{maintenance, nodes::NodeId},
};

use super::Outcome;
use super::field::{Field, explain, optional};
use crate::refusal::Refusal;

pub(crate) static KEEP: Field<Option<u64>> = Field {
    name: "options[keep]",
    parse: |text| optional(text, |text| Ok(units::parse_seconds(text).map_err(explain)?.ceil() as u64)),
};

/// The fields that the three dialogs share. Each shows only some of them.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DrainFields {
    to: String,
    limit: String,
    keep: String,
    evict: bool,
}

#[cfg(feature = "ssr")]
impl DrainFields {
    fn read(self) -> Result<DrainOptions, Refusal> {
        Ok(DrainOptions {
            target_node: Some(self.to).filter(|node| !node.is_empty()),
            bytes_per_second: LIMIT.read(&self.limit)?,
            keep_source_seconds: KEEP.read(&self.keep)?,
            evict: self.evict,
            ..DrainOptions::default()
        })
    }
}

#[server(prefix = "/fn", endpoint = "drain")]
pub async fn drain_node(node: String, #[server(default)] options: DrainFields) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let done = maintenance::drain(&caller, &node, &options.read()?).await?;
        Ok(Outcome::from(done).leading_to(&format!("/nodes/{node}")))
    })
    .await
}

#[server(prefix = "/fn", endpoint = "stop-drain")]
pub async fn stop_drain(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(maintenance::stop_drain(&caller, &node).await?.into()) }).await
}

#[server(prefix = "/fn", endpoint = "return")]
pub async fn start_return(node: String, #[server(default)] options: DrainFields) -> Result<Outcome, Refusal> {
    perform(
        |caller| async move { Ok(maintenance::start_return(&caller, &node, &options.read()?).await?.into()) },
    )
    .await
}

#[server(prefix = "/fn", endpoint = "stop-return")]
pub async fn stop_return(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(maintenance::stop_return(&caller, &node).await?.into()) }).await
}

/// `node` is `NAME/UID`. If the node has to be drained first, the dialog stays open and follows that.
#[server(prefix = "/fn", endpoint = "retire")]
pub async fn retire_node(
    node: String,
    #[server(default)] options: DrainFields,
    #[server(default)] given_up: Vec<String>,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let done = maintenance::retire(&caller, NodeId::parse(&node), &options.read()?, &given_up).await?;
        done.value.refusal().map_or(Ok(()), Err)?;
        let next = match done.value.stage {
            RetirementStage::Removed => Address::parse("/nodes"),
            _ => Address::parse(&format!("/nodes/{}", done.value.node)).asking("retire", &node),
        };
        Ok(Outcome { next: Some(next), ..done.into() })
    })
    .await
}
