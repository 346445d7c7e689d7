//! Host ports: reading them from exclusive items, and reserving them beside those that a template has.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use crate::{
    Problem,
    declared::tree::{Object, default, invalid, list, objects},
};

const PROTOCOLS: [&str; 3] = ["TCP", "UDP", "SCTP"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Port {
    number: u16,
    protocol: String,
}

/// A host port that one of the template's containers takes.
struct Taken {
    port: Port,
    address: Value,
    container: String,
    is_first: bool,
}

impl Port {
    /// Gives nothing for an item that is not a port, and so is a group.
    pub(super) fn parse(item: &str) -> Result<Option<Self>, Problem> {
        let upper = item.to_ascii_uppercase();
        let named = upper.strip_prefix("PORT-").and_then(|rest| rest.split_once('-'));
        let (protocol, number) =
            named.filter(|(protocol, _)| PROTOCOLS.contains(protocol)).unwrap_or(("TCP", &upper));
        let digits = number.strip_prefix(['-', '+']).unwrap_or(number);
        if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return Ok(None);
        }
        let number = number.parse().ok().filter(|number| *number != 0);
        let number = number.ok_or_else(|| out_of_range(&format!("The exclusive item {item}")))?;
        Ok(Some(Self { number, protocol: protocol.into() }))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.protocol)
    }
}

/// Checks the template's own ports, gives them their default protocol, and adds `wanted` to the first container.
pub(super) fn reserve(pod: &mut Object, wanted: &BTreeSet<Port>, is_on_host: bool) -> Result<(), Problem> {
    let taken = survey(pod, is_on_host)?;
    let Some(first) = objects(pod, "containers")?.into_iter().next() else {
        return Err(invalid("The template has no container.", "List one under template.spec.containers."));
    };
    let name = name_of(first);
    for port in wanted {
        let holders = || taken.iter().filter(|taken| taken.port == *port);
        if let Some(other) = holders().find(|taken| !taken.is_first) {
            return Err(clash(port, &format!("the container {} has it already", other.container)));
        }
        if holders().next().is_some() && !is_on_host {
            continue;
        }
        let ports = list(first, "ports")?;
        match ports
            .iter_mut()
            .find(|own| own["containerPort"] == port.number && own["protocol"] == *port.protocol)
        {
            Some(own) => {
                match own["hostPort"].as_u64().filter(|host| ![0, port.number.into()].contains(host)) {
                    Some(host) => {
                        return Err(clash(
                            port,
                            &format!("the container {name} maps it to the host port {host}"),
                        ));
                    }
                    None => own["hostPort"] = json!(port.number),
                }
            }
            None => ports.push(
                json!({ "containerPort": port.number, "hostPort": port.number, "protocol": port.protocol }),
            ),
        }
    }
    Ok(())
}

fn survey(pod: &mut Object, is_on_host: bool) -> Result<Vec<Taken>, Problem> {
    let mut taken = Vec::<Taken>::new();
    for kind in ["containers", "initContainers"] {
        for (index, container) in objects(pod, kind)?.into_iter().enumerate() {
            // An init container has ended before the others start, unless it is a sidecar.
            let stays = kind == "containers"
                || container.get("restartPolicy").is_some_and(|policy| policy == "Always");
            let name = name_of(container);
            for entry in objects(container, "ports")? {
                let Some(port) = host_port(entry, &name, is_on_host)?.filter(|_| stays) else { continue };
                let address = entry.get("hostIP").cloned().unwrap_or_default();
                if let Some(other) = taken.iter().find(|other| other.port == port && other.address == address)
                {
                    return Err(clash(&port, &format!("both {} and {name} ask for it", other.container)));
                }
                taken.push(Taken {
                    port,
                    address,
                    container: name.clone(),
                    is_first: kind == "containers" && index == 0,
                });
            }
        }
    }
    Ok(taken)
}

/// The port on the host that an entry of a container's `ports` takes, if any.
fn host_port(entry: &mut Object, container: &str, is_on_host: bool) -> Result<Option<Port>, Problem> {
    let protocol = default(entry, "protocol", "TCP").as_str().unwrap_or_default().to_owned();
    let number = |field: &str| {
        let given = entry.get(field).unwrap_or(&Value::Null);
        let number =
            given.as_u64().and_then(|number| u16::try_from(number).ok()).filter(|number| *number != 0);
        number.ok_or_else(|| out_of_range(&format!("The {field} {given} of the container {container}")))
    };
    let inner = number("containerPort")?;
    let outer = match entry.get("hostPort") {
        Some(given) if !given.is_null() && *given != 0 => number("hostPort")?,
        _ if is_on_host => inner,
        _ => return Ok(None),
    };
    let port = Port { number: outer, protocol };
    if is_on_host && inner != outer {
        return Err(clash(
            &port,
            &format!("on the host's network, the container {container} cannot map it to {inner}"),
        ));
    }
    Ok(Some(port))
}

fn name_of(container: &Object) -> String {
    container.get("name").and_then(Value::as_str).unwrap_or("without a name").into()
}

fn out_of_range(what: &str) -> Problem {
    invalid(format!("{what} is not a port from 1 to 65535."), "Choose a whole number in that range.")
}

fn clash(port: &Port, cause: &str) -> Problem {
    invalid(format!("The host port {port} clashes: {cause}."), "Change one of the two ports.")
}
