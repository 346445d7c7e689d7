use std::process::Command;

use serde_json::{Value, json};

use super::{install_definitions, receiver::Receiver, schedule};
use crate::kit::*;

const SECRET: &str = "hunter2";

/// Leaves the lab with no webhook and no waiting node.
struct Tidy<'a>(&'a Lab);

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        drover("webhook remove");
        self.0.attempt(&["kubectl", "delete", "node", "-l", "newcomer"], "");
    }
}

fn add_waiting_node(lab: &Lab, name: &str) {
    let taints = json!([{ "key": "drover.internal/unapproved", "effect": "NoSchedule" }]);
    let metadata = json!({ "name": name, "labels": { "newcomer": "" } });
    lab.apply(
        &json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": { "taints": taints } }),
    );
}

fn shown() -> Value {
    drover("webhook show -o json").json()
}

#[test]
fn each_trouble_is_told_once_through_an_outage_a_restart_and_a_second_engine() {
    let lab = Lab::alone();
    let (space, _tidy, receiver) = (Space::new(&lab), Tidy(&lab), Receiver::answering(503));
    install_definitions(&lab);
    drover(&format!("webhook set {}/{SECRET} --format JSON", receiver.origin)).ok();
    let first = Engine::start();
    first.await_lease();
    let second = Engine::start();

    let _app = App::start(&space);
    add_waiting_node(&lab, "newcomer-1");
    let spec = json!({ "workload": { "kind": "Deployment", "name": "absent" }, "targetNode": TARGET });
    let doomed = json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": "doomed" }, "spec": spec });
    space.apply(&[&doomed, &schedule(&space, 10)]);
    eventually("a second try", || receiver.notices(503, "newcomer-1").len() > 1);
    eventually("the failures queued", || {
        receiver.notices(503, &space.name).iter().any(|it| it["name"] == "db")
    });
    let failing = shown();
    assert!(
        text(&failing["problem"]).contains("answered 503") && failing["waiting"].as_u64() >= Some(3),
        "{failing}"
    );
    assert!(first.has_logged("answered 503") && !first.has_logged(SECRET));

    // The next leader takes over what the first could not deliver.
    drop(first);
    receiver.answer(200);
    eventually("the backlog taken", || shown()["waiting"] == 0);
    drop(second);
    let _engines = [Engine::start(), Engine::start()];
    let tries = || lab.list(&format!("/apis/drover.internal/v1/namespaces/{}/archives", space.name));
    let earlier = Vec::from_iter(tries().iter().map(|it| it["metadata"]["uid"].clone()));
    eventually("the schedule fail again", || {
        tries()
            .iter()
            .any(|it| !earlier.contains(&it["metadata"]["uid"]) && it["status"]["phase"] == "Failed")
    });
    add_waiting_node(&lab, "newcomer-2");
    eventually("the next node told", || !receiver.notices(200, "newcomer-2").is_empty());

    for (name, kind, words) in [
        ("newcomer-1", "NodeWaiting", "waits for approval"),
        ("newcomer-2", "NodeWaiting", "waits for approval"),
        ("doomed", "MigrationFailed", "deployment/absent"),
        ("db", "ArchiveMissed", "/disk"),
    ] {
        let mut told = receiver.notices(200, name);
        told.retain(|it| it["namespace"] == "" || it["namespace"] == *space.name);
        assert!(
            told.len() == 1 && told[0]["kind"] == kind && text(&told[0]["text"]).contains(words),
            "{told:#?}"
        );
    }
    assert_eq!(shown()["problem"], Value::Null);
    assert!(!lab.kubectl("-n drover-system get configmaps -o json").contains(SECRET));
}

#[test]
fn only_an_admin_sets_and_tests_it_and_no_answer_has_its_url() {
    let lab = Lab::alone();
    let (space, _tidy, receiver) = (Space::new(&lab), Tidy(&lab), Receiver::answering(404));
    let (site, admin) = (Site::start(), Member::everywhere(&space, "drover-admin").token);
    let url = format!("{}/{SECRET}", receiver.origin);
    let set =
        |token: &str, format: &str| site.call(token, "PUT webhook", json!({ "url": url, "format": format }));
    let call = |line: &str| site.call(&admin, line, Value::Null);

    for other in [Member::everywhere(&space, "drover-operator"), Member::within(&space, "drover-admin")] {
        set(&other.token, "slack").refused(403, "update webhooks in this cluster");
        for line in ["GET webhook", "POST webhook/test", "DELETE webhook"] {
            site.call(&other.token, line, Value::Null).refused(403, "webhooks");
        }
    }
    assert_eq!(call("GET webhook").json(), Value::Null);
    call("POST webhook/test").refused(404, "No webhook is set");
    site.call(&admin, "PUT webhook", json!({ "url": url })).refused(400, "which format");

    let mut said = set(&admin, "slack").ok();
    let refused = call("POST webhook/test");
    said += &refused.body;
    refused.refused(409, "answered 404");
    receiver.answer(204);
    said += &call("POST webhook/test").ok();
    set(&admin, "discord").ok();
    said += &drover("webhook test").ok();
    let sent =
        |field: &str| receiver.bodies(204).iter().any(|it| it[field].to_string().contains("This is a test"));
    assert!(sent("text") && sent("content"), "{:#?}", receiver.bodies(204));

    assert_eq!(call("GET webhook").json()["origin"], *receiver.origin);
    said += &[
        call("GET webhook").ok(),
        call("GET activity").ok(),
        drover("webhook show").ok(),
        site.daemon.log(),
    ]
    .concat();
    assert!(said.contains("Set the webhook") && !said.contains(SECRET), "{said}");
    call("DELETE webhook").ok();
    drover("webhook test").refused("No webhook is set");
}

#[test]
fn ntfy_takes_a_notice_over_tls_with_a_password_from_a_secret_made_by_hand() {
    const NTFY: &str = "/var/cache/drover/ntfy/bin/ntfy";
    let lab = Lab::alone();
    let (space, _tidy, port) = (Space::new(&lab), Tidy(&lab), free_port());
    let (folder, host) = (space.folder(), format!("127.0.0.1:{port}"));
    certificate(folder);
    let settings = json!({
        "listen-http": format!("127.0.0.1:{}", free_port()),
        "listen-https": host,
        "cert-file": format!("{folder}/tls.crt"),
        "key-file": format!("{folder}/tls.key"),
        "auth-file": format!("{folder}/users.db"),
        "auth-default-access": "read-only",
    });
    let (config, ca) = (format!("{folder}/ntfy.yml"), format!("{folder}/ca.crt"));
    std::fs::write(&config, settings.to_string()).unwrap();
    let _ntfy = Daemon::start(Command::new(NTFY).args(["serve", "--config", &config]), port);
    let mut add_user = Command::new(NTFY);
    add_user
        .args(["user", "--config", &config, "add", "--role=admin", "kim"])
        .env("NTFY_PASSWORD", "p@ss word");
    Outcome::new("ntfy user add".into(), add_user.output().unwrap()).ok();

    let trusting = [("SSL_CERT_FILE", ca.as_str())];
    drover(&format!("webhook set https://{host}/k3s --format ntfy")).ok();
    drover("webhook test").refused("unknown CA");
    drover_with("webhook test", &trusting).refused("answered 403");
    drover("webhook remove").ok();
    lab.kubectl(&format!(
        "-n drover-system create secret generic drover-webhook --from-literal format=ntfy \
         --from-literal url=https://kim:p%40ss%20word@{host}/k3s"
    ));
    drover_with("webhook test", &trusting).ok();
    let _site = Site::on(free_port(), &[], &trusting);
    add_waiting_node(&lab, "newcomer-1");
    let message = await_some("the notice in ntfy", || {
        let lines = Browser::new().curl(&["--cacert", &ca, &format!("https://{host}/k3s/json?poll=1")]).ok();
        serde_json::from_str::<Value>(lines.lines().find(|line| line.contains("newcomer-1"))?).ok()
    });
    assert!(
        text(&message["title"]).starts_with("Drover on ") && message["tags"] == json!(["warning"]),
        "{message}"
    );
}
