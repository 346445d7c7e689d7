//! Turns a store's errors into messages and remedies.

use std::error::Error;

use drover_model::{Problem, Reason, problem::sentence};

use super::{outage, s3::Settings, store_client::StoreClient};
use crate::error;

const ABOUT_A_FOLDER: &str =
    "Check that folder. The engine writes and restores from its own disk; list, verify and delete use yours.";

impl StoreClient {
    /// `what` completes "Could not ...", up to the store's name.
    pub(super) fn problem(&self, what: &str, failure: &(dyn Error + 'static)) -> Problem {
        let cause = error::root_cause(failure);
        let (cause, remedy) = match &self.s3 {
            None => (cause, ABOUT_A_FOLDER.into()),
            Some((_, settings)) => {
                let (cause, remedy) = explain(&cause, settings);

                (
                    settings.secrets().iter().fold(cause, |cause, secret| cause.replace(secret, "[hidden]")),
                    remedy,
                )
            }
        };
        let problem = self.failed(what, &cause[..cause.floor_char_boundary(300)], &remedy);
        if self.s3.is_some() && outage::may_pass(failure) { outage::unavailable(problem) } else { problem }
    }

    pub(super) fn silence(&self, what: &str) -> Problem {
        let problem = self.failed(what, "it does not answer", ABOUT_A_FOLDER);
        if self.s3.is_some() { outage::unavailable(problem) } else { problem }
    }

    fn failed(&self, what: &str, cause: &str, remedy: &str) -> Problem {
        Problem::new(Reason::Store, format!("Could not {what} {}: {}", self.url, sentence(cause)), remedy)
    }
}

/// Returns the cause and the remedy. A server's answer may quote the request, so only its code and message
/// are kept.
fn explain(cause: &str, settings: &Settings) -> (String, String) {
    let part = |tag: &str| {
        let text = cause.split_once(&format!("<{tag}>")).and_then(|(_, rest)| rest.split('<').next());
        text.unwrap_or_default().replace("&#39;", "'").replace("&apos;", "'")
    };
    let (origin, region, code, said) = (&settings.origin, settings.region(), part("Code"), part("Message"));
    let is_about_region = matches!(code.as_str(), "InvalidRegion" | "IllegalLocationConstraintException")
        || code.starts_with("Authorization") && said.to_lowercase().contains("region")
        || cause.contains("incorrectly configured region");
    if is_about_region {
        let own = Some(part("Region")).filter(|it| drover_model::names::is_valid(it) && it != region);
        return match own {
            Some(own) => (
                format!("the region {region} is wrong, and the server expects {own}"),
                format!("Set AWS_REGION to {own} in {origin}."),
            ),
            None => (
                format!("the region {region} is wrong. {said}"),
                format!("Set AWS_REGION to the bucket's in {origin}."),
            ),
        };
    }
    if cause.contains("CaUsedAsEndEntity") {
        let remedy =
            "Give the server a certificate that this CA has signed, or a self-signed one with CA:FALSE.";
        return ("the server presents a CA's certificate as its own".into(), remedy.into());
    }
    if ["UnknownIssuer", "BadSignature"].iter().any(|word| cause.contains(word)) {
        let remedy = format!("Give that CA's certificate as AWS_CA_BUNDLE in {origin}.");
        return ("its certificate is from a CA that Drover does not trust".into(), remedy);
    }
    let remedy = match code.as_str() {
        _ if cause.contains("certificate") => {
            "Check the server's certificate, and the name in the endpoint.".into()
        }
        "NoSuchBucket" => "Check the bucket's name and the endpoint. Drover makes no bucket.".into(),
        _ => format!("Check the bucket, and the endpoint and the keys in {origin}."),
    };
    (cause.split_once('<').map_or(cause.into(), |(status, _)| format!("{status} {code} {said}")), remedy)
}
