//! The credentials, settings and command lines of a node's daemons.

use anyhow::Result;
use serde_json::json;

use super::Node;
use crate::images::PAUSE;
use crate::network::{self, PODS, REGISTRY};
use crate::pki::{self, Credential};
use crate::state::{self, Lab};

pub const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";

pub fn write_credentials(node: &Node) -> Result<()> {
    let server = network::api_url();
    let kubelet = Credential::client(&format!("system:node:{}", node.name), Some("system:nodes"))?;
    state::write(&node.path("kubelet.kubeconfig"), kubelet.kubeconfig(&server)?)?;
    let proxy = Credential::client("system:kube-proxy", None)?;
    state::write(&node.path("kube-proxy.kubeconfig"), proxy.kubeconfig(&server)?)?;
    Credential::server(&[&node.name, &network::node_address(node.number)])?.save(&node.path("kubelet.pem"))
}

pub fn write_settings(lab: &Lab, node: &Node) -> Result<()> {
    state::write(&node.path("containerd.toml"), containerd(lab, node))?;
    state::write(&node.path("kubelet.json"), kubelet(node).to_string())?;
    let ipam =
        json!({"type": "host-local", "subnet": network::pod_range(node.number), "dataDir": "/run/cni/ipam"});
    let plugins = json!([
        {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "ipam": ipam},
        {"type": "portmap", "capabilities": {"portMappings": true}},
    ]);
    let list = json!({"cniVersion": "0.4.0", "name": "lab", "plugins": plugins});
    state::write(&node.path("cni/lab.conflist"), list.to_string())
}

fn containerd(lab: &Lab, node: &Node) -> String {
    format!(
        r#"version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{}", conf_dir = "{}" }}
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."*"]
endpoint = ["http://{REGISTRY}"]
"#,
        lab.tools.cni.display(),
        node.path("cni").display()
    )
}

pub fn kubelet(node: &Node) -> serde_json::Value {
    let mut settings = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": pki::path("ca.crt")}},
        "tlsCertFile": node.path("kubelet.pem"),
        "tlsPrivateKeyFile": node.path("kubelet.pem"),
        "containerRuntimeEndpoint": format!("unix://{CONTAINERD_SOCKET}"),
        "cgroupDriver": "cgroupfs",
        "failCgroupV1": false,
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "protectKernelDefaults": true,
        "resolvConf": "",
        // There is no DNS. This makes a look-up fail at once, and spares each pod a warning.
        "clusterDNS": ["127.0.0.1"],
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        // Unless it asks for eviction, a test that fills the disk should meet a full disk.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        // The default would keep a node tainted for five minutes after its disk is cleared.
        "evictionPressureTransitionPeriod": "5s",
    });
    if node.evicts {
        // These are k3s's, which has no threshold for memory or inodes.
        settings["evictionHard"] = json!({"imagefs.available": "5%", "nodefs.available": "5%"});
        settings["evictionMinimumReclaim"] = json!({"imagefs.available": "10%", "nodefs.available": "10%"});
    }
    settings
}

pub fn flags(node: &Node, program: &str) -> Vec<String> {
    let file = |flag: &str, name: &str| format!("--{flag}={}", node.path(name).display());
    let kubeconfig = file("kubeconfig", &format!("{program}.kubeconfig"));
    match program {
        "containerd" => vec![file("config", "containerd.toml")],
        "csi" => vec!["csi-plugin".into(), node.name.clone()],
        "kubelet" => {
            let address = format!("--node-ip={}", network::node_address(node.number));
            let mut flags = vec![kubeconfig, file("config", "kubelet.json"), address];
            flags.extend(node.taint.iter().map(|taint| format!("--register-with-taints={taint}")));
            flags.extend(node.labels.iter().map(|label| format!("--node-labels={label}")));
            flags
        }
        _ => {
            // Zero leaves each of these kernel settings as the host has it.
            let untouched = ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"];
            let mut flags = vec![kubeconfig, format!("--cluster-cidr={PODS}"), "--oom-score-adj=0".into()];
            flags.extend(untouched.map(|setting| format!("--conntrack-{setting}=0")));
            flags
        }
    }
}
