//! Reading and checking an NFSVolume's fields. A refusal names its field.
//!
//! Each reader takes what a person types, and gives what the resource's definition accepts.

use super::{AccessMode, NfsVolumeSpec};
use crate::{
    Problem,
    declared::{Word, tree::invalid},
};

const MOST_OPTIONS: usize = 64;

pub fn server(typed: &str) -> Result<String, Problem> {
    let server = typed.trim();
    let is_name = server.starts_with(|c: char| c.is_ascii_alphanumeric())
        && server.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let bare = server.strip_prefix('[').unwrap_or(server);
    let bare = bare.strip_suffix(']').unwrap_or(bare);
    let is_ipv6 = bare.splitn(3, ':').count() == 3
        && bare.split(':').take(2).all(|group| !group.contains('.'))
        && bare.chars().all(|c| c.is_ascii_hexdigit() || ":.".contains(c));
    if (is_name || is_ipv6) && server.len() <= 253 {
        return Ok(server.into());
    }
    let message = format!("The server {typed:?} must be a host name or an address, with no port or path.");
    Err(invalid(
        message,
        "Write it as in nas.example. The folder goes in the path, and a port in the option port=N.",
    ))
}

pub fn path(typed: &str) -> Result<String, Problem> {
    match typed.trim() {
        path if path.chars().count() > 4096 => {
            Err(invalid("The path has over 4,096 characters.", "Export a shorter one."))
        }
        path if path.starts_with('/') => Ok(path.into()),
        _ => Err(invalid(
            format!("The path {typed:?} must start with a slash."),
            "Write it as in /exports/photos.",
        )),
    }
}

/// Reads a size such as `100 GiB` or `2tb`. A bare number is refused, since nobody means bytes.
pub fn capacity(typed: &str) -> Result<String, Problem> {
    let compact = typed.split_whitespace().collect::<String>().to_ascii_uppercase().replace('I', "i");
    let size = compact.strip_suffix('B').unwrap_or(&compact);
    let size = size.strip_suffix('K').map_or(size.into(), |number| format!("{number}k"));
    let has_unit = size.ends_with(|c: char| c.is_ascii_alphabetic());
    if has_unit && is_size(&size) { Ok(size) } else { Err(not_a_size(typed)) }
}

/// Reads options between commas or spaces.
pub fn mount_options(typed: &str) -> Result<Vec<String>, Problem> {
    let options = typed.split(|c: char| c == ',' || c.is_whitespace()).filter(|option| !option.is_empty());
    let options = Vec::from_iter(options.map(String::from));
    check_options(&options).map(|()| options)
}

impl NfsVolumeSpec {
    /// Refuses what the definition would refuse, and takes each field as it stands.
    pub fn check(&self) -> Result<(), Problem> {
        if server(&self.server)? != self.server || !self.path.starts_with(&path(&self.path)?) {
            return Err(invalid("The server or the path has spaces around it.", "Remove them."));
        }
        let is_sized = match &self.capacity {
            Word::Number(bytes) => *bytes > 0,
            Word::Text(text) => is_size(text),
        };
        if !is_sized {
            return Err(not_a_size(&self.capacity.to_string()));
        }
        let modes = &self.access_modes;
        if !(1..=4).contains(&modes.len()) || modes.len() > 1 && modes.contains(&AccessMode::ReadWriteOncePod)
        {
            return Err(invalid(
                "The access modes must be one to four, and cannot have ReadWriteOncePod beside another.",
                "Give ReadWriteMany, or leave them out.",
            ));
        }
        check_options(&self.mount_options)
    }
}

fn is_size(text: &str) -> bool {
    const UNITS: [&str; 13] = ["", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let has_digits =
        |part: &str, most| (1..=most).contains(&part.len()) && part.bytes().all(|it| it.is_ascii_digit());
    UNITS.contains(&&text[number.len()..])
        && has_digits(whole, 18)
        && has_digits(fraction, 9)
        && number.contains(|c| ('1'..='9').contains(&c))
}

fn not_a_size(typed: &str) -> Problem {
    invalid(
        format!("The capacity {typed:?} must be a size above zero."),
        "Write it with a unit, as in 100Gi.",
    )
}

fn check_options(options: &[String]) -> Result<(), Problem> {
    if options.len() > MOST_OPTIONS {
        return Err(invalid(format!("There are over {MOST_OPTIONS} mount options."), "Give fewer."));
    }
    match options.iter().find(|it| it.contains(' ') || !(1..=256).contains(&it.chars().count())) {
        Some(option) => Err(invalid(
            format!("The mount option {option:?} must have 1 to 256 characters, and no space."),
            "List each by itself, as in nfsvers=4.1.",
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_read_as_typed() {
        for typed in ["nas", " nas_1.example ", "10.0.0.7", "fd00::7", "[fd00::7]", "::ffff:10.0.0.7"] {
            assert_eq!(server(typed).as_deref(), Ok(typed.trim()));
        }
        let sizes =
            ["100Gi", " 100 gib ", "2tb", "1.5 T", "500m", "64 KB", "64KiB"].map(|it| capacity(it).unwrap());
        assert_eq!(sizes, ["100Gi", "100Gi", "2T", "1.5T", "500M", "64k", "64Ki"]);
        for typed in ["", "100", "100 B", "0Gi", "-1Gi", "1,5 Gi", "big", "inf", "1e3G"] {
            assert!(capacity(typed).is_err(), "{typed}");
        }
        assert_eq!(mount_options("nfsvers=4.1,hard  ro").unwrap(), ["nfsvers=4.1", "hard", "ro"]);
    }

    #[test]
    fn a_refusal_names_its_field() {
        let check = |field: &str, value| {
            let mut spec = json!({ "server": "nas", "path": "/photos", "capacity": "1.1G" });
            spec[field] = value;
            serde_json::from_value::<NfsVolumeSpec>(spec).unwrap().check()
        };
        assert_eq!((check("capacity", json!(4096)), check("path", json!("/a b "))), (Ok(()), Ok(())));
        for (field, value, start) in [
            ("server", json!("nas:/exports"), "The server"),
            ("server", json!("nas:2049"), "The server"),
            ("server", json!(""), "The server"),
            ("server", json!("nas "), "The server"),
            ("path", json!("exports"), "The path"),
            ("capacity", json!("10GB"), "The capacity"),
            ("capacity", json!(0), "The capacity"),
            ("mountOptions", json!(["hard ro"]), "The mount option"),
            ("accessModes", json!([]), "The access modes"),
            ("accessModes", json!(["ReadWriteOncePod", "ReadWriteMany"]), "The access modes"),
        ] {
            assert!(check(field, value.clone()).is_err_and(|it| it.message.starts_with(start)), "{value}");
        }
    }
}
