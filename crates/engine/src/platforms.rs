//! The one registration of the platforms whose operators run workloads.

pub(crate) use crate::felis::{ServerResource as ManagedResource, patch, preflight};
