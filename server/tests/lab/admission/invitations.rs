use super::*;

#[test]
fn an_invited_node_is_checked_by_itself_and_runs_pods_once_approved_and_after_a_reboot() {
    let scene = Scene::gated();
    let (space, engine) = (Space::new(&scene.lab), Engine::start());
    let token = invite("--label node-role.kubernetes.io/db=main");
    space.apply(&[&pod("first", json!({ "nodeSelector": { "kubernetes.io/hostname": NEW } }))]);
    scene.join(&token, &[]).ok();

    eventually("the token revoked", || scene.tokens().is_empty());
    let report = await_some("the checks end", || {
        pause(0.5);
        Some(shown(NEW)["checks"].take()).filter(|report| report["finishedAt"].is_string())
    });
    let checks = items(&report["checks"]);
    assert!(checks.len() == 9 && checks.iter().all(|check| check["state"] == "passed"), "{report:#}");
    assert_eq!(scene.probes(), [] as [String; 0]);
    assert_eq!(shown(NEW)["invitation"]["by"], "system:admin");
    assert!(space.get("pods/first")["spec"]["nodeName"].is_null());

    let approved = drover(&format!("nodes approve {NEW} -o json")).json();
    assert_eq!((&approved["admitted"], &approved["checks"]["run"]), (&json!(true), &report["run"]));
    assert_eq!(approved["decisions"][0]["by"], "system:admin");
    let labels = scene.node(NEW)["metadata"]["labels"].take();
    assert_eq!(labels["node-role.kubernetes.io/db"], "main");
    assert_eq!(labels["node-role.kubernetes.io/worker"], "true");
    assert_eq!(labels[format!("{LABEL}/identity")], NEW);
    assert_eq!(await_running(&space, "first"), NEW);

    let secret = token.rsplit_once('.').unwrap().1;
    let everything = scene.lab.kubectl("get events,configmaps,nodes,validatingadmissionpolicies -A -o json");
    assert!(!engine.has_logged(secret) && !everything.contains(secret));

    drop(engine);
    scene.lab.run(&format!("stop {NEW}"));
    scene.lab.boot(NEW);
    space.apply(&[&pod("second", json!({ "nodeName": NEW }))]);
    assert_eq!(await_running(&space, "second"), NEW);
}

#[test]
fn an_invitation_is_shown_once_and_ends_when_revoked_or_expired() {
    let scene = Scene::new();
    drover("nodes invite a;id").refused("not a valid node name");
    drover("nodes invite a --ttl 25h").refused("to a day");
    drover("nodes invite a --server https://127.0.0.1:6443").refused("cannot join");
    assert!(scene.tokens().is_empty());

    let (brief, printed) = (invite("--ttl 1s"), drover(&format!("nodes invite {NEW}")).ok());
    let token = printed.split(' ').find_map(|word| word.strip_prefix("K3S_TOKEN=")).unwrap();
    assert!(printed.contains(" K3S_URL=https://10.77.0.1:6443 "), "{printed}");
    let (id, secret) = token.split_once("::").unwrap().1.split_once('.').unwrap();
    let listed = drover("nodes invitations").ok() + &drover("nodes invitations -o json").ok();
    assert!(listed.contains(id) && listed.contains(" 9 min ") && !listed.contains(secret), "{listed}");

    drover(&format!("nodes invitations --revoke {id}")).ok();
    scene.join(token, &[]).failed("revoked");
    pause(1.0);
    scene.join(&brief, &[]).failed("expired");
    assert_eq!(drover("nodes invitations -o json").json()["items"], json!([]));
    assert!(drover("nodes invite worker-1").stderr.contains("node password"));
}
