//! A place in the panel. Search, filter, order and the open dialog all live here, so any view can be
//! linked to, and works without the bundle.

use std::collections::BTreeMap;
use std::fmt;

use leptos::prelude::{Get, Memo, expect_context, provide_context};
use leptos_router::hooks::use_location;
use serde::{Deserialize, Serialize};

/// The parameters that belong to a dialog, and go when it closes.
const DIALOG: [&str; 5] = ["do", "on", "to", "then", "older"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Address {
    segments: Vec<String>,
    query: BTreeMap<String, String>,
}

/// Call it inside the router.
pub(crate) fn provide_address() -> Memo<Address> {
    let location = use_location();
    let here =
        Memo::new(move |_| Address::parse(&format!("{}?{}", location.pathname.get(), location.search.get())));
    provide_context(here);
    here
}

/// The address that the browser shows.
pub(crate) fn use_address() -> Memo<Address> {
    expect_context()
}

impl Address {
    /// Whatever the text, the result is a place on this site, so it is safe to redirect to.
    pub fn parse(text: &str) -> Self {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned();
        Self {
            segments: path
                .split('/')
                .map(decode)
                .filter(|segment| !matches!(&**segment, "" | "." | ".."))
                .collect(),
            query: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .filter(|(_, v)| !v.is_empty())
                .collect(),
        }
    }

    pub fn segments(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    /// Empty when absent.
    pub fn get(&self, key: &str) -> &str {
        self.query.get(key).map_or("", String::as_str)
    }

    /// A parameter that holds several values, between commas.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).split(',').filter(|value| !value.is_empty()).collect()
    }

    /// An empty value removes the parameter.
    pub fn with(&self, key: &str, value: &str) -> Self {
        let mut address = self.clone();
        if value.is_empty() {
            address.query.remove(key);
        } else {
            address.query.insert(key.into(), value.into());
        }
        address
    }

    pub fn path(&self) -> String {
        Self { segments: self.segments.clone(), query: BTreeMap::new() }.to_string()
    }

    pub fn without_dialog(&self) -> Self {
        DIALOG.iter().fold(self.clone(), |address, key| address.with(key, ""))
    }

    /// This page, with a dialog about `subject` on top.
    pub fn asking(&self, dialog: &str, subject: &str) -> Self {
        self.without_dialog().with("do", dialog).with("on", subject)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const ESCAPED: &percent_encoding::AsciiSet =
            &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
        if self.segments.is_empty() {
            f.write_str("/")?;
        }
        for segment in &self.segments {
            write!(f, "/{}", percent_encoding::utf8_percent_encode(segment, ESCAPED))?;
        }
        if !self.query.is_empty() {
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
            write!(f, "?{}", query.replace("%2F", "/"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_on_this_site() {
        for text in
            ["//other.example/x", "/\\other.example", "https://other.example", "/.//x", "/\t/x", "\r\nx: y"]
        {
            let shown = Address::parse(text).to_string();
            assert!(shown.starts_with('/') && !shown.starts_with("//"), "{shown}");
            assert!(shown.chars().all(|c| c.is_ascii_graphic() && c != '\\'), "{shown}");
        }
    }

    #[test]
    fn a_dialog_opens_and_closes_over_a_search() {
        let page = Address::parse("/workloads?q=a%26b+c");
        let open = page.asking("move", "default/statefulset/db").with("to", "worker-2");
        assert_eq!(Address::parse(&open.to_string()), open);
        assert_eq!(open.get("q"), "a&b c");
        assert_eq!(open.without_dialog(), page);
    }
}
