//! What a folder holds and what it can hold, for a plan to weigh before any copy.

mod abilities;
mod measure;
mod read_rate;
mod uses;

pub use abilities::abilities;
pub(crate) use measure::folder_id;
pub use measure::{identify, measure, measure_device};
