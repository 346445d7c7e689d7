//! What an admin has asked of a node, as its annotations store it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Cluster, Kind, Migration, MoveRequest, Problem, Reason, Subject,
    cluster::Node,
    migration::{Side, Storage},
    names, plan, units,
};

/// How long a move or an eviction that was refused waits for its next turn.
const RETRY_SECONDS: f64 = 20.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Direction {
    /// A drain takes workloads off the node.
    #[default]
    Away,
    /// A return brings back what drains have taken.
    Home,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct DrainOptions {
    /// The node for every move. By default they are spread.
    pub target_node: Option<String>,
    #[serde(skip_serializing_if = "Storage::is_unchanged")]
    pub storage: Storage,
    pub bytes_per_second: Option<u64>,
    /// Discard the copy that each move leaves, this long after its success.
    pub keep_source_seconds: Option<u64>,
    /// Also evict the pods that have no data on the node.
    pub evict: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub node: String,
    pub direction: Direction,
    pub options: DrainOptions,
    /// An order that is only proposed has no such time.
    pub started_at: Option<Timestamp>,
    pub by: String,
    /// What marks a move as part of this very order.
    pub mark: String,
    /// What only an attempt could find out, by namespace and workload.
    refusals: BTreeMap<String, Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Refusal {
    at: Timestamp,
    problem: Problem,
}

/// When the node's present drain was asked for.
pub fn started_at(node: &Node) -> Option<Timestamp> {
    node.meta.annotation(names::DRAIN)?.parse().ok()
}

impl Direction {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Away => "drain",
            Self::Home => "return",
        }
    }

    pub(super) fn annotation(self) -> &'static str {
        match self {
            Self::Away => names::DRAIN,
            Self::Home => names::RETURN,
        }
    }

    /// The node whose drain, or return, has started the move.
    pub fn node_of(self, migration: &Migration) -> Option<&str> {
        Some(migration.meta.annotation(self.annotation())?.split_once('@')?.0)
    }
}

impl Order {
    /// The node's running order. One that an earlier release began has no options.
    pub fn of(node: &Node) -> Option<Self> {
        fn stored<T: DeserializeOwned + Default>(node: &Node, key: &str) -> T {
            node.meta.annotation(key).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
        }
        [Direction::Away, Direction::Home].into_iter().find_map(|direction| {
            let since = node.meta.annotation(direction.annotation())?;
            Some(Self {
                node: node.meta.name.clone(),
                direction,
                started_at: Some(since.parse().ok()?),
                options: stored(node, names::DRAIN_OPTIONS),
                by: node.meta.annotation(names::REQUESTED_BY).unwrap_or_default().into(),
                mark: format!("{}@{since}", node.meta.name),
                refusals: stored(node, names::DRAIN_REFUSALS),
            })
        })
    }

    /// The order that a request stands for. That is the running one, unless the request has other options.
    pub fn asked(node: &Node, direction: Direction, options: &DrainOptions) -> Self {
        let is_meant = |running: &Self| {
            running.direction == direction && [&running.options, &DrainOptions::default()].contains(&options)
        };
        Self::of(node).filter(is_meant).unwrap_or_else(|| Self {
            node: node.meta.name.clone(),
            direction,
            options: options.clone(),
            started_at: None,
            by: String::new(),
            mark: String::new(),
            refusals: BTreeMap::new(),
        })
    }

    /// Refuses options that make no sense, whatever the state of the nodes.
    pub fn check(&self, cluster: &Cluster) -> Result<(), Problem> {
        let invalid = |message: String, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        match (self.direction, &self.options.target_node) {
            (Direction::Home, target) if target.is_some() || self.options.evict => {
                return invalid("A return takes no target, and evicts nothing.".into(), "Leave those out.");
            }
            (Direction::Away, Some(target)) if *target == self.node => {
                return invalid(format!("{target} cannot be drained to itself."), "Choose another node.");
            }
            // A running drain whose target has been removed shows that as each workload's problem.
            (Direction::Away, Some(target)) if self.started_at.is_none() => drop(cluster.node(target)?),
            _ => {}
        }
        if let Some(problem) =
            plan::unknown_class(cluster, &self.options.storage).filter(|_| self.started_at.is_none())
        {
            return Err(problem);
        }
        let any = self.request("", &Subject::new(Kind::Pod, ""));
        MoveRequest { target_node: Some(String::new()), ..any }.spec().map(drop)
    }

    /// Refuses to begin if a node that every move needs is of no use now.
    pub fn permit(&self, cluster: &Cluster) -> Result<(), Problem> {
        self.check(cluster)?;
        if self.direction == Direction::Away && !cluster.is_online(&self.node) {
            return Err(plan::unreachable(Side::Source, &self.node, "is offline"));
        }
        let Some(target) = self.target() else { return Ok(()) };
        let obstacles = plan::closed_to_all(cluster, cluster.node(target)?);
        obstacles.into_iter().find(|problem| !self.lifts(problem)).map_or(Ok(()), Err)
    }

    /// A return begins by lifting its node's cordon.
    pub(super) fn lifts(&self, problem: &Problem) -> bool {
        self.direction == Direction::Home && problem.reason == Reason::Cordoned
    }

    /// The one node that all of its moves go to, if there is one.
    pub(super) fn target(&self) -> Option<&str> {
        match self.direction {
            Direction::Away => self.options.target_node.as_deref(),
            Direction::Home => Some(&self.node),
        }
    }

    pub(super) fn request(&self, namespace: &str, workload: &Subject) -> MoveRequest {
        MoveRequest {
            storage: self.options.storage.clone(),
            bytes_per_second: self.options.bytes_per_second,
            keep_source_seconds: self.options.keep_source_seconds,
            ..MoveRequest::new(namespace, workload.clone(), self.target().map(Into::into))
        }
    }

    pub(super) fn has_started(&self, migration: &Migration) -> bool {
        migration.meta.annotation(self.direction.annotation()) == Some(&self.mark)
    }

    /// Uncordoning is the plain way to call a drain off, as cordoning is for a return.
    pub fn is_called_off(&self, node: &Node) -> bool {
        node.cordoned != (self.direction == Direction::Away)
    }

    pub(super) fn refusal(&self, namespace: &str, workload: &Subject) -> Option<&Problem> {
        self.refusals.get(&format!("{namespace}/{workload}")).map(|refusal| &refusal.problem)
    }

    /// The same order without the refusals that are due for another turn, if any are.
    pub(super) fn retrying(&self, now: Timestamp) -> Option<Self> {
        let mut order = self.clone();
        order.refusals.retain(|_, refusal| units::seconds_between(refusal.at, now) < RETRY_SECONDS);
        (order.refusals.len() < self.refusals.len()).then_some(order)
    }

    /// The node's patch that begins it, in place of any other order.
    pub fn beginning(&self, by: &str, now: Timestamp) -> Value {
        let mut patch = Self::ending();
        let annotations = &mut patch["metadata"]["annotations"];
        annotations[self.direction.annotation()] = json!(now);
        annotations[names::REQUESTED_BY] = json!(by);
        annotations[names::DRAIN_OPTIONS] =
            json!((self.options != DrainOptions::default()).then(|| json!(self.options).to_string()));
        patch["spec"] = json!({ "unschedulable": (self.direction == Direction::Away).then_some(true) });
        patch
    }

    /// The node's patch that notes why a workload's move or eviction was refused.
    pub fn noting(&self, namespace: &str, workload: &Subject, problem: Problem, now: Timestamp) -> Value {
        let mut refusals = self.refusals.clone();
        refusals.insert(format!("{namespace}/{workload}"), Refusal { at: now, problem });
        json!({ "metadata": { "annotations": { names::DRAIN_REFUSALS: json!(refusals).to_string() } } })
    }

    /// The node's patch that ends any order, and leaves the cordon as it is.
    pub fn ending() -> Value {
        let keys =
            [names::DRAIN, names::RETURN, names::DRAIN_OPTIONS, names::DRAIN_REFUSALS, names::REQUESTED_BY];
        json!({ "metadata": { "annotations": Value::from_iter(keys.map(|key| (key, Value::Null))) } })
    }
}
