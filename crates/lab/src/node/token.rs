//! Checks a join token as a k3s agent and its server do between them.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::json;

use crate::api::{Api, items, text};
use crate::{pki, wait};

/// The API server has the last word. No error repeats the secret half.
pub fn authenticate(token: &str) -> Result<()> {
    let bearer = match token.strip_prefix("K10").and_then(|rest| rest.split_once("::")) {
        Some((hash, bearer)) => {
            let ours = pki::sha256(pki::authority_pem()?.as_bytes());
            ensure!(hash == ours, "the token is for another cluster: its CA hash is not this one's, {ours}");
            bearer
        }
        None => token,
    };
    let is_part = |part: &str, length| {
        part.len() == length && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let (id, _) = bearer
        .split_once('.')
        .filter(|(id, secret)| is_part(id, 6) && is_part(secret, 16))
        .context("the token is malformed; expected ID.SECRET or K10HASH::ID.SECRET")?;
    ensure_current(id)?;

    let api = Api::with_token(bearer)?;
    let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let is_bootstrapper = || {
        let review = api.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &request);
        let review = review.ok().flatten().unwrap_or_default();
        Ok(items(&review["status"]["userInfo"]["groups"]).contains(&json!("system:bootstrappers")))
    };
    // The API server learns of a new token through a watch.
    if wait::until("the token", 2, is_bootstrapper).is_err() {
        bail!("the API server refused token {id}; check that it was copied whole");
    }
    Ok(())
}

/// The API server would only say "Unauthorized", and remembers a good token for ten seconds.
fn ensure_current(id: &str) -> Result<()> {
    let secret =
        Api::admin()?.get(&format!("/api/v1/namespaces/kube-system/secrets/bootstrap-token-{id}"))?;
    let secret =
        secret.with_context(|| format!("token {id} is unknown, expired or revoked; make a new one"))?;
    let expiry = String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"]["expiration"]))?)?;
    let expired = expiry.parse().is_ok_and(|expiry: Timestamp| expiry <= Timestamp::now());
    ensure!(!expired, "token {id} expired at {expiry}; make a new one");
    Ok(())
}
