use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::{Problem, Reason, names};

/// Where archives are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Store {
    /// A `Store` resource, in place of a URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub name: Option<String>,
    /// `file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[cfg_attr(
        feature = "schema",
        schemars(length(max = 1024), regex(pattern = r"^(file:///.*|s3://[^@:?#]+)$"))
    )]
    pub url: String,
    /// A Secret in the workload's namespace, with S3's `AWS_*` settings. By default, the engine's environment has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub secret: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Folder(String),
    S3 { bucket: String, prefix: String },
}

impl Location {
    /// The folder that a path with `%XX` in it stands for.
    pub fn unescaped(&self) -> Option<String> {
        let Self::Folder(path) = self else { return None };
        let plain = percent_decode_str(path).decode_utf8().ok().filter(|plain| plain != path)?;
        let has_same_parts = plain.matches('/').count() == path.matches('/').count();
        let is_allowed = Store::at(format!("file://{plain}")).check().is_ok();
        (has_same_parts && is_allowed).then(|| plain.into())
    }
}

impl Store {
    pub fn at(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    /// Its name or its URL, whichever it was given by.
    pub fn label(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.url)
    }

    /// The flags that name it, for a shell.
    pub fn flags(&self) -> String {
        let secret = self.secret.iter().map(|name| format!(" --secret {name}"));
        format!("--store {}{}", shlex::try_quote(self.label()).unwrap_or_default(), String::from_iter(secret))
    }

    /// The store as a merge patch. What is absent becomes a null, so that it replaces what was there.
    pub fn as_patch(&self) -> serde_json::Value {
        serde_json::json!({ "name": self.name, "url": self.name.is_none().then_some(&self.url), "secret": self.secret })
    }

    /// Reads a store from what a user typed.
    pub fn new(url: &str, secret: Option<&str>) -> Result<Self, Problem> {
        let secret = secret.map(str::trim).filter(|name| !name.is_empty()).map(Into::into);
        let name = url.trim().to_ascii_lowercase();
        if names::is_valid(&name) {
            let named = Self { secret, ..Self::named(name) };
            return named.check().map(|()| named);
        }
        let typed = Self { secret, ..Self::at(url.trim()) };
        let url = match typed.location()? {
            Location::Folder(path) => format!("file://{path}"),
            Location::S3 { bucket, prefix } => format!("s3://{bucket}/{prefix}").trim_end_matches('/').into(),
        };
        Ok(Self { url, ..typed })
    }

    pub fn check(&self) -> Result<(), Problem> {
        match &self.name {
            None => self.location().map(drop),
            Some(name) if names::is_valid(name) && self.url.is_empty() && self.secret.is_none() => Ok(()),
            Some(_) => {
                let message = "A store is given either by its name alone, or by a URL and perhaps a Secret.";
                Err(Problem::new(
                    Reason::Invalid,
                    message,
                    "Leave the Secret and the URL out of a named one.",
                ))
            }
        }
    }

    /// A refusal never repeats the URL, which may hold a password.
    pub fn location(&self) -> Result<Location, Problem> {
        let invalid = |cause: &str, remedy: &str| {
            Err(Problem::new(Reason::Invalid, format!("The store {cause}."), remedy))
        };
        let forms = "Write a store's name, file:///FOLDER or s3://BUCKET/PREFIX.";
        let Some((scheme, rest)) = self.url.split_once("://") else { return invalid("is not a URL", forms) };
        let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
        if self.url.len() > 1024
            || rest.contains(char::is_control)
            || parts.iter().any(|part| matches!(*part, "." | ".."))
        {
            return invalid("has a . or a .. or a control character in its path, or is too long", forms);
        }
        if self.secret.as_deref().is_some_and(|name| !names::is_valid(name)) {
            return invalid(
                "names a Secret by something that is no Kubernetes name",
                "Give the Secret's name alone.",
            );
        }
        match (scheme.to_ascii_lowercase().as_str(), &parts[..]) {
            ("file", _) if self.secret.is_some() => {
                invalid("is a folder, which needs no Secret", "Leave the Secret out.")
            }
            ("file", [_, ..]) if rest.starts_with('/') => {
                Ok(Location::Folder(format!("/{}", parts.join("/"))))
            }
            ("file", _) => {
                invalid("needs a folder's full path", "Write three slashes, as in file:///srv/archives.")
            }
            ("s3", _) if rest.contains(['@', ':', '?', '#']) => invalid(
                "may name only a bucket and a prefix",
                "Put the endpoint and the keys in the environment or in a Secret, as AWS_ENDPOINT_URL and so on.",
            ),
            ("s3", [bucket, prefix @ ..]) if names::is_valid(bucket) => {
                Ok(Location::S3 { bucket: (*bucket).into(), prefix: prefix.join("/") })
            }
            ("s3", _) => invalid("names no valid bucket", forms),
            _ => invalid("is neither a folder nor in S3", forms),
        }
    }
}
