use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::select,
    test_runner::{TestCaseResult, TestRunner},
};

use super::*;
use crate::Reason;

fn placed(template: &Value, placement: Value) -> Result<Value, Problem> {
    place(template.as_object().unwrap(), &serde_json::from_value(placement).unwrap()).map(Value::Object)
}

fn with_ports(first: Value, second: Value) -> Value {
    json!({ "spec": { "containers": [{ "name": "app", "ports": first }, { "name": "proxy", "ports": second }] } })
}

#[test]
fn ports_go_on_the_first_container_and_default_to_tcp() {
    let template =
        with_ports(json!([{ "name": "http", "containerPort": 80 }]), json!([{ "containerPort": 9091 }]));
    let items = json!([9091, "port-tcp-9091", "port-udp-53", " 80 ", "PORT-TCP-53"]);
    let result = placed(&template, json!({ "exclusive": items })).unwrap();
    let port =
        |number: u16, protocol| json!({ "containerPort": number, "hostPort": number, "protocol": protocol });
    let http = json!({ "name": "http", "containerPort": 80, "hostPort": 80, "protocol": "TCP" });
    let first = json!([http, port(53, "TCP"), port(53, "UDP"), port(9091, "TCP")]);
    assert_eq!(result, with_ports(first, json!([{ "containerPort": 9091, "protocol": "TCP" }])));
}

#[test]
fn the_annotation_means_what_the_list_means() {
    let mut template = with_ports(json!([]), json!([]));
    template["metadata"]["annotations"][EXCLUSIVE_ANNOTATION] = json!("");
    let listed = placed(&template, json!({ "exclusive": ["indexer", 9091] })).unwrap();
    template["metadata"]["annotations"][EXCLUSIVE_ANNOTATION] = json!("port-tcp-9091.indexer.");
    let annotated = placed(&template, json!({})).unwrap();
    assert_eq!(annotated["spec"], listed["spec"]);
    assert_eq!(annotated["metadata"]["labels"], json!({ "exclusive.drover.internal/indexer": "true" }));
}

#[test]
fn the_network_and_the_priority_yield_to_the_template() {
    let mut template = with_ports(json!([]), json!([]));
    let chosen = |template: &Value| {
        let pod = placed(template, json!({ "network": "host", "priority": 7 })).unwrap()["spec"].take();
        ["hostNetwork", "dnsPolicy", "priorityClassName"].map(|field| pod[field].clone())
    };
    assert_eq!(
        chosen(&template),
        [json!(true), json!("ClusterFirstWithHostNet"), json!("drover-priority-7")]
    );
    (template["spec"]["dnsPolicy"], template["spec"]["priorityClassName"]) =
        (json!("Default"), json!("mine"));
    assert_eq!(chosen(&template), [json!(true), json!("Default"), json!("mine")]);
    assert_eq!(placed(&template, json!({})), Ok(template));
}

#[test]
fn a_bad_port_or_a_clash_is_refused_by_name() {
    let (none, mapped) = (json!([]), json!([{ "containerPort": 80, "hostPort": 8080 }]));
    let plain = json!([{ "containerPort": 80 }]);
    for (first, second, placement, cause) in [
        (&none, &none, json!({ "exclusive": [0] }), "item 0 is not a port"),
        (&none, &none, json!({ "exclusive": [-1] }), "item -1 is not a port"),
        (&none, &none, json!({ "exclusive": ["port-udp-65536"] }), "item port-udp-65536 is not a port"),
        (&none, &none, json!({ "exclusive": ["99999999999999999999999"] }), "9999 is not a port"),
        (&none, &none, json!({ "exclusive": [" "] }), "is empty"),
        (&json!([{ "containerPort": 70000 }]), &none, json!({}), "containerPort 70000 of the container app"),
        (
            &none,
            &json!([{ "containerPort": 1, "hostPort": "x" }]),
            json!({}),
            "hostPort \"x\" of the container proxy",
        ),
        (&mapped, &none, json!({ "exclusive": [80] }), "80/TCP clashes: the container app maps it"),
        (&none, &mapped, json!({ "exclusive": [8080] }), "8080/TCP clashes: the container proxy has it"),
        (&mapped, &mapped, json!({}), "8080/TCP clashes: both app and proxy"),
        (
            &none,
            &plain,
            json!({ "exclusive": [80], "network": "host" }),
            "80/TCP clashes: the container proxy",
        ),
        (&mapped, &none, json!({ "network": "host" }), "cannot map it to 80"),
        (&json!(80), &none, json!({}), "ports is not a list"),
    ] {
        let problem = placed(&with_ports(first.clone(), second.clone()), placement).unwrap_err();
        assert!(problem.reason == Reason::Invalid && problem.message.contains(cause), "{cause}: {problem}");
    }
}

#[test]
fn stored_hashes_never_change() {
    assert_eq!(label_for("a/b"), "a-b-0da3cfa5f8b7fae9");
}

fn items() -> impl Strategy<Value = Vec<Word>> {
    let text = prop_oneof!["port-(tcp|udp)-[1-6]", "[a-c]", "[a-z]{60,70}", "[a-z]\\PC{0,12}"];
    vec(prop_oneof![(1..7i64).prop_map(Word::Number), text.prop_map(Word::Text)], 0..5)
}

fn placements() -> impl Strategy<Value = Placement> {
    (items(), option::of(select(vec![Network::Pod, Network::Host])), option::of(0..1000i64))
        .prop_map(|(exclusive, network, priority)| Placement { exclusive, network, priority })
}

fn templates() -> impl Strategy<Value = Value> {
    let port = (1..20u16, option::weighted(0.2, 1..20u16), option::of(select(vec!["TCP", "UDP"]))).prop_map(
        |(inner, outer, protocol)| json!({ "containerPort": inner, "hostPort": outer, "protocol": protocol }),
    );
    let container = vec(port, 0..3).prop_map(|ports| json!({ "name": "c", "image": "i", "ports": ports }));
    let affinity = json!({
        "nodeAffinity": { "any": "thing" },
        "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [{ "topologyKey": "zone" }] },
    });
    let dotted = option::of(select(vec!["port-udp-3.a", "z"]));
    (vec(container.clone(), 1..3), vec(container, 0..2), option::of(Just(affinity)), dotted).prop_map(
        |(containers, init, affinity, dotted)| {
            json!({
                "metadata": { "labels": { "app": "web" }, "annotations": { EXCLUSIVE_ANNOTATION: dotted } },
                "spec": {
                    "containers": containers, "initContainers": init, "affinity": affinity,
                    "tolerations": [{ "key": "games" }], "volumes": [{ "name": "data" }],
                },
            })
        },
    )
}

/// Checks a property of every template that can be placed, and that most can.
fn for_all(property: impl Fn(&Value, &Placement, &Value) -> TestCaseResult) {
    let accepted = std::cell::Cell::new(0);
    let run = TestRunner::deterministic().run(&(templates(), placements()), |(template, placement)| {
        let Ok(result) = placed(&template, json!(placement)) else { return Ok(()) };
        accepted.set(accepted.get() + 1);
        property(&template, &placement, &result)
    });
    run.unwrap();
    assert!(accepted.get() > 128, "only {} were placed", accepted.get());
}

fn keeps(before: &Value, after: &Value) -> bool {
    match before {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, field)| keeps(field, &after[name])),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| keeps(item, &after[index])),
        _ => before == after,
    }
}

#[test]
fn placing_twice_changes_nothing() {
    for_all(|_, placement, result| {
        prop_assert_eq!(placed(result, json!(placement)), Ok(result.clone()));
        Ok(())
    });
}

#[test]
fn all_that_the_template_had_is_kept_whatever_the_order_of_the_items() {
    for_all(|template, placement, result| {
        prop_assert!(keeps(template, result), "{result}");
        let reversed =
            Placement { exclusive: placement.exclusive.iter().rev().cloned().collect(), ..placement.clone() };
        prop_assert_eq!(placed(template, json!(reversed)), Ok(result.clone()));
        Ok(())
    });
}

#[test]
fn every_item_becomes_a_host_port_or_a_valid_label_that_repels_itself() {
    for_all(|_, placement, result| {
        let pod = &result["spec"];
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
        for item in placement.exclusive.iter().map(Word::to_string) {
            if let Some(port) = Port::parse(&item).unwrap() {
                let shown = |own: Value| format!("{}/{}", own["hostPort"], own["protocol"].as_str().unwrap());
                prop_assert!(
                    each(&pod["containers"][0]["ports"]).map(shown).any(|own| own == port.to_string())
                );
                continue;
            }
            let name = label_for(item.trim());
            let is_plain = |c: char| c.is_ascii_alphanumeric();
            prop_assert!(
                name.len() <= 63 && name.starts_with(is_plain) && name.ends_with(is_plain),
                "{name}"
            );
            prop_assert!(name.chars().all(|c| is_plain(c) || "-_.".contains(c)), "{name}");
            prop_assert_ne!(&name, &label_for(&format!("{}x", item.trim())));
            let key = format!("{}{name}", names::EXCLUSIVE_PREFIX);
            let mut terms =
                each(&pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]);
            prop_assert!(result["metadata"]["labels"][&key] == "true");
            prop_assert!(terms.any(|term| term["labelSelector"]["matchExpressions"][0]["key"] == key));
        }
        Ok(())
    });
}

#[test]
fn a_field_of_the_wrong_type_is_never_a_panic() {
    let template = json!({
        "metadata": { "labels": {}, "annotations": {} },
        "spec": { "affinity": { "podAntiAffinity": {} }, "containers": [{ "ports": [{ "containerPort": 1 }] }] },
    });
    let paths = "/metadata /metadata/labels /spec /spec/affinity /spec/affinity/podAntiAffinity /spec/containers \
        /spec/containers/0 /spec/containers/0/ports /spec/containers/0/ports/0 /spec/containers/0/ports/0/containerPort";
    for (path, wrong) in
        paths.split(' ').flat_map(|path| [json!("x"), json!(true), json!([[]])].map(|wrong| (path, wrong)))
    {
        let mut template = template.clone();
        *template.pointer_mut(path).unwrap() = wrong;
        assert!(placed(&template, json!({ "exclusive": [1, "a"] })).is_err(), "{template}");
    }
}
