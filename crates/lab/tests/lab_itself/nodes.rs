use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::kit::{assert_refused, create, eventually, get, lab, run, shell, succeed, works};

fn create_token(id: &str, expiration: &str) -> String {
    let secret = "0123456789abcdef";
    create(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": format!("bootstrap-token-{id}"), "namespace": "kube-system"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": id,
            "token-secret": secret,
            "expiration": expiration,
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:k3s:default-node-token",
        },
    }));
    format!("{id}.{secret}")
}

pub fn join_only_with_a_good_token() {
    let token = create_token("abcdef", "2999-01-01T00:00:00Z");
    let expired = create_token("bygone", "2001-01-01T00:00:00Z");
    let join = |token: &str| format!("join worker-3 --token {token}");
    assert_refused(&join("nonsense"), "malformed");
    assert_refused(&join("nobody.0123456789abcdef"), "unknown");
    assert_refused(&join(&expired), "expired");
    assert_refused(&join("abcdef.ffffffffffffffff"), "refused");
    assert_refused(&join(&format!("K10{}::{token}", "0".repeat(64))), "another cluster");
    assert_refused(&format!("join ../up --token {token}"), "not a node name");
    assert_refused(
        &format!("{} --node-label node-role.kubernetes.io/worker=true", join(&token)),
        "could not join",
    );
    assert!(!works("kubectl get node worker-3"));

    let authority = lab("kubectl config view --raw -o jsonpath={..certificate-authority-data}");
    let authority = String::from_utf8(BASE64_STANDARD.decode(authority).unwrap()).unwrap();
    let hash = succeed(&["node", "server-1", "--", "sha256sum"], &authority);
    lab(&join(&format!("K10{}::{token}", &hash[..64])));
    let taints = || get("node worker-3")["spec"]["taints"].clone();
    assert_eq!(taints(), json!([{"key": "drover.internal/unapproved", "effect": "NoSchedule"}]));
    assert_refused(&join(&token), "is running");

    lab("stop worker-3");
    lab("kubectl delete node worker-3");
    lab(&format!("{} --no-taint", join(&token)));
    assert!(taints().is_null());
}

pub fn evict_for_a_low_disk_when_asked() {
    let start = |name: &str, flags: &str| {
        let place = r#"--overrides={"spec":{"nodeName":"worker-3","terminationGracePeriodSeconds":0}}"#;
        lab(&format!("kubectl run {name} --image busybox:1.37 {flags} {place} -- sleep 999"));
        lab(&format!("kubectl wait --for condition=Ready pod/{name} --timeout 90s"));
    };
    // The kubelet does this by itself, but only to images that it has known for two minutes.
    let delete_images =
        || shell("worker-3", "ctr -n k8s.io images ls -q | xargs ctr -n k8s.io images rm --sync");
    delete_images();
    start("tenant", "");
    lab("eviction worker-3 on");
    shell(
        "worker-3",
        "fallocate -l $(($(df -BM --output=avail /var/lib | tr -dc 0-9) - 500))M /var/lib/ballast",
    );
    eventually("an eviction", || get("pod tenant")["status"]["reason"] == "Evicted");
    delete_images();

    lab("eviction worker-3 off");
    assert!(get("node worker-3")["spec"]["taints"].is_null());
    start("successor", "--image-pull-policy Never");
    shell("worker-3", "rm /var/lib/ballast");
}

pub fn have_their_own_disks_which_outlast_a_power_cut() {
    assert_eq!(run(&["node", "worker-3", "--", "sh"], "exit 7").status.code(), Some(7));
    assert_refused("node worker-9 -- true", "no node");
    let free = |node| shell(node, "df -BG --output=avail /var/lib | tr -dc 0-9").parse::<u32>().unwrap();
    shell("worker-3", "fallocate -l 12G /var/lib/ballast");
    assert!(free("worker-3") < 5 && free("worker-2") > 12);

    lab("stop worker-3");
    assert_refused("node worker-3 -- true", "is stopped");
    lab("start worker-3");
    shell("worker-3", "rm /var/lib/ballast");
}

pub fn run_imported_images_and_lose_traffic_on_demand() {
    let scratch = tempfile::tempdir().unwrap();
    let (root, archive) = (scratch.path().join("root"), scratch.path().join("web.tar"));
    fs::create_dir_all(root.join("bin")).unwrap();
    fs::copy(shell("server-1", "command -v busybox"), root.join("bin/echo")).unwrap();
    fs::hard_link(root.join("bin/echo"), root.join("bin/httpd")).unwrap();
    fs::write(root.join("small"), "hello").unwrap();
    lab(&format!("image web:1 --from {} -o {} -- httpd -f", root.display(), archive.display()));
    assert_refused(&format!("import {}/small", root.display()), "not an archive");
    lab(&format!("import {}", archive.display()));

    let on = |node| format!(r#"--overrides={{"spec":{{"nodeName":"{node}"}}}}"#);
    lab(&format!("kubectl run web --image web:1 --image-pull-policy Never {}", on("worker-1")));
    lab(&format!("kubectl run client --image busybox {} -- sleep 999", on("worker-2")));
    lab(&format!("kubectl run unknown --image unknown:1 {}", on("worker-2")));
    lab("kubectl wait --for condition=Ready pod/web pod/client --timeout 90s");
    eventually("a failed pull", || get("pod unknown")["status"].to_string().contains("ImagePull"));

    let address = lab("kubectl get pod web -o jsonpath={.status.podIP}");
    let fetches =
        |file| works(&format!("kubectl exec client -- timeout 2 wget -qO /dev/null {address}/{file}"));
    let reaches_api = || works("kubectl exec client --request-timeout 2s -- nc -w 2 10.43.0.1 443");
    assert!(fetches("bin/httpd") && reaches_api());
    lab("link worker-2 small-mtu");
    assert!(fetches("small") && !fetches("bin/httpd"));
    lab("link worker-2 pods-down");
    assert!(!fetches("small") && reaches_api());
    lab("link worker-2 down");
    assert!(!works("node worker-2 -- busybox nc -w 1 10.77.0.1 6443"));
    lab("link worker-2 up");
    eventually("the link mended", || fetches("bin/httpd"));
}
