//! The command that a new machine joins with, and the checks on everything that goes into it.

use std::net::{IpAddr, SocketAddr};

use super::{InviteRequest, decision::WORKER_ROLE};
use crate::cluster::Labels;
use crate::{Cluster, Problem, Reason, names};

const DEFAULT_SECONDS: f64 = 600.0;
const LONGEST_SECONDS: f64 = 86_400.0;

/// A request whose every part has been checked.
#[derive(Debug)]
pub struct Terms {
    pub node: String,
    pub ttl_seconds: f64,
    pub server: Option<String>,
    pub labels_at_approval: Labels,
    labels_at_join: Labels,
}

impl InviteRequest {
    pub fn check(&self) -> Result<Terms, Problem> {
        let invalid = |message: String, remedy| Problem::new(Reason::Invalid, message, remedy);
        // The name is also the value of two labels.
        if !names::is_valid(&self.node) || self.node.len() > 63 {
            let remedy = "Use up to 63 lower-case letters, digits, hyphens and dots, as in worker-3.";
            return Err(invalid(format!("{:?} is not a valid node name.", self.node), remedy));
        }
        let ttl_seconds = self.ttl_seconds.unwrap_or(DEFAULT_SECONDS);
        if !(1.0..=LONGEST_SECONDS).contains(&ttl_seconds) {
            return Err(invalid(
                "An invitation lasts from a second to a day.".into(),
                "Choose a time such as 10m.",
            ));
        }
        let server = self.server.as_deref().map(|given| {
            let remedy = "Give one that is not loopback, as in https://192.0.2.10:6443.";
            server_url(given)
                .ok_or_else(|| invalid(format!("A new machine cannot join at {given:?}."), remedy))
        });
        let mut labels = Labels::from([(WORKER_ROLE.into(), "true".into())]);
        for text in &self.labels {
            let (key, value) = label(text).ok_or_else(|| {
                invalid(
                    format!("{text:?} is not a label that an invitation can set."),
                    "Write it as in disk=ssd.",
                )
            })?;
            labels.insert(key.into(), value.into());
        }
        let (labels_at_join, labels_at_approval) =
            labels.into_iter().partition(|(key, _)| kubelet_may_set(key));
        Ok(Terms {
            node: self.node.clone(),
            ttl_seconds,
            server: server.transpose()?,
            labels_at_join,
            labels_at_approval,
        })
    }
}

impl Terms {
    /// `version` is the API server's.
    pub fn command(&self, server: &str, token: &str, version: &str) -> String {
        let release = if is_k3s(version) { version.into() } else { format!("{version}+k3s1") };
        let labels = self
            .labels_at_join
            .iter()
            .map(|(key, value)| format!(" --node-label {}", quote(&format!("{key}={value}"))));
        format!(
            "curl -sfL https://get.k3s.io | INSTALL_K3S_VERSION={} K3S_URL={} K3S_TOKEN={} sh -s - agent \
             --node-name {} --node-taint {}:NoSchedule{}",
            quote(&release),
            quote(server),
            quote(token),
            quote(&self.node),
            names::QUARANTINE_TAINT,
            labels.collect::<String>()
        )
    }

    pub fn warnings(&self, cluster: &Cluster, version: &str) -> Vec<String> {
        let name = &self.node;
        let taken = cluster.nodes.named(name).map(|_| {
            format!(
                "A node named {name} exists, and k3s refuses any other machine under that name for lack of its node \
                 password. Remove that node first, or choose another name."
            )
        });
        let foreign = (!is_k3s(version)).then(|| {
            format!("This cluster reports {version}, which is not k3s, and a k3s agent joins only k3s.")
        });
        taken.into_iter().chain(foreign).collect()
    }
}

fn is_k3s(version: &str) -> bool {
    version.contains("+k3s")
}

/// `https://HOST[:PORT]`, if `address` names a server that another machine could reach.
pub fn server_url(address: &str) -> Option<String> {
    let authority = address.strip_prefix("https://").unwrap_or(address).trim_end_matches('/');
    let socket = authority.parse::<SocketAddr>().ok().map(|socket| (socket.ip(), Some(socket.port())));
    let bare = || authority.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|ip| (ip, None));
    let (host, port) = match socket.or_else(bare) {
        Some((ip, _)) if ip.to_canonical().is_loopback() || ip.is_unspecified() => return None,
        Some((IpAddr::V6(ip), port)) => (format!("[{ip}]"), port),
        Some((ip, port)) => (ip.to_string(), port),
        None => {
            let (host, port) =
                authority.split_once(':').map_or((authority, None), |(host, port)| (host, Some(port)));
            let host = host.to_ascii_lowercase();
            let is_local =
                host.rsplit('.').next() == Some("localhost") || host.starts_with("kubernetes.default");
            (
                Some(host).filter(|host| names::is_valid(host) && !is_local)?,
                port.map(str::parse::<u16>).transpose().ok()?,
            )
        }
    };
    // With no scheme it is a bare address, and k3s listens on 6443.
    let port = port.or((!address.starts_with("https://")).then_some(6443));
    Some(format!("https://{host}{}", port.map(|port| format!(":{port}")).unwrap_or_default()))
}

/// Refuses the labels that stand for approval or for the control plane.
fn label(text: &str) -> Option<(&str, &str)> {
    let is_word = |word: &str| {
        let plain = |c: char| c.is_ascii_alphanumeric();
        word.len() <= 63
            && word.starts_with(plain)
            && word.ends_with(plain)
            && word.chars().all(|c| plain(c) || "-_.".contains(c))
    };
    let (key, value) = text.split_once('=')?;
    let is_key =
        key.split_once('/').map_or(is_word(key), |(prefix, name)| names::is_valid(prefix) && is_word(name));
    let is_reserved = key.starts_with("drover.node-restriction.") || super::SERVER_ROLES.contains(&key);
    (is_key && !is_reserved && (value.is_empty() || is_word(value))).then_some((key, value))
}

/// Kubernetes lets a kubelet set a few of its own labels too, but those can as well wait for approval.
fn kubelet_may_set(key: &str) -> bool {
    let prefix = format!(".{}", key.split_once('/').unwrap_or_default().0);
    !prefix.ends_with(".kubernetes.io") && !prefix.ends_with(".k8s.io")
}

fn quote(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-./:=_".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(node: &str, labels: &[&str]) -> InviteRequest {
        InviteRequest {
            node: node.into(),
            labels: labels.iter().map(|&it| it.into()).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn the_command_has_only_labels_that_a_kubelet_may_set() {
        let terms =
            request("w3", &["disk=ssd", "node-role.kubernetes.io/db=", "x.k8s.io/a=b"]).check().unwrap();
        assert_eq!(
            terms.command("https://[fd00::1]:6443", "K10ab::c.d", "v1.34.3+k3s2"),
            "curl -sfL https://get.k3s.io | INSTALL_K3S_VERSION=v1.34.3+k3s2 K3S_URL='https://[fd00::1]:6443' \
             K3S_TOKEN=K10ab::c.d sh -s - agent --node-name w3 --node-taint drover.internal/unapproved:NoSchedule \
             --node-label disk=ssd"
        );
        assert!(terms.labels_at_approval.keys().eq([
            "node-role.kubernetes.io/db",
            WORKER_ROLE,
            "x.k8s.io/a"
        ]));
    }

    #[test]
    fn nothing_typed_reaches_the_shell() {
        for text in ["", "a b", "a;id", "$(id)", "`id`", "a'b", "a\nb", "-a", "é", &"a".repeat(254)] {
            assert!(request(text, &[]).check().is_err(), "{text}");
            assert!(request("a", &[&format!("{text}=v")]).check().is_err(), "{text}");
            assert!(request("a", &[&format!("k={text}.")]).check().is_err(), "{text}");
            assert_eq!(server_url(text), None);
        }
        assert_eq!(quote("v1'; id"), r"'v1'\''; id'");
    }

    #[test]
    fn an_invitation_cannot_grant_approval_or_outlast_a_day() {
        assert!(request("a", &[&format!("{}=true", names::APPROVED_LABEL)]).check().is_err());
        assert!(request("a", &["node-role.kubernetes.io/control-plane=true"]).check().is_err());
        assert!(request("a", &["node-role.kubernetes.io/etcd=true"]).check().is_err());
        for seconds in [0.0, 86_401.0, f64::NAN] {
            assert!(InviteRequest { ttl_seconds: Some(seconds), ..request("a", &[]) }.check().is_err());
        }
    }

    #[test]
    fn a_server_is_bracketed_and_never_loopback() {
        for (given, url) in [
            ("fd00::1", "https://[fd00::1]:6443"),
            ("https://[fd00::1]:7443/", "https://[fd00::1]:7443"),
            ("192.0.2.1", "https://192.0.2.1:6443"),
            ("https://K3s.example", "https://k3s.example"),
        ] {
            assert_eq!(server_url(given).as_deref(), Some(url));
        }
        let local =
            ["127.0.0.2:6443", "https://[::1]:6443", "https://localhost:6443", "0.0.0.0", "::ffff:127.0.0.1"];
        for address in
            local.into_iter().chain(["http://a.example", "https://a.example/k8s/clusters/c", "a:port"])
        {
            assert_eq!(server_url(address), None, "{address}");
        }
    }
}
