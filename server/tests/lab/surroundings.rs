//! Workloads, namespaces and other programs that make a move hard.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::kit::*;

#[test]
fn a_long_save_after_sigterm_is_on_the_target_whatever_resets_the_workload() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start_with(&space, |pod| {
        App::set(pod, "SAVE_SECONDS", "45");
        pod["terminationGracePeriodSeconds"] = json!(60);
    });
    let mut claim = Space::claim("data-db-0", SOURCE);
    claim["metadata"]["annotations"].take();
    let is_over = AtomicBool::new(false);
    let moved = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let _ = space.try_apply(&[], &[&claim]);
                space.kubectl("scale sts/db --replicas=1");
                pause(1.0);
            }
        });
        let moved = space.drover("migrate sts/db --to worker-2 --wait -o json");
        is_over.store(true, Ordering::Relaxed);
        moved
    });
    let status = moved.json()["status"].take();
    app.assert_runs_on(TARGET);
    assert_eq!(app.in_volume("cat saved"), app.witness().runs()[0]);
    assert!(
        status["downtimeSeconds"].as_f64() > Some(45.0)
            && !status["warnings"].to_string().contains("WorkloadKilled"),
        "{status:#}"
    );
    space.kubectl("delete sts/db pod/db-0 --now --wait=false");
}

#[test]
fn a_program_that_had_to_be_killed_is_reported() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start_with(&space, |pod| {
        App::set(pod, "SAVE_SECONDS", "1000");
        pod["terminationGracePeriodSeconds"] = json!(2);
    });
    let moved = space.drover("migrate sts/db --to worker-2 --wait");
    assert!(
        moved.stderr.contains("warning: The pod db-0 did not exit within its grace period, and was killed."),
        "{moved:#?}"
    );
    moved.ok();
    app.assert_runs_on(TARGET);
}

#[test]
fn a_workload_that_crashes_on_the_target_is_reported_and_moves_back() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start_with(&space, |pod| App::set(pod, "CRASH_ON", TARGET));

    let failed =
        space.drover("migrate sts/db --to worker-2 --wait -o json").failed("keeps exiting, last with code 3");
    let crashed = Move::of(&space, &serde_json::from_str(&failed.stdout).unwrap());
    assert_eq!(
        (&crashed.status()["trueCopy"], &crashed.status()["failure"]["stage"]),
        (&json!("Target"), &json!("Starting"))
    );
    app.assert_whole_on(TARGET);
    crashed.tell("move-back --wait").ok();
    app.assert_runs_on(SOURCE);
}

#[test]
fn restricted_pod_security_and_a_quota_with_no_room_to_spare_are_no_obstacle() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    lab.kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce=restricted", space.name));
    // A restricted pod reaches the witness only through a claim, which is of no class and so outside the quota.
    let [volume, witness] =
        space.static_claim("witness", None, json!({ "hostPath": { "path": space.folder() } }));
    space.apply(&[&volume, &witness]);
    let class = "local-path.storageclass.storage.k8s.io";
    space.kubectl(&format!(
        "create quota tight --hard pods=1,{class}/persistentvolumeclaims=1,{class}/requests.storage=1Gi"
    ));
    eventually("the quota counted", || space.get("resourcequotas/tight")["status"]["used"].is_object());
    let app = App::start_with(&space, |pod| {
        pod["volumes"][0] = json!({ "name": "witness", "persistentVolumeClaim": { "claimName": "witness" } });
        pod["securityContext"] = json!({ "runAsUser": 1000, "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } });
        pod["containers"][0]["securityContext"] =
            json!({ "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } });
    });

    let refusal = space.drover("migrate sts/db --to worker-2").failed("may be one shared mount").stderr;
    space.paste(refusal.split('`').nth(1).unwrap());
    let moved = space.migrate("sts/db --to worker-2 --wait");
    app.assert_runs_on(TARGET);
    assert_eq!(items(&moved.status()["volumes"]).len(), 1, "the shared volume was moved too");
}

/// Answers one admission review by adding a container.
const INJECTOR: &str = r#"
while read -r name value && [ -n "$value" ]; do [ "$name" != Content-Length: ] || length=${value%?}; done
uid=$(head -c "$length" | grep -o '"uid":"[^"]*"' | head -n 1)
sidecar='{"name":"sidecar","image":"busybox:1.37","command":["sh","-c","trap exit TERM; sleep 1000 & wait"]}'
patch=$(printf '[{"op":"add","path":"/spec/containers/-","value":%s}]' "$sidecar" | base64 -w 0)
reply='{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{'$uid',"allowed":true,"patchType":"JSONPatch","patch":"'$patch'"}}'
printf 'HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: %s\r\n\r\n%s' ${#reply} "$reply""#;

#[test]
fn a_sidecar_injector_is_no_obstacle() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (folder, address) =
        (space.folder(), text(&lab.get("/api/v1/nodes/server-1")["status"]["addresses"][0]["address"]));
    std::fs::write(format!("{folder}/injector"), INJECTOR).unwrap();
    let request = format!(
        "-subj /CN=injector -addext subjectAltName=IP:{address} -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    );
    let authority = lab.shell(
        "server-1",
        &format!("cd {folder}; openssl req -x509 -nodes {request} -keyout key -out cert; base64 -w 0 cert"),
    );
    let _server = lab.background(
        "server-1",
        &format!("cd {folder}; socat OPENSSL-LISTEN:8443,fork,cert=cert,key=key,verify=0 EXEC:'sh injector'"),
    );
    lab.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": { "name": space.name },
        "webhooks": [{
            "name": "injector.example.com",
            "clientConfig": { "url": format!("https://{address}:8443/"), "caBundle": authority },
            "rules": [{ "operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"] }],
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": space.name } },
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    }));
    let app = App::start(&space);
    let containers = || items(&space.get("pods/db-0")["spec"]["containers"]).len();
    assert_eq!(containers(), 2);

    space.migrate("sts/db --to worker-2 --wait");
    app.assert_runs_on(TARGET);
    assert_eq!(containers(), 2);
    lab.kubectl(&format!("delete mutatingwebhookconfiguration {}", space.name));
}

#[test]
fn a_folder_that_is_replaced_under_a_held_move_is_noticed_before_anything_stops() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("data", SOURCE)]);
    let source = space.volume_of("data");
    lab.in_volume(&source, "echo broken > file");
    let held = space.migrate("pvc/data --to worker-2 --hold --wait");
    lab.in_volume(&source, "mv $PWD $PWD.old; mkdir $PWD; echo restored > $PWD/file");

    held.tell("cutover --wait").failed("was replaced during the move");
    space.migrate("pvc/data --to worker-2 --wait");
    assert_eq!(lab.in_volume(&space.volume_of("data"), "cat file"), "restored");
}
