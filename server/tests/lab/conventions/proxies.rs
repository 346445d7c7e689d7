//! Through tinyproxy. Both it and Drover run on a node, where the API server is not on loopback.

use crate::kit::*;

const API: &str = "10.77.0.1:6443";
const PROXY: &str = "http://me:p%2Dw@127.0.0.1:18888";
const CLOSED: &str = "http://127.0.0.1:1";
const SETTINGS: &str =
    "Listen 127.0.0.1\nPort 18888\nConnectPort 6443\nBasicAuth me p-w\nLogLevel Connect\nLogFile \"log\"\n";

#[test]
fn the_cluster_is_reached_through_a_proxy_or_around_it_as_by_kubectl() {
    // So that it is this test's engine that moves.
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, folder) = (App::start(&space), space.folder());
    let config = lab.kubectl("config view --raw --flatten -o json");
    let mut config: serde_json::Value = serde_json::from_str(&config).unwrap();
    config["clusters"][0]["cluster"]["server"] = format!("https://{API}").into();
    std::fs::write(format!("{folder}/plain"), config.to_string()).unwrap();
    config["clusters"][0]["cluster"]["proxy-url"] = PROXY.into();
    std::fs::write(format!("{folder}/proxied"), config.to_string()).unwrap();
    std::fs::write(format!("{folder}/settings"), SETTINGS).unwrap();
    let _proxy = lab.background("server-1", &format!("cd {folder}; tinyproxy -d -c settings"));
    eventually("tinyproxy listen", || !lab.shell("server-1", "ss -Hlt sport = 18888").is_empty());

    let tunnels = || {
        std::fs::read_to_string(format!("{folder}/log")).unwrap().matches(&format!("CONNECT {API}")).count()
    };
    // Returns the outcome, and how many connections the proxy was asked for.
    let run = |variables: &[&str], kubeconfig: &str, line: &str| {
        let (before, line) =
            (tunnels(), format!("{} -n {} --kubeconfig {folder}/{kubeconfig} {line}", program(), space.name));
        let words =
            [&["node", "server-1", "--", "env", "-i"], variables, &Vec::from_iter(line.split(' '))].concat();
        (lab.attempt(&words, ""), tunnels() - before)
    };
    let (moved, connections) =
        run(&[&format!("https_proxy={PROXY}")], "plain", "migrate sts/db --to worker-2 --wait");
    moved.ok();
    assert!(connections > 10, "each watch and each exec has its own, but there were {connections}");
    app.assert_runs_on(TARGET);

    let closed = format!("HTTPS_PROXY={CLOSED}");
    for (variables, kubeconfig, is_proxied) in [
        ([&*closed, "NO_PROXY=.svc, 10.77.0.0/16,"], "plain", false),
        (["HTTPS_PROXY=not a URL", "no_proxy=10.77.0.1"], "plain", false),
        ([&*closed, "NO_PROXY=*"], "proxied", true),
    ] {
        let (listed, connections) = run(&variables, kubeconfig, "nodes list");
        assert!(listed.ok().contains(SOURCE) && (connections > 0) == is_proxied, "{variables:?}");
    }
    run(&[&closed], "plain", "nodes list").0.refused(&format!("through the proxy {CLOSED}"));
    let denied =
        run(&["HTTPS_PROXY=me:hunter2@127.0.0.1:18888"], "plain", "nodes list").0.failed("its password");
    assert!(!denied.stderr.contains("hunter2"));
    drover_with("nodes list", &[("HTTPS_PROXY", CLOSED), ("NO_PROXY", ""), ("no_proxy", "")]).ok();
}
