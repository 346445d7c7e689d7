//! What a pod takes from its node, apart from claims, ports and resources.

/// A `hostPath` volume of a pod's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostMount {
    pub path: String,
    /// Its `type`, which may be empty.
    pub kind: String,
    pub writable: bool,
}

/// What a node has at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Absent,
    /// A folder with no entry, or a file with no byte.
    Empty,
    Data,
    /// A device, a socket or a pipe.
    Special,
}

/// A volume's source or a field of a pod's spec that may be different on another node.
/// Config maps, secrets, projected, downward API and image volumes are the same everywhere, and have none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// An `emptyDir` or a `gitRepo`, by name.
    Scratch(String),
    /// An inline volume of a CSI driver, by that driver.
    Driver(String),
    /// Any other inline volume, such as `nfs` or `iscsi`.
    Attached {
        name: String,
        source: String,
    },
    RuntimeClass(String),
    ResourceClaim(String),
    HostNetwork,
    /// `hostPID`, `hostIPC` or a privileged container.
    HostAccess,
    /// A seccomp or AppArmor profile that is installed on the node.
    Profile(String),
    Sysctl(String),
    Scheduler(String),
    SchedulingGate(String),
    Os(String),
}

impl HostMount {
    /// Whether the kubelet refuses to start the pod where the path is absent.
    pub(crate) fn must_exist(&self) -> bool {
        !self.kind.is_empty() && !self.kind.ends_with("OrCreate")
    }

    /// Whether the pod may keep data in it, which the node's devices, sockets and clock do not hold.
    pub(crate) fn may_hold_data(&self) -> bool {
        const SYSTEM: [&str; 8] =
            ["/dev", "/proc", "/sys", "/run", "/var/run", "/lib/modules", "/etc/localtime", "/etc/timezone"];
        let is_system = SYSTEM.iter().any(|folder| std::path::Path::new(&self.path).starts_with(folder));
        self.writable && !is_system && !self.kind.ends_with("Device") && self.kind != "Socket"
    }
}
