//! Turns what the checks measured into results, each with its value and its remedy.

use jiff::Timestamp;

use super::{Check, CheckKind};
use crate::cluster::Node;
use crate::{Cluster, units};

const CLOCK_TOLERANCE_SECONDS: f64 = 5.0;
/// Kubernetes supports a kubelet this many minor versions behind its API server, and none ahead.
const VERSIONS_BEHIND: u32 = 3;
const LEAST_FREE_BYTES: u64 = 1 << 30;
/// Far more than fits one packet, and little enough for a slow link.
const LARGE_PAYLOAD_BYTES: u64 = 64 << 10;

pub fn ready(node: &Node) -> Check {
    let kind = CheckKind::Ready;
    if !node.ready {
        let unit = if node.is_control_plane() { "k3s" } else { "k3s-agent" };
        kind.failed("not Ready", format!("Read `journalctl -u {unit}` on the node."))
    } else if node.pressures.is_empty() {
        kind.passed("Ready, without pressure")
    } else {
        kind.failed(format!("reports {}", node.pressures.join(", ")), "Free some of what it is short of.")
    }
}

pub fn architecture(cluster: &Cluster, node: &Node) -> Check {
    let (kind, own) = (CheckKind::Architecture, &node.architecture);
    let others = cluster.nodes.all().filter(|other| other.meta.uid != node.meta.uid);
    let in_use: Vec<_> = others.filter(|other| !super::is_waiting(cluster, other)).collect();
    match in_use.first() {
        Some(other) if in_use.iter().all(|other| other.architecture != *own) => kind.failed(
            format!("{own}, in a cluster of {}", other.architecture),
            format!("Make sure that your images, and a --mover-image, exist for {own}."),
        ),
        _ => kind.passed(own),
    }
}

pub fn version(kubelet: &str, server: &str) -> Check {
    let release = |version: &str| {
        let mut numbers = version.strip_prefix('v')?.split('.').map(|number| number.parse::<u32>().ok());
        numbers.next()?.zip(numbers.next()?)
    };
    let is_supported = release(kubelet).zip(release(server)).is_some_and(|(own, theirs)| {
        own.0 == theirs.0 && theirs.1.checked_sub(own.1).is_some_and(|behind| behind <= VERSIONS_BEHIND)
    });
    let value = format!("{kubelet}; the server has {server}");
    match is_supported {
        true => CheckKind::Version.passed(value),
        false => CheckKind::Version.failed(value, format!("Install k3s {server} on the node.")),
    }
}

/// `allowed` are the protected labels that the node's own identity could set.
pub fn identity(node: &str, allowed: &[&str]) -> Check {
    match allowed {
        [] => CheckKind::Identity.passed(format!("system:node:{node} may not set the protected labels")),
        _ => CheckKind::Identity.failed(
            format!("system:node:{node} may set {}", allowed.join(", ")),
            "Turn on the API server's NodeRestriction admission plugin.",
        ),
    }
}

/// What a node's clock showed at some moment between two times on Drover's.
#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub asked_at: Timestamp,
    pub shown: Timestamp,
    pub answered_at: Timestamp,
}

impl ClockReading {
    /// How far ahead of Drover's it is, and by how much that may be wrong.
    fn offset(&self) -> (f64, f64) {
        let error = units::seconds_between(self.asked_at, self.answered_at) / 2.0;
        (units::seconds_between(self.asked_at, self.shown) - error, error)
    }
}

/// Compares with a node of the cluster where there is one, so that a laptop's wrong clock cancels out.
pub fn clock(reading: ClockReading, reference: Option<(&str, ClockReading)>) -> Check {
    let (name, (base, base_error)) =
        reference.map_or(("Drover", (0.0, 0.0)), |(name, it)| (name, it.offset()));
    let (own, own_error) = reading.offset();
    let (offset, error) = (own - base, own_error + base_error);
    let side = if offset > 0.0 { "ahead of" } else { "behind" };
    let value = match offset.abs() <= error.max(0.1) {
        true => format!("within {} of {name}", units::duration(offset.abs() + error)),
        false => format!("{} {side} {name}", units::duration((offset.abs() * 10.0).round() / 10.0)),
    };
    match offset.abs() - error <= CLOCK_TOLERANCE_SECONDS {
        true => CheckKind::Clock.passed(value),
        false => CheckKind::Clock.failed(value, "Turn on time synchronisation: `timedatectl set-ntp true`."),
    }
}

/// A number of bytes, and how long they took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transfer {
    pub bytes: u64,
    pub seconds: f64,
}

impl Transfer {
    fn rate(&self) -> u64 {
        // The probes' clock ticks a hundred times a second.
        (self.bytes as f64 / self.seconds.max(0.01)) as u64
    }
}

pub fn volume(written: Transfer, read_back_equal: bool, free_bytes: u64) -> Check {
    let kind = CheckKind::Volume;
    let value =
        format!("{} free; writes and syncs at {}/s", units::bytes(free_bytes), units::bytes(written.rate()));
    if !read_back_equal {
        kind.failed("what was read back differs from what was written", "Test or replace the node's disk.")
    } else if free_bytes < LEAST_FREE_BYTES {
        kind.failed(value, format!("Free at least {} on its disk.", units::bytes(LEAST_FREE_BYTES)))
    } else {
        kind.passed(value)
    }
}

/// One pod's attempt to fetch from a pod on another node.
#[derive(Clone, Debug)]
pub struct Path {
    pub client: String,
    pub server: String,
    /// What arrived of a large payload. Absent if not even a small one did.
    pub large: Option<Transfer>,
}

impl Path {
    fn touches(&self, node: &str) -> bool {
        self.client == node || self.server == node
    }
}

/// Whether the paths to and from a peer were tried, and all of them work.
pub fn is_reached(paths: &[Path], peer: &str) -> bool {
    let mut own = paths.iter().filter(|path| path.touches(peer)).peekable();
    own.peek().is_some() && own.all(|path| path.large.is_some_and(|large| large.bytes >= LARGE_PAYLOAD_BYTES))
}

/// `suspects` are peers that have failed this check themselves. If the node reaches some other peer, a broken path
/// to one of those is not held against it.
pub fn network_among(node: &str, paths: &[Path], unprobed: &[String], suspects: &[String]) -> Check {
    let reaches_any = paths.iter().any(|path| path.client == node && is_reached(paths, &path.server));
    let blamed = Vec::from_iter(
        suspects.iter().map(String::as_str).filter(|peer| reaches_any && !is_reached(paths, peer)),
    );
    let counted = paths.iter().filter(|path| !blamed.iter().any(|peer| path.touches(peer)));
    let mut check = network(&Vec::from_iter(counted.cloned()), unprobed);
    if !blamed.is_empty() {
        check.value += &format!("; left out {}, whose own check has failed", blamed.join(", "));
    }
    check
}

/// `unprobed` are approved nodes on which no probe started, which is not the checked node's fault.
fn network(paths: &[Path], unprobed: &[String]) -> Check {
    let kind = CheckKind::Network;
    if let Some(path) = paths.iter().find(|path| path.large.is_none()) {
        return kind.failed(
            format!("a pod on {} cannot reach a pod on {}", path.client, path.server),
            "Open the pod network between the nodes: UDP 8472 for VXLAN, or 51820 for WireGuard.",
        );
    }
    let measured = || paths.iter().filter_map(|path| Some((path, path.large?)));
    if let Some((path, _)) = measured().find(|(_, large)| large.bytes < LARGE_PAYLOAD_BYTES) {
        return kind.failed(
            format!("small packets get from {} to {}, but large ones do not", path.server, path.client),
            "Lower the pod network's MTU to what the path between them carries.",
        );
    }
    let left_out = format!("no probe started on {}", unprobed.join(", "));
    let Some((slowest, large)) = measured().min_by_key(|(_, large)| large.rate()) else {
        return match unprobed {
            [] => kind.skipped("there is no other approved node online"),
            _ => kind.failed(left_out, "Run the checks on those nodes to see why."),
        };
    };
    let rate = units::bytes(large.rate());
    let value = format!(
        "{} paths work; the slowest carries {rate}/s, {} to {}",
        paths.len(),
        slowest.server,
        slowest.client
    );
    kind.passed(if unprobed.is_empty() { value } else { format!("{value}; {left_out}") })
}

/// Each is a client's node, the node of the pod behind a Service, and whether that answered.
pub fn services(tries: &[((&str, &str), bool)]) -> Check {
    match tries.iter().find(|(_, answered)| !answered) {
        Some(((client, server), _)) => CheckKind::Service.failed(
            format!("a pod on {client} gets no answer from a Service on {server}"),
            format!("If the pod network works, read what kube-proxy logs on {client}."),
        ),
        None => {
            let ways = tries.iter().map(|((client, server), _)| format!("from {client} to {server}"));
            CheckKind::Service.passed(format!("answers {}", Vec::from_iter(ways).join(" and ")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admission::CheckState::{Failed, Passed, Skipped};
    use crate::admission::testing::{cluster, node};

    fn reading(ahead: f64, round_trip: f64) -> ClockReading {
        let at = |seconds: f64| units::after(Timestamp::UNIX_EPOCH, 1e9 + seconds);
        ClockReading { asked_at: at(0.0), shown: at(ahead + round_trip / 2.0), answered_at: at(round_trip) }
    }

    #[test]
    fn a_clock_ten_minutes_off_fails_in_either_direction() {
        let server = Some(("server-1", reading(0.0, 0.1)));
        for (ahead, value) in
            [(600.0, "10 min 0 s ahead of server-1"), (-600.0, "10 min 0 s behind server-1")]
        {
            let check = clock(reading(ahead, 0.1), server);
            assert_eq!((check.state, check.value.as_str()), (Failed, value));
        }
    }

    #[test]
    fn neither_drovers_own_clock_nor_a_slow_answer_counts_against_a_node() {
        assert_eq!(clock(reading(600.0, 0.1), Some(("server-1", reading(600.0, 0.1)))).state, Passed);
        assert_eq!(clock(reading(7.0, 16.0), None).state, Passed);
    }

    #[test]
    fn version_skew_follows_the_kubernetes_policy() {
        let kubelets = ["v1.34.9+k3s1", "v1.31.0", "v1.30.14+k3s2", "v1.35.0", "v2.34.0", "odd"];
        let states = kubelets.map(|kubelet| version(kubelet, "v1.34.3+k3s1").state);
        assert_eq!(states, [Passed, Passed, Failed, Failed, Failed, Failed]);
    }

    #[test]
    fn only_the_first_node_of_an_architecture_fails() {
        let of = |name, architecture: &str| Node { architecture: architecture.into(), ..node(name, &[]) };
        let (server, first, second) = (of("a", "amd64"), of("b", "arm64"), of("c", "arm64"));
        assert_eq!(architecture(&cluster(&[&server, &first], false), &first).state, Failed);
        assert_eq!(architecture(&cluster(&[&server, &first, &second], false), &second).state, Passed);
    }

    #[test]
    fn pressure_a_full_disk_and_a_bad_read_fail() {
        assert_eq!(ready(&Node { pressures: vec!["DiskPressure".into()], ..node("a", &[]) }).state, Failed);
        let written = Transfer { bytes: 1 << 20, seconds: 0.5 };
        assert_eq!(volume(written, true, 2 << 30).value, "2.0 GiB free; writes and syncs at 2.0 MiB/s");
        assert_eq!([volume(written, true, 5).state, volume(written, false, 2 << 30).state], [Failed, Failed]);
    }

    #[test]
    fn a_node_that_could_approve_itself_fails() {
        assert_eq!([identity("a", &[]).state, identity("a", &["x/approved"]).state], [Passed, Failed]);
    }

    #[test]
    fn a_network_that_was_not_measured_never_passes() {
        assert_eq!([network(&[], &[]).state, network(&[], &["a".into()]).state], [Skipped, Failed]);
    }

    #[test]
    fn a_peer_that_failed_its_own_check_fails_no_node_that_reaches_another() {
        // The pods of `broken` reach nobody.
        let check = |node: &str, peers: [&str; 2], suspects: &[&str]| {
            let path = |client: &str, server: &str| Path {
                client: client.into(),
                server: server.into(),
                large: (client != "broken" && server != "broken")
                    .then_some(Transfer { bytes: 1 << 20, seconds: 1.0 }),
            };
            let paths = peers.map(|peer| [path(node, peer), path(peer, node)]).concat();
            network_among(node, &paths, &[], &Vec::from_iter(suspects.iter().map(ToString::to_string)))
        };
        assert_eq!(check("a", ["b", "broken"], &[]).state, Failed);
        for suspects in [&["broken"][..], &["b", "broken"]] {
            let excused = check("a", ["b", "broken"], suspects);
            assert!(excused.state == Passed && excused.value.contains("left out broken,"), "{excused:?}");
        }
        assert_eq!(check("broken", ["a", "b"], &["a", "b"]).state, Failed);
    }
}
