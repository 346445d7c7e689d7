use serde_json::{Value, json};

use crate::kit::*;

fn sign_in(site: &Site, member: &Member) -> Browser {
    let (browser, form) = (Browser::new(), format!("token={}", member.token));
    assert_eq!(browser.curl(&["-d", &form, &format!("{}/sign-in", site.url)]).status, 303);
    browser
}

#[test]
fn an_admin_sees_sessions_and_ends_them_on_every_replica() {
    let lab = Lab::alone();
    let (space, site, replica) = (Space::new(&lab), Site::start(), Site::start());
    let [admin, kim] = [Member::everywhere(&space, "drover-admin"), Member::within(&space, "drover-admin")];
    drover("sessions end --all").ok();
    let [own, first, second] = [&admin, &kim, &kim].map(|member| sign_in(&site, member));
    let is_in = |browser: &Browser| browser.get(&format!("{}/api/v1/workloads", site.url)).status == 200;

    let listed = items(&own.get(&format!("{}/api/v1/sessions", site.url)).json());
    let rows = Vec::from_iter(listed.iter().map(|it| json!([it["user"], it["method"], it["current"]])));
    let row = |member: &Member, is_current| json!([member.name, "Token", is_current]);
    assert_eq!(rows, [row(&kim, false), row(&kim, false), row(&admin, true)]);
    assert!(drover("sessions list").ok().contains(&text(&listed[0]["id"])));

    let end_newest = format!("DELETE sessions/{}", text(&listed[0]["id"]));
    site.call(&kim.token, "GET sessions", Value::Null).refused(403, "list sessions in this cluster");
    site.call(&kim.token, &end_newest, Value::Null).refused(403, "delete sessions in this cluster");
    site.call(&admin.token, "DELETE sessions", Value::Null).refused(400, "either");
    replica.call(&admin.token, &end_newest, Value::Null).ok();
    eventually("that session end", || !is_in(&second));
    assert!(is_in(&first));
    replica.call(&admin.token, &end_newest, Value::Null).refused(404, "no session");

    drover("sessions end --user nobody").refused("has no session");
    assert_eq!(drover("sessions end").code, Some(2));
    drover(&format!("sessions end --user {}", kim.name)).ok();
    eventually("the other end", || !is_in(&first));
    assert!(is_in(&own));
    assert!(site.call(&admin.token, "GET activity", Value::Null).ok().contains("Ended every session of"));
}
