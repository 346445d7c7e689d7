use std::process::Command;

use serde_json::{Value, json};

use super::{install_definitions, schedule};
use crate::kit::*;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");

fn status(space: &Space) -> Value {
    let path = format!("/apis/drover.internal/v1/namespaces/{}/archiveschedules/db", space.name);
    space.lab.get(&path)["status"].take()
}

#[track_caller]
fn await_state(space: &Space, reason: &str, ready: &str) -> Value {
    let status =
        await_some(reason, || Some(status(space)).filter(|it| it["conditions"][0]["reason"] == reason));
    assert_eq!([&status["conditions"][0]["type"], &status["conditions"][0]["status"]], ["Ready", ready]);
    status
}

#[test]
fn a_schedule_is_ready_only_while_it_works() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    install_definitions(&lab);
    space.apply(&[&schedule(&space, 10)]);
    assert_eq!(status(&space), json!({ "observedGeneration": -1 }));
    let _engine = Engine::start();
    await_state(&space, "NoWorkload", "False");

    let _app = App::start(&space);
    eventually("the store's fault", || text(&status(&space)["message"]).contains("/disk"));
    let failing = await_state(&space, "Failing", "False");
    assert!(space.drover("archive schedules").ok().contains("Failing. The last archive failed."));
    std::fs::create_dir(format!("{}/disk", space.folder())).unwrap();
    // The condition does not flicker while the next try runs.
    let healthy = await_some("a good archive", || {
        let now = status(&space);
        assert!(["Failing", "Healthy"].contains(&&*text(&now["conditions"][0]["reason"])), "{now:#}");
        Some(now).filter(|it| it["lastArchive"].is_string())
    });
    assert_eq!((&failing["lastSuccessTime"], &healthy["observedGeneration"]), (&Value::Null, &json!(1)));
    space.kubectl("wait --for=condition=Ready archiveschedule/db");

    space.apply(&[&schedule(&space, 3600)]);
    eventually("the change seen", || status(&space)["observedGeneration"] == 2);
    await_state(&space, "Healthy", "True");
    assert!(space.kubectl("get archiveschedules").contains(" True "));
}

#[test]
fn prometheus_scrapes_with_the_charts_token_and_alerts_on_a_schedule_that_never_succeeded() {
    let lab = Lab::alone();
    let (space, site) = (Space::new(&lab), Site::start());
    let render = |template: &str| {
        let mut helm = Command::new(HELM);
        helm.args(["template", CHART, "--set", "monitoring.serviceMonitor=true,monitoring.rules=true"]);
        let printed = helm.args(["--show-only", &format!("templates/{template}.yaml")]).output().unwrap();
        serde_saphyr::from_multiple::<Value>(&Outcome::new("helm template".into(), printed).ok()).unwrap()
    };
    let (monitor, account): (Vec<_>, Vec<_>) =
        render("service-monitor").into_iter().partition(|it| it["kind"] == "ServiceMonitor");
    let (monitor, endpoint) = (&monitor[0]["spec"], &monitor[0]["spec"]["endpoints"][0]);
    let service = render("server").into_iter().find(|it| it["kind"] == "Service").unwrap();
    assert_eq!(monitor["selector"]["matchLabels"], service["metadata"]["labels"]);
    assert_eq!(endpoint["port"], service["spec"]["ports"][0]["name"]);

    Member::install_roles(&space);
    account.iter().for_each(|object| lab.apply(object));
    let [secret, key] = ["name", "key"].map(|field| text(&endpoint["authorization"]["credentials"][field]));
    eventually("its token", || {
        lab.get(&format!("/api/v1/namespaces/drover-system/secrets/{secret}"))["data"][&key].is_string()
    });
    let template = format!("--template={{{{.data.{key}|base64decode}}}}");
    let token = lab.kubectl(&format!("-n drover-system get secret {secret} {template}"));
    let _app = App::start(&space);
    space.apply(&[&schedule(&space, 3600)]);

    let (folder, port) = (space.folder(), free_port());
    let settings = json!({
        "global": { "scrape_interval": "2s", "evaluation_interval": "1s" },
        "rule_files": ["rules.yml"],
        "scrape_configs": [{
            "job_name": "drover",
            "metrics_path": endpoint["path"],
            "honor_labels": endpoint["honorLabels"],
            "authorization": { "credentials": token },
            "static_configs": [{ "targets": [site.url.trim_start_matches("http://")], "labels": { "namespace": "drover-system" } }],
        }],
    });
    std::fs::write(format!("{folder}/prometheus.yml"), settings.to_string()).unwrap();
    std::fs::write(format!("{folder}/rules.yml"), render("alerts")[0]["spec"].to_string()).unwrap();
    let mut command = Command::new("prometheus");
    command.args([
        format!("--config.file={folder}/prometheus.yml"),
        format!("--storage.tsdb.path={folder}/tsdb"),
    ]);
    let _prometheus = Daemon::start(command.arg(format!("--web.listen-address=127.0.0.1:{port}")), port);
    let alerts = || {
        let reply = Browser::new().get(&format!("http://127.0.0.1:{port}/api/v1/alerts"));
        let all = items(&serde_json::from_str::<Value>(&reply.body).unwrap_or_default()["data"]["alerts"]);
        let own = all.iter().map(|it| &it["labels"]).filter(|it| it["namespace"] == *space.name);
        let mut names =
            Vec::from_iter(own.map(|it| format!("{} {}", text(&it["alertname"]), text(&it["workload"]))));
        names.sort();
        names
    };
    eventually("both alerts", || {
        alerts() == ["DroverArchiveMissing statefulset/db", "DroverScheduleFailing statefulset/db"]
    });
    space.drover("archive schedule sts/db --off").ok();
    eventually("the alerts end with the schedule", || alerts().is_empty());
    eventually("its failure go too", || space.drover("archive list").ok().is_empty());
    // A later install of the chart must find these names free.
    lab.kubectl(
        "-n drover-system delete serviceaccount,secret,clusterrolebinding drover-metrics --ignore-not-found",
    );
}
