//! The webhook that is told of trouble. Its URL is in a Secret, and its ledger in a ConfigMap of the same name.

mod endpoint;
mod requests;
mod stored;
mod telling;

pub use requests::{remove, set, show, test};
pub use stored::Watch;
pub(crate) use telling::tell;
