//! The static movers that this binary carries.

use std::collections::BTreeMap;

static OWN: &[u8] = include_bytes!(env!("DROVER_MOVER_BINARY"));
/// These are empty unless `make dist` has built them.
static CROSS_BUILT: [(&str, &[u8]); 3] = [
    ("amd64", include_bytes!(env!("DROVER_MOVER_AMD64"))),
    ("arm64", include_bytes!(env!("DROVER_MOVER_ARM64"))),
    ("arm", include_bytes!(env!("DROVER_MOVER_ARMV7"))),
];

/// They are keyed by Kubernetes's name for their architecture.
pub fn embedded() -> BTreeMap<&'static str, &'static [u8]> {
    let own = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    CROSS_BUILT.into_iter().filter(|(_, program)| !program.is_empty()).chain([(own, OWN)]).collect()
}
