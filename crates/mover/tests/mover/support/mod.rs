mod compare;
mod device;
mod mapping;
mod pair;
#[allow(dead_code, reason = "shared with the benchmark")]
mod process;
mod random;
mod relay;
mod sandbox;

pub use compare::{assert_equal, differences};
pub use device::Loop;
pub use mapping::Mapping;
pub use pair::{MIB, Pair, assert_says, rest};
pub use process::{MOVER, Process, ask_about, mover, sh, wait_until};
pub use random::Random;
pub use relay::Relay;
pub use sandbox::{Disk, Network};
