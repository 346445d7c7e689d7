use std::process::Command;

use serde_json::{Value, json};

use super::glewlwyd::{CLIENT_SECRET, Glewlwyd};
use crate::kit::*;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");

/// Starts a panel with the flags that the chart gives it for these values.
fn panel(port: u16, issuer: &str, secret: &str, values: &str) -> Site {
    let values = format!("oidc.issuerUrl={issuer},oidc.clientId=drover,oidc.secret=oidc,{values}");
    let mut helm = Command::new(HELM);
    helm.args(["template", CHART, "--show-only", "templates/server.yaml", "--set", &values]);
    let printed = Outcome::new("helm template".into(), helm.output().unwrap()).ok();
    let objects = serde_saphyr::from_multiple::<Value>(&printed).unwrap();
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment").unwrap();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let flags =
        Vec::from_iter(items(&container["args"]).iter().map(text).filter(|it| it.starts_with("--oidc")));
    let variable =
        items(&container["env"]).into_iter().find(|it| it["valueFrom"]["secretKeyRef"]["name"] == "oidc");
    let variables = [(&*text(&variable.unwrap()["name"]), secret)];
    Site::on(port, &Vec::from_iter(flags.iter().map(String::as_str)), &variables)
}

fn begin(site: &Site, browser: &Browser) -> String {
    let begun = browser.get(&format!("{}/sign-in/oidc?next=/workloads", site.url));
    assert_eq!(begun.status, 303, "{begun:#?}");
    begun.location
}

fn sign_in(site: &Site, provider: &Glewlwyd, browser: &Browser) -> Reply {
    browser.get(&provider.authorize(browser, &begin(site, browser)))
}

fn api(site: &Site, browser: &Browser, path: &str) -> Reply {
    browser.get(&format!("{}/api/v1/{path}", site.url))
}

#[test]
fn an_account_has_the_rights_of_its_groups_until_its_session_is_ended() {
    let lab = Lab::alone();
    let (space, port) = (Space::new(&lab), free_port());
    let provider = Glewlwyd::start(&[port]);
    Member::install_roles(&space);
    space.kubectl("create rolebinding ops --clusterrole drover-operator --group oidc:ops");
    let site = panel(port, &provider.issuer, CLIENT_SECRET, "");
    let kim = provider.account("kim@shop.example", &["ops", "other"]);
    let page = kim.get(&format!("{}/sign-in?next=/workloads", site.url)).ok();
    assert!(page.contains(r#"href="/sign-in/oidc?next=%2Fworkloads""#), "{page}");

    let signed_in = sign_in(&site, &provider, &kim);
    assert_eq!(signed_in.location, format!("{}/workloads", site.url), "{signed_in:#?}");
    api(&site, &kim, &format!("migrations/{}/absent", space.name)).refused(404, "no migration");
    api(&site, &kim, "migrations/default/absent").refused(403, "in the namespace default");
    api(&site, &kim, "sessions").refused(403, "list sessions");
    let session = drover("sessions list -o json").json()["items"][0].take();
    assert_eq!(
        json!([session["user"], session["groups"], session["method"]]),
        json!(["oidc:kim@shop.example", ["oidc:ops", "oidc:other"], "Oidc"])
    );
    let stranger = provider.account("lee@else.example", &[]);
    sign_in(&site, &provider, &stranger).refused(403, "You are oidc:lee@else.example, with no groups");
    assert_eq!(api(&site, &stranger, "workloads").status, 401);
    assert!(!site.daemon.log().contains("further claims") && !site.daemon.log().contains(CLIENT_SECRET));

    // The session holds only while the panel has its provider, and outlives a restart.
    drop(site);
    assert_eq!(api(&Site::on(port, &[], &[]), &kim, "workloads").status, 401);
    let site = panel(port, &provider.issuer, CLIENT_SECRET, "");
    api(&site, &kim, "workloads").ok();
    drover("sessions end --user oidc:kim@shop.example").ok();
    eventually("the session end", || api(&site, &kim, "workloads").status == 401);
}

#[test]
fn a_sign_in_needs_its_own_state_nonce_and_verifier_and_yields_no_system_name() {
    let lab = Lab::shared();
    let (space, port) = (Space::new(&lab), free_port());
    let provider = Glewlwyd::start(&[port]);
    Member::install_roles(&space);
    space.kubectl("create rolebinding kim --clusterrole drover-viewer --user kim@bank.example");
    let site = panel(port, &provider.issuer, CLIENT_SECRET, "oidc.usernamePrefix=,oidc.groupsPrefix=-");
    let kim = provider.account("kim@bank.example", &["system:masters"]);

    // The answer to one browser's sign-in is no use in another.
    let (answer, other) = (provider.authorize(&kim, &begin(&site, &kim)), Browser::new());
    other.get(&answer).refused(401, "not begun in this browser");
    begin(&site, &other);
    other.get(&answer).refused(401, "not begun in this browser");
    for (parameter, cause) in [("nonce=", "nonce"), ("code_challenge=", "did not confirm")] {
        let url = begin(&site, &kim);
        let start = url.find(parameter).unwrap() + parameter.len();
        let changed = format!("{}AAAAAAAA{}", &url[..start], &url[start + 8..]);
        kim.get(&provider.authorize(&kim, &changed)).refused(401, cause);
    }
    assert_eq!(api(&site, &kim, "workloads").status, 401);

    let answer = provider.authorize(&kim, &begin(&site, &kim));
    assert_eq!(kim.get(&answer).status, 303);
    kim.get(&answer).refused(401, "not begun in this browser");
    api(&site, &kim, "workloads").ok();
    api(&site, &kim, "sessions").refused(403, "list sessions");
    sign_in(&site, &provider, &provider.account("system:admin", &[])).refused(401, "for itself");
}

#[test]
fn wrong_settings_and_a_provider_that_is_down_are_named_and_the_panel_still_serves() {
    let _lab = Lab::shared();
    let port = free_port();
    let provider = Glewlwyd::start(&[port]);
    let kim = provider.account("kim@shop.example", &[]);
    let start = |site: &Site| kim.get(&format!("{}/sign-in/oidc", site.url));
    start(&panel(port, &format!("{}/", provider.issuer), CLIENT_SECRET, ""))
        .refused(503, "unexpected issuer");
    let site = panel(port, &provider.issuer, "wrong", "");
    sign_in(&site, &provider, &kim).refused(401, "did not confirm");

    let issuer = provider.issuer.clone();
    drop((provider, site));
    let site = panel(port, &issuer, CLIENT_SECRET, "");
    start(&site).refused(503, "Connection refused");
    eventually("a warning", || site.daemon.log().contains("cannot be used"));
}
