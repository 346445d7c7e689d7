//! etcd, the API server, the controller manager and the scheduler, set up as k3s sets them up.

use std::time::Duration;

use anyhow::Result;

use crate::api::Api;
use crate::host::process::Daemon;
use crate::network::{self, API_SERVICE, BRIDGE, SERVICES};
use crate::pki::{self, Credential};
use crate::state::{self, FOLDER, Lab};
use crate::wait;

const ETCD: &str = "http://127.0.0.1:2379";
const API_SERVER: &str = "kube-apiserver";

/// Returns once the API server is ready; the controllers may still be starting.
pub fn start(lab: &Lab) -> Result<Vec<Daemon>> {
    let names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost"];
    let names = [&names[..], &["kubernetes.default.svc.cluster.local", "127.0.0.1", BRIDGE, API_SERVICE]];
    Credential::server(&names.concat())?.save(&pki::path("api.pem"))?;
    Credential::client("system:apiserver", Some("system:masters"))?.save(&pki::path("api-client.pem"))?;

    // etcd shares the host's disk with the nodes, and must not stall when one of them flushes a volume.
    let flags = format!(
        "--data-dir={FOLDER}/etcd --listen-client-urls={ETCD} --advertise-client-urls={ETCD}
         --listen-peer-urls=http://127.0.0.1:2380 --unsafe-no-fsync"
    );
    let mut etcd = launch(lab, "etcd", &flags)?;
    let api = start_api(lab, || etcd.ensure_alive())?;

    let rate = std::env::var("DROVER_LAB_CONTROLLER_QPS").ok().filter(|rate| !rate.is_empty());
    let rate = rate.map(|rate| format!("--kube-api-qps={rate} --kube-api-burst={rate}")).unwrap_or_default();
    let flags = format!(
        "{rate} --controllers=*,tokencleaner --use-service-account-credentials --root-ca-file={FOLDER}/pki/ca.crt
         --service-account-private-key-file={FOLDER}/pki/service-account.key
         --cluster-signing-cert-file={FOLDER}/pki/ca.crt --cluster-signing-key-file={FOLDER}/pki/ca.key
         --flex-volume-plugin-dir={FOLDER}/plugins"
    );
    let controllers = launch_client(lab, "kube-controller-manager", &flags)?;
    Ok(vec![etcd, api, controllers, launch_client(lab, "kube-scheduler", "")?])
}

/// Kills the API server, and starts it again after `pause`.
pub fn restart_api(lab: &Lab, pause: Duration) -> Result<()> {
    lab.cgroup.child(API_SERVER).destroy()?;
    std::thread::sleep(pause);
    start_api(lab, || Ok(())).map(drop)
}

pub fn stop(lab: &Lab) -> Result<()> {
    stop_controllers(lab)?;
    [API_SERVER, "etcd"].iter().try_for_each(|name| lab.cgroup.child(name).destroy())
}

pub fn stop_controllers(lab: &Lab) -> Result<()> {
    ["kube-controller-manager", "kube-scheduler"].iter().try_for_each(|name| lab.cgroup.child(name).destroy())
}

fn start_api(lab: &Lab, mut etcd_is_alive: impl FnMut() -> Result<()>) -> Result<Daemon> {
    let (pki, audit_policy) = (format!("{FOLDER}/pki"), format!("{FOLDER}/audit-policy.yaml"));
    state::write(audit_policy.as_ref(), include_str!("audit-policy.yaml"))?;
    let flags = format!(
        "--etcd-servers={ETCD} --advertise-address={BRIDGE} --service-cluster-ip-range={SERVICES}
         --tls-cert-file={pki}/api.pem --tls-private-key-file={pki}/api.pem --client-ca-file={pki}/ca.crt
         --kubelet-client-certificate={pki}/api-client.pem --kubelet-client-key={pki}/api-client.pem
         --kubelet-certificate-authority={pki}/ca.crt --kubelet-preferred-address-types=InternalIP
         --service-account-key-file={pki}/service-account.pub
         --service-account-signing-key-file={pki}/service-account.key
         --service-account-issuer=https://kubernetes.default.svc.cluster.local
         --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction
         --audit-policy-file={audit_policy} --audit-log-path={FOLDER}/audit.log --audit-log-maxbackup=1
         --enable-bootstrap-token-auth --anonymous-auth=false --allow-privileged --profiling=false"
    );
    let mut server = launch(lab, API_SERVER, &flags)?;
    let api = Api::admin()?;
    wait::until("the API server", 120, || {
        etcd_is_alive()?;
        server.ensure_alive()?;
        Ok(api.is_ready())
    })?;
    Ok(server)
}

/// With no election to lose, these outlive any pause of the API server.
fn launch_client(lab: &Lab, program: &str, flags: &str) -> Result<Daemon> {
    let file = pki::path(&format!("{program}.kubeconfig"));
    let credential = Credential::client(&format!("system:{program}"), None)?;
    state::write(&file, credential.kubeconfig(&network::api_url())?)?;
    let common = format!("--kubeconfig={} --leader-elect=false --secure-port=0", file.display());
    launch(lab, program, &format!("{common} {flags}"))
}

fn launch(lab: &Lab, program: &str, flags: &str) -> Result<Daemon> {
    let network = format!("--net={}", network::namespace()?);
    Daemon::start(lab, program, ["nsenter", &network, program].into_iter().chain(flags.split_whitespace()))
}
