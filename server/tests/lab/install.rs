//! Drover in the cluster: the image and the chart, a lost pod and an upgrade in mid-move, and the uninstall.

use std::process::Command;

use serde_json::{Value, json};

use crate::kit::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const IMAGE: &str = concat!("drover.internal/drover:", env!("CARGO_PKG_VERSION"));
const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

#[test]
fn the_chart_moves_through_a_lost_pod_and_an_upgrade_and_uninstalls_cleanly() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    // Drover has to make these itself, with the chart's rights.
    lab.kubectl("delete crd microservices.drover.internal nfsvolumes.drover.internal --ignore-not-found");
    let release = Release::install(&space, "replicas=2");
    let app = App::start(&space);
    app.add_ballast(24);

    let replicas = release.replicas();
    assert_eq!(replicas.len(), 2);
    assert!(lab.kubectl("-n drover-system exec deploy/drover -- drover doctor").contains("Rights"));
    release.call("POST gate", json!({ "adopts": ["server-1", SOURCE, TARGET] }));
    release.call("POST invitations", json!({ "node": "worker-3" }));
    release.call(&format!("POST nodes/{TARGET}/checks"), json!({}));

    declare_and_delete(&release, &space);

    let start = |target: &str, rate: u64| {
        let request = json!({
            "namespace": space.name, "workload": "sts/db", "targetNode": target, "bytesPerSecond": rate, "hold": true,
        });
        let moving = Move::of(&space, &release.call("POST migrations", request)["migration"]);
        eventually("bytes flow", || moving.status()["progress"]["bytesDone"].as_u64() > Some(0));
        moving
    };
    let there = start(TARGET, 4 << 20);
    for replica in &replicas {
        let page = format!("/migrations/{}/{}", space.name, there.name);
        assert!(release.curl(replica, &page, "").contains("True copy"));
        let watch = json!([{ "Migration": { "namespace": space.name, "name": there.name } }]);
        let live = release.curl(
            replica,
            "/live",
            &format!("-G --data-urlencode 'watch={watch}' --max-time 1.5 || true"),
        );
        assert!(live.matches("event: update").count() > 1, "{live}");
    }
    let checks = await_some("the checks end", || {
        Some(release.call(&format!("GET nodes/{TARGET}"), Value::Null)["checks"].take())
            .filter(|report| report["finishedAt"].is_string())
    });
    assert!(items(&checks["checks"]).iter().all(|check| check["state"] == "passed"), "{checks:#}");

    let lease = lab.get("/apis/coordination.k8s.io/v1/namespaces/drover-system/leases/drover-engine");
    let holder = text(&lease["spec"]["holderIdentity"]);
    assert!(there.ended().is_none());
    lab.kubectl(&format!("-n drover-system delete pod {}", holder.split('_').next().unwrap()));
    helm(&format!(
        "upgrade drover {ROOT}/deploy/chart --reuse-values --set podAnnotations.release=next --wait"
    ))
    .ok();
    there.reaches("Synced");
    release.call(&format!("POST migrations/{}/{}/cutover", space.name, there.name), json!({}));
    there.reaches("Succeeded");
    app.assert_runs_on(TARGET);

    // The checks of a quarantined node, and each decision, under the chart's own rights.
    release.call(&format!("POST nodes/{SOURCE}/revoke"), json!({}));
    release.call(&format!("POST nodes/{SOURCE}/approve"), json!({}));
    lab.apply(&json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "stranger" } }));
    eventually("the stranger wait", || release.call("GET nodes", Value::Null)[0]["name"] == "stranger");
    release.call("POST nodes/stranger/reject", json!({}));
    assert_eq!(lab.find("/api/v1/nodes/stranger"), None);

    let onward = start("server-1", 1 << 20);
    let kept = text(&there.status()["volumes"][0]["sourceVolume"]);
    helm("uninstall drover --wait").ok();
    assert_eq!(onward.status()["phase"], "Cancelled");
    onward.assert_tidy();
    assert_eq!(
        Vec::from_iter(lab.list(POLICIES).iter().map(|it| text(&it["metadata"]["name"]))),
        ["drover-requests"]
    );
    assert!(!lab.kubectl("-n kube-system get secrets").contains("bootstrap-token"));
    lab.in_volume(&kept, "cksum ballast | cmp - ballast.sum");
    app.assert_runs_on(TARGET);
}

#[test]
fn the_charts_rights_suffice_for_a_named_store_a_pause_a_hook_and_a_rehearsal() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, name, folder) = (App::start(&space), &space.name, space.folder());
    Engine::start().await_lease();
    let mut claim = Space::claim(name, TARGET);
    claim["metadata"]["namespace"] = json!("drover-system");
    lab.apply(&claim);
    let release =
        Release::install(&space, &format!("archives.claim={name},archives.pausing=true,archives.hooks=true"));
    std::fs::write(format!("{folder}/password"), "staple").unwrap();
    drover(&format!("stores add {name} --url file:///archives --password-file {folder}/password --namespaces {name} --default")).ok();

    // Drover's own roles give no right to exec, or to create pods.
    space.kubectl("create rolebinding edit --clusterrole edit --serviceaccount drover-system:admin");
    let options = json!({ "hooks": { "before": "echo hooked >/data/data/mark" } });
    let terms = json!({ "everySeconds": 3600, "keep": 1, "options": options, "rehearse": { "command": "grep hooked mark" } });
    release.call(&format!("POST workloads/{name}/sts/db/schedule"), terms);
    let rehearsal = await_some("a rehearsal", || {
        Some(release.call("GET archive-schedules", Value::Null)[0]["status"]["rehearsal"].take())
            .filter(Value::is_object)
    });
    assert_eq!(rehearsal["passed"], true, "{rehearsal:#}");
    let file = format!("/api/v1/archives/{name}/{}/file?path=mark", text(&rehearsal["archive"]));
    assert_eq!(release.curl(&release.replicas()[0], &file, ""), "hooked");

    helm("uninstall drover --wait").ok();
    drover("archive pausing off").ok();
    drover(&format!("stores remove {name}")).ok();
    app.assert_runs_on(SOURCE);
}

#[test]
fn the_charts_rights_suffice_for_a_standby_and_an_uninstall_keeps_its_copy() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, name) = (App::start(&space), &space.name);
    let release = Release::install(&space, "replicas=1");
    release
        .call(&format!("POST workloads/{name}/sts/db/standby"), json!({ "node": TARGET, "everySeconds": 1 }));
    let show = || release.call(&format!("GET standbys/{name}/data-db-0"), Value::Null);
    eventually("some rounds", || show()["lastRound"]["number"].as_u64() > Some(2));
    let metrics = release.curl(&release.replicas()[0], "/metrics", "");
    assert!(metrics.contains(&format!("drover_standby_age_seconds{{namespace=\"{name}\"")), "{metrics}");
    let volume = text(&show()["volumes"][0]);

    helm("uninstall drover --wait").ok();
    let kept = space.drover("copies list -o json").json()["items"][0].take();
    assert_eq!(json!([kept["volume"], kept["incomplete"], kept["discardAt"]]), json!([volume, false, null]));
    app.assert_runs_on(SOURCE);
}

#[test]
fn the_api_server_accepts_the_single_manifest() {
    let lab = Lab::alone();
    Engine::start().await_lease();
    let arguments = format!(
        "template drover {ROOT}/deploy/chart -n kube-system --no-hooks --set ingress.host=drover.example"
    );
    let manifest = run(HELM, &Vec::from_iter(arguments.split(' '))).ok();
    let applied = lab.attempt(&["kubectl", "apply", "--dry-run=server", "-f", "-"], &manifest).ok();
    for object in
        ["namespace/drover-system", "/migrations.drover.internal", "deployment.apps/drover", "ingress"]
    {
        assert!(applied.contains(object), "{applied}");
    }
    assert!(!applied.contains("/microservices.") && !applied.contains("/nfsvolumes."), "{applied}");
}

#[test]
fn a_ca_bundle_given_to_the_chart_is_the_file_that_the_engine_is_told_to_trust() {
    let lab = Lab::shared();
    let ca = format!("{ROOT}/crates/engine/testdata/root.crt");
    let render = |flags: &str| helm(&format!("template drover {ROOT}/deploy/chart {flags}"));
    let refused = render(&format!("--set archives.caBundle={ca}"));
    assert!(refused.code == Some(1) && refused.stderr.contains("not a path"), "{refused:#?}");
    let manifest = render(&format!("--set archives.claim=disk --set-file archives.caBundle={ca}")).ok();
    let parsed =
        lab.attempt(&["kubectl", "create", "--dry-run=client", "-o", "json", "-f", "-"], &manifest).ok();
    let objects: Vec<Value> = serde_json::Deserializer::from_str(&parsed).into_iter().flatten().collect();
    let of_kind = |kind: &str| objects.iter().find(|it| it["kind"] == kind).expect(kind);
    let named = |list: &Value, name: &str| items(list).into_iter().find(|it| it["name"] == name).expect(name);

    let (map, pod) = (of_kind("ConfigMap"), &of_kind("Deployment")["spec"]["template"]["spec"]);
    assert_eq!(map["data"]["ca.crt"], std::fs::read_to_string(ca).unwrap());
    assert_eq!(named(&pod["volumes"], "store-ca")["configMap"]["name"], map["metadata"]["name"]);
    let (mounts, variables) = (&pod["containers"][0]["volumeMounts"], &pod["containers"][0]["env"]);
    let folder = text(&named(mounts, "store-ca")["mountPath"]);
    assert_eq!(named(variables, "AWS_CA_BUNDLE")["value"], format!("{folder}/ca.crt"));
    assert_eq!(named(mounts, "archives")["mountPath"], "/archives");
}

/// Takes every right that the chart gives for declared resources, but those for CloneSets.
fn declare_and_delete(release: &Release, space: &Space) {
    let idle = |kind: &str| json!({ kind: { "replicas": 0, "template": { "spec": { "containers": [{ "name": "a", "image": "a" }] } } } });
    let status = |plural: &str| {
        release.call(&format!("GET {plural}/{}/some", space.name), Value::Null)["status"].take()
    };
    for (plural, spec) in [
        ("nfsvolumes", crate::declared::nfs_volume("")["spec"].take()),
        ("microservices", idle("deployment")),
    ] {
        release.call(
            &format!("POST {plural}"),
            json!({ "namespace": space.name, "name": "some", "spec": spec }),
        );
    }
    eventually("both settle", || {
        status("nfsvolumes")["phase"] == "Bound" && status("microservices")["condition"] == "Available"
    });
    release.call(&format!("PUT microservices/{}/some", space.name), json!({ "spec": idle("statefulSet") }));
    eventually("the kind change", || status("microservices")["condition"] == "Available");
    assert!(space.find("deployments/some").is_none() && space.find("statefulsets/some").is_some());
    for plural in ["nfsvolumes", "microservices"] {
        release.call(&format!("DELETE {plural}/{}/some", space.name), Value::Null);
        eventually("it go", || {
            release.call(&format!("GET {plural}?namespace={}", space.name), Value::Null) == json!([])
        });
    }
}

/// The installed chart. It is removed however the test ends, since its engine would act in the next.
struct Release<'a> {
    lab: &'a Lab,
    token: String,
}

impl<'a> Release<'a> {
    fn install(space: &'a Space<'a>, values: &str) -> Self {
        let (lab, archive) = (space.lab, format!("{}/image.tar", space.folder()));
        run(&format!("{ROOT}/scripts/image"), &[&program(), IMAGE, &archive]).ok();
        lab.run(&format!("import {archive}"));
        let mut release = Self { lab, token: String::new() };
        // Other tests apply these by hand, and Helm adopts nothing.
        lab.kubectl("delete clusterrole drover-viewer drover-operator drover-admin --ignore-not-found");
        helm(&format!(
            "install drover {ROOT}/deploy/chart --create-namespace --set {values} --wait --timeout 90s"
        ))
        .ok();
        release.token = lab.kubectl("-n drover-system create token admin");
        release
    }

    /// The addresses of those that serve.
    fn replicas(&self) -> Vec<String> {
        let pods = self
            .lab
            .list("/api/v1/namespaces/drover-system/pods?labelSelector=app.kubernetes.io/name=drover");
        let serves = |pod: &&Value| {
            pod["status"]["containerStatuses"][0]["ready"] == true
                && pod["metadata"]["deletionTimestamp"].is_null()
        };
        pods.iter().filter(serves).map(|pod| text(&pod["status"]["podIP"])).collect()
    }

    #[track_caller]
    fn curl(&self, address: &str, path: &str, rest: &str) -> String {
        let options = format!("-sSN --noproxy '*' --fail-with-body --oauth2-bearer {}", self.token);
        self.lab.shell("server-1", &format!("curl {options} 'http://{address}:8780{path}' {rest}"))
    }

    /// `route` is a method and a path under `/api/v1`.
    #[track_caller]
    fn call(&self, route: &str, body: Value) -> Value {
        let (method, path) = route.split_once(' ').unwrap();
        let body = if body.is_null() { String::new() } else { format!("-d '{body}'") };
        serde_json::from_str(&self.curl(
            &self.replicas()[0],
            &format!("/api/v1/{path}"),
            &format!("-X {method} {body}"),
        ))
        .unwrap()
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = [
                "kubectl",
                "-n",
                "drover-system",
                "logs",
                "-l",
                "app.kubernetes.io/name=drover",
                "--tail=20",
            ];
            eprintln!("{}", self.lab.attempt(&logs, "").stdout);
            helm("uninstall drover --no-hooks --wait");
            drover("prepare-uninstall");
        }
    }
}

fn helm(line: &str) -> Outcome {
    run(HELM, &Vec::from_iter(line.split(' ').chain(["-n", "drover-system"])))
}

fn run(program: &str, arguments: &[&str]) -> Outcome {
    let output = Command::new(program).args(arguments).output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}; run scripts/setup"));
    Outcome::new(format!("{program} {}", arguments.join(" ")), output)
}
