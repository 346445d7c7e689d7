//! An S3 client, from the engine's environment or from a Secret, but never from both.

use std::{collections::BTreeMap, time::Duration};

use drover_model::{Key, Problem, Reason};
use k8s_openapi::api::core::v1::Secret;
use object_store::{
    Certificate, ClientOptions, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
};
use rustls::pki_types::CertificateDer;

use crate::{Engine, Result, pem};

const CA_BUNDLE: &str = "AWS_CA_BUNDLE";
const KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
/// The other settings that a Secret may hold. The list is short, so that a Secret's author cannot make the
/// engine read its own files or use its own role.
const ALSO_IN_A_SECRET: [&str; 4] =
    ["AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST"];
/// Variables that name another source of credentials. With none of these and no keys, the client would wait
/// on a cloud's metadata address.
const OTHER_SOURCES: [&str; 4] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
];

#[derive(Clone)]
pub(super) struct Settings {
    values: BTreeMap<String, String>,
    /// Where the settings came from, for use in messages.
    pub origin: String,
    /// A Secret's CA certificates. They are text, never a path.
    ca_bundle: Option<Vec<u8>>,
}

pub(super) async fn s3_settings(engine: &Engine, namespace: &str, secret: Option<&str>) -> Result<Settings> {
    let Some(name) = secret else {
        let variables = std::env::vars_os()
            .filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()));
        return Ok(Settings::new(
            "Drover's environment".into(),
            variables.filter(|(key, _)| key.starts_with("AWS_")),
        ));
    };
    let secret =
        engine.get::<Secret>(&Key::new(namespace, name)).await.map_err(|problem| match problem.reason {
            Reason::NotFound => Problem::new(
                Reason::Store,
                format!("There is no Secret {name} in the namespace {namespace}."),
                "Create it there, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
            ),
            _ => problem,
        })?;
    let is_known =
        |key: &String| KEYS.iter().chain(&ENDPOINTS).chain(&ALSO_IN_A_SECRET).any(|known| known == key);
    let mut data = secret.data.unwrap_or_default();
    let ca_bundle = data.remove(CA_BUNDLE).map(|value| value.0).filter(|it| !it.trim_ascii().is_empty());
    let values = data.into_iter().filter(|(key, _)| is_known(key));
    let values = values.map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into_owned()));
    Ok(Settings { ca_bundle, ..Settings::new(format!("the Secret {name}"), values) })
}

impl Settings {
    fn new(origin: String, values: impl Iterator<Item = (String, String)>) -> Self {
        let trimmed =
            values.map(|(key, value)| (key, value.trim_start_matches('\u{feff}').trim().to_owned()));
        Self { origin, values: trimmed.filter(|(_, value)| !value.is_empty()).collect(), ca_bundle: None }
    }

    pub(super) fn region(&self) -> &str {
        ["AWS_REGION", "AWS_DEFAULT_REGION"]
            .iter()
            .find_map(|key| self.values.get(*key))
            .map_or("us-east-1", |it| it)
    }

    /// Collects the extra CA certificates. The engine's own bundle applies to every store, since a CA is not
    /// a credential.
    fn private_roots(&self) -> Result<Vec<CertificateDer<'static>>> {
        let refuse = |place: &str, fault: String, remedy| {
            Problem::new(Reason::Store, format!("{CA_BUNDLE} in {place} {fault}."), remedy)
        };
        let mut roots = Vec::new();
        if let Some(bundle) = &self.ca_bundle {
            let remedy = "Give it the text of the CA's certificate, not a path, as with --from-file AWS_CA_BUNDLE=ca.crt.";
            roots = pem::certificates(bundle).map_err(|fault| refuse(&self.origin, fault, remedy))?;
        }
        if let Some(value) = std::env::var(CA_BUNDLE).ok().filter(|it| !it.trim().is_empty()) {
            // If the pod's environment comes from a Secret, the variable holds the PEM text and not a path.
            let read = match value.contains("-----BEGIN") {
                true => pem::certificates(value.as_bytes()),
                false => std::fs::read(&value)
                    .map_err(|error| format!("cannot be read: {error}"))
                    .and_then(|file| pem::certificates(&file))
                    .map_err(|fault| format!("names {value}, which {fault}")),
            };
            let remedy = "Set it to the path of a PEM file with the CA's certificate.";
            roots.extend(read.map_err(|fault| refuse("Drover's environment", fault, remedy))?);
        }
        Ok(roots)
    }

    /// Returns the credentials, so that they can be hidden in messages.
    pub(super) fn secrets(&self) -> Vec<String> {
        KEYS.iter().chain(&["AWS_SESSION_TOKEN"]).filter_map(|key| self.values.get(*key).cloned()).collect()
    }

    pub(super) fn client(&self, bucket: &str) -> Result<AmazonS3> {
        let refuse = |cause: String, remedy| {
            Problem::new(Reason::Store, format!("{cause} in {}.", self.origin), remedy)
        };
        let has = |key: &&str| self.values.contains_key(*key);
        if let Some(missing) = KEYS.iter().find(|key| !has(key)).filter(|_| !OTHER_SOURCES.iter().any(has)) {
            let remedy = "Set it under that very name, in the engine's environment or in a Secret named with --secret.";
            return Err(refuse(format!("There is no {missing}"), remedy));
        }
        let signed = KEYS.iter().chain(&ALSO_IN_A_SECRET);
        let is_garbled = |key: &&&str| {
            self.values.get(**key).is_some_and(|value| !value.bytes().all(|c| c.is_ascii_graphic()))
        };
        if let Some(key) = signed.into_iter().find(is_garbled) {
            return Err(refuse(format!("{key} has a space or an unusual character"), "Enter it again."));
        }
        let endpoint = ENDPOINTS.iter().find_map(|key| self.values.get(*key));
        if endpoint.is_some_and(|url| !is_plain_url(url)) {
            let remedy = "Write it as https://HOST or http://HOST:PORT, with no user or password.";
            return Err(refuse("The endpoint is not a plain URL".into(), remedy));
        }
        crate::web::install_cryptography();
        let is_plain = endpoint.is_some_and(|url| url.starts_with("http://"));
        let private = if is_plain { Vec::new() } else { self.private_roots()? };
        // The public roots are built in, for an image that has no certificates of its own.
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().chain(&private);
        let options = roots
            .filter_map(|der| Certificate::from_der(der).ok())
            .fold(ClientOptions::new(), ClientOptions::with_root_certificate)
            .with_allow_http(is_plain)
            .with_timeout_disabled()
            .with_read_timeout(Duration::from_secs(300));
        // Few retries, so that bad settings fail within seconds. Transfers have their own retry loop for
        // outages.
        let retry = RetryConfig { max_retries: 5, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
        for (key, value) in self.values.iter().filter(|(key, _)| !ENDPOINTS.contains(&key.as_str())) {
            if let Ok(key) = key.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        if let Some(url) = endpoint {
            builder = builder.with_endpoint(url.trim_end_matches('/'));
        }
        let built = builder.with_bucket_name(bucket).build();
        built.map_err(|error| {
            refuse(format!("S3 cannot be set up ({error}) with what is"), "Correct that setting.")
        })
    }
}

fn is_plain_url(text: &str) -> bool {
    reqwest::Url::parse(text).is_ok_and(|url| {
        let is_bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        is_bare && matches!(url.scheme(), "http" | "https") && text.parse::<http::Uri>().is_ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_settings_are_named_and_never_repeated() {
        let keys = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "hunter2\r\n")];
        for (more, cause) in [
            (("AWS_SECRET_ACCESS_KEY", " "), "no AWS_SECRET_ACCESS_KEY"),
            (("AWS_SESSION_TOKEN", "hunter2\nx: y"), "AWS_SESSION_TOKEN has a space"),
            (("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1"), "not a plain URL"),
            (("AWS_ENDPOINT", "127.0.0.1:9000"), "not a plain URL"),
        ] {
            let values = keys.into_iter().chain([more]).map(|(key, value)| (key.into(), value.into()));
            let problem = Settings::new("here".into(), BTreeMap::from_iter(values).into_iter())
                .client("bucket")
                .unwrap_err()
                .to_string();
            assert!(problem.contains(cause) && !problem.contains("hunter2"), "{problem}");
        }
    }
}
