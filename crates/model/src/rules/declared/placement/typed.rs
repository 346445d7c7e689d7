//! Exclusive items as people type them.
//!
//! In a stored resource, any item that is not spelled as a port is a group. Changing that would restart its pods, so
//! other spellings of a port are rewritten or refused on their way in.

use super::{Placement, ports::Port};
use crate::{
    Problem,
    declared::{Word, tree::invalid},
};

const MOST_IN_A_RANGE: u16 = 64;

/// Reads items between commas, semicolons or spaces. `53/udp`, `tcp/9092`, `:9094` and `9091-9093` are ports.
/// An item that the resource has `stored` already stays as it is.
pub fn read_exclusive(typed: &str, stored: &[Word]) -> Result<Vec<Word>, Problem> {
    let mut items = Vec::new();
    for item in typed.split(|c: char| ",;".contains(c) || c.is_whitespace()).filter(|item| !item.is_empty()) {
        match stored.iter().find(|it| it.to_string() == item) {
            Some(kept) => items.push(kept.clone()),
            None => items
                .extend(respelled(item)?.unwrap_or_else(|| vec![item.into()]).into_iter().map(Word::Text)),
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    items.retain(|item| seen.insert(item.to_string()));
    Ok(items)
}

impl Placement {
    /// Refuses an item that looks like a port and would be a group, unless the resource has `stored` it already.
    pub fn check_spelling(&self, stored: &[Word]) -> Result<(), Problem> {
        for item in self.exclusive.iter().filter(|item| !stored.contains(item)).map(Word::to_string) {
            if let Some(ports) = respelled(item.trim())? {
                let message =
                    format!("The exclusive item {item} would be a group's name, and reserve no port.");
                return Err(invalid(message, &format!("Write it as {}.", ports.join(", "))));
            }
        }
        Ok(())
    }

    /// A sentence for each item that looks like a port, and is a group.
    pub(crate) fn misread_ports(&self) -> impl Iterator<Item = String> {
        let items =
            self.exclusive.iter().map(Word::to_string).filter(|item| respelled(item.trim()) != Ok(None));
        items
            .map(|item| format!("The exclusive item {item} reserves no port: it is taken as a group's name."))
    }
}

/// The ports that an item means, if it looks like ports and is not spelled as one.
fn respelled(item: &str) -> Result<Option<Vec<String>>, Problem> {
    if Port::parse(item)?.is_some() {
        return Ok(None);
    }
    let lower = item.to_ascii_lowercase();
    let lower =
        lower.strip_prefix("port").and_then(|rest| rest.strip_prefix(['-', ':', '/'])).unwrap_or(&lower);
    let named = ["tcp", "udp", "sctp"].into_iter().find_map(|protocol| {
        let before = lower.strip_prefix(protocol).and_then(|rest| rest.strip_prefix(['/', ':', '-']));
        let after = || lower.strip_suffix(protocol).map(|rest| rest.trim_end_matches(['/', ':', '-']));
        Some((protocol, before.or_else(after)?))
    });
    let (protocol, numbers) = named.unwrap_or(("tcp", lower));
    if !numbers.contains(|c: char| c.is_ascii_digit())
        || !numbers.chars().all(|c| c.is_ascii_digit() || ":-./".contains(c))
        || named.is_none() && numbers.contains('.') && !numbers.contains(':')
    {
        return Ok(None);
    }
    let refuse =
        |cause: &str, remedy: &str| Err(invalid(format!("The exclusive item {item} {cause}."), remedy));
    let numbers = numbers.strip_prefix(':').unwrap_or(numbers);
    if numbers.contains(':') {
        return refuse(
            "maps a port or names an address, which an exclusive item cannot",
            "Give the host's port alone, and put any mapping in the container's ports as hostPort.",
        );
    }
    let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
    match (first.parse::<u16>(), last.parse::<u16>()) {
        (Ok(first @ 1..), Ok(last)) if first <= last && last - first < MOST_IN_A_RANGE => {
            let spell =
                |port| if protocol == "tcp" { format!("{port}") } else { format!("port-{protocol}-{port}") };
            Ok(Some((first..=last).map(spell).collect()))
        }
        _ => refuse(
            &format!("is neither a port from 1 to 65535 nor a range of at most {MOST_IN_A_RANGE}"),
            "Write it as in 9091 or port-udp-53, or give a group a name with letters.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(typed: &str) -> Result<String, String> {
        let items = read_exclusive(typed, &[]).map_err(|problem| problem.message)?;
        Ok(Vec::from_iter(items.iter().map(Word::to_string)).join(" "))
    }

    #[test]
    fn what_looks_like_a_port_becomes_one_or_is_refused() {
        for (typed, expected) in [
            ("tcp/9092, :9094;53/UDP", "9092 9094 port-udp-53"),
            ("9091-9093", "9091 9092 9093"),
            ("udp:53 port-80 5000-5001/udp", "port-udp-53 80 port-udp-5000 port-udp-5001"),
            (
                "9091 port-udp-53 indexer shard-1 tcp-proxy 1.2",
                "9091 port-udp-53 indexer shard-1 tcp-proxy 1.2",
            ),
        ] {
            assert_eq!(read(typed).as_deref(), Ok(expected));
        }
        for (typed, cause) in [
            ("8080:80", "maps a port"),
            ("0.0.0.0:80", "names an address"),
            ("9093-9091", "neither"),
            ("1-9999", "neither"),
            ("tcp/70000", "neither"),
            ("70000", "not a port"),
        ] {
            assert!(read(typed).is_err_and(|message| message.contains(cause)), "{typed}");
        }
    }

    #[test]
    fn a_spec_is_refused_with_the_right_spelling_unless_the_item_is_stored_already() {
        let placement = |item: &str| Placement { exclusive: vec![item.into()], ..Placement::default() };
        assert_eq!(placement("53/udp").check_spelling(&[]).unwrap_err().remedy, "Write it as port-udp-53.");
        for item in ["53/udp", "8080:80"] {
            let stored = [Word::from(item)];
            assert!(placement(item).check_spelling(&[]).is_err());
            assert_eq!(placement(item).check_spelling(&stored), Ok(()));
            assert_eq!(read_exclusive(item, &stored).unwrap(), stored);
        }
    }
}
