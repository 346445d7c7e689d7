use serde_json::{Value, json};

use crate::kit::{create, eventually, get, lab, shell, succeed, works};

fn claim(name: &str, node: &str, mode: &str, volume_type: Option<&str>) {
    let mut annotations = json!({"volume.kubernetes.io/selected-node": node});
    if let Some(volume_type) = volume_type {
        annotations["volumeType"] = volume_type.into();
    }
    create(&json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}},
    }));
}

/// The claim's volume, once it is bound, and the folder that it should have.
fn bound(claim: &str) -> (Value, String) {
    eventually("the claim bound", || get(&format!("pvc {claim}"))["status"]["phase"] == "Bound");
    let name = format!("pvc-{}", lab(&format!("kubectl get pvc {claim} -o jsonpath={{.metadata.uid}}")));
    (get(&format!("pv {name}")), format!("/var/lib/rancher/k3s/storage/{name}_default_{claim}"))
}

fn await_failure(claim: &str) {
    let events = format!("events --field-selector involvedObject.name={claim},reason=ProvisioningFailed");
    eventually("a failure to provision", || get(&events)["items"] != json!([]));
}

pub fn keeps_the_contract() {
    lab("kubectl cordon worker-1");
    lab("kubectl taint node worker-2 closed:NoExecute");
    claim("plain", "worker-1", "ReadWriteOnce", None);
    claim("host", "worker-1", "ReadWriteOncePod", Some("hostPath"));
    claim("shared", "worker-1", "ReadWriteMany", None);
    claim("blocked", "worker-2", "ReadWriteOnce", None);

    let (volume, folder) = bound("plain");
    assert_eq!(volume["spec"]["local"], json!({"path": folder}));
    assert_eq!(volume["metadata"]["annotations"]["local.path.provisioner/selected-node"], "worker-1");
    assert_eq!(
        volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"],
        json!([{"key": "kubernetes.io/hostname", "operator": "In", "values": ["worker-1"]}])
    );
    assert_eq!(shell("worker-1", &format!("stat -c %a {folder} {folder}/..")), "777\n700");
    let (volume, kept_folder) = bound("host");
    assert_eq!(volume["spec"]["hostPath"], json!({"path": kept_folder, "type": "DirectoryOrCreate"}));

    await_failure("shared");
    await_failure("blocked");
    lab("kubectl taint node worker-2 closed-");
    bound("blocked");

    let kept = volume["metadata"]["name"].as_str().unwrap();
    lab(&format!(r#"kubectl patch pv {kept} -p {{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}"#));
    lab("kubectl delete pvc host plain");
    eventually("the volume reclaimed", || !get("pv").to_string().contains(&folder));
    assert!(!works(&format!("node worker-1 -- test -e {folder}")));
    assert!(works(&format!("node worker-1 -- test -d {kept_folder}")));
    lab("kubectl uncordon worker-1");
}

/// A claim on worker-1, in a class of its own.
fn claim_with(name: &str, parameters: Value) {
    create(&json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": "rancher.io/local-path",
        "volumeBindingMode": "WaitForFirstConsumer",
        "parameters": parameters,
    }));
    let spec = json!({
        "storageClassName": name,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    });
    let metadata = json!({"name": name, "annotations": {"volume.kubernetes.io/selected-node": "worker-1"}});
    create(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}));
}

pub fn follows_its_settings() {
    let config = json!({"nodePathMap": [{"node": "worker-1", "paths": ["/var/lib/fast", "/var/lib/slow"]}]});
    let patch = json!({"data": {"config.json": config.to_string()}}).to_string();
    succeed(&["kubectl", "-n", "kube-system", "patch", "configmap", "local-path-config", "-p", &patch], "");
    let pattern = "{{ .PVC.Namespace }}/{{ .PVC.Name }}/";
    claim_with("patterned", json!({"nodePath": "/var/lib/slow", "pathPattern": pattern}));
    claim_with("unlisted-path", json!({"nodePath": "/var/lib/other"}));
    claim("unlisted-node", "worker-2", "ReadWriteOnce", None);

    assert_eq!(bound("patterned").0["spec"]["hostPath"]["path"], "/var/lib/slow/default/patterned");
    assert_eq!(shell("worker-1", "stat -c %a /var/lib/slow/default/patterned"), "777");
    await_failure("unlisted-path");
    await_failure("unlisted-node");
    lab("kubectl delete pvc unlisted-path unlisted-node");
}

pub fn reclaims_volumes_that_others_made() {
    shell("worker-1", "mkdir -p /var/lib/own/present /var/lib/own/elsewhere");
    for (name, node) in [("present", "worker-1"), ("absent", "worker-1"), ("elsewhere", "no-such-node")] {
        let is_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
        create(&json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"}},
            "spec": {
                "local": {"path": format!("/var/lib/own/{name}")},
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "claimRef": {"namespace": "default", "name": "bygone", "uid": "bygone"},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [is_node]}]}},
                "persistentVolumeReclaimPolicy": "Delete",
            },
        }));
    }
    eventually("the volumes reclaimed", || !get("pv").to_string().contains("/var/lib/own/"));
    assert_eq!(shell("worker-1", "ls /var/lib/own"), "elsewhere");
}
