//! Where notices go, and the request that takes them there. No message here repeats the URL.

use drover_model::{
    Problem, Reason, Timestamp,
    notices::{Format, Message, Notice},
    problem::sentence,
};
use http::{
    Request, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};

use crate::{
    Result,
    web::{self, Url},
};

const LONGEST_URL: usize = 2048;

pub(super) struct Endpoint {
    pub url: Url,
    pub format: Format,
}

pub(super) struct Undelivered {
    pub problem: Problem,
    /// The seconds that the receiver has asked to be left alone.
    pub asked_pause: Option<f64>,
}

impl Endpoint {
    /// Without a `format`, the URL's host must give it away.
    pub(super) fn parse(url: &str, format: Option<Format>) -> Result<Self> {
        let invalid = |message: &str, remedy: &str| Problem::new(Reason::Invalid, message, remedy);
        let text = url.trim_start_matches('\u{feff}').trim();
        let is_one_word = text.len() <= LONGEST_URL && !text.contains(char::is_whitespace);
        let url = Url::parse(text).ok().filter(|url| is_one_word && matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            invalid(
                "The webhook's URL is not a web address.",
                "Give one URL that starts with https:// or http://.",
            )
        })?;
        let format = format.or_else(|| Format::of_host(url.host_str()?)).ok_or_else(|| {
            invalid("The URL does not tell which format it takes.", "Name one: ntfy, slack, discord or json.")
        })?;
        if format == Format::Ntfy && url.path() == "/" {
            return Err(invalid("The URL has no topic.", "Add one, as in https://ntfy.example/TOPIC."));
        }
        Ok(Self { url, format })
    }

    pub(super) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(super) async fn post(&self, cluster: &str, notices: &[Notice]) -> Result<(), Undelivered> {
        let undelivered = |what: String, remedy: &str| {
            let message = format!("The webhook at {} {}", self.origin(), sentence(&what));
            Undelivered { problem: Problem::new(Reason::Webhook, message, remedy), asked_pause: None }
        };
        let Message { query, content_type, body } = self.format.message(cluster, notices, Timestamp::now());
        let mut url = self.url.clone();
        for (name, value) in
            query.iter().filter(|(name, _)| self.url.query_pairs().all(|(own, _)| own != *name))
        {
            url.query_pairs_mut().append_pair(name, value);
        }
        let request = Request::post(url.as_str()).header(CONTENT_TYPE, content_type).body(body.into_bytes());
        let request =
            request.map_err(|error| undelivered(format!("has a bad URL: {error}"), "Set it again."))?;
        let reply = web::send(request).await.map_err(|cause| {
            undelivered(format!("cannot be reached: {cause}"), "Check its address, and that it is up.")
        })?;
        if reply.status().is_success() {
            return Ok(());
        }
        // The reply's body is not shown, because it may quote the URL.
        let asked_pause = reply.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err(Undelivered {
            asked_pause,
            ..undelivered(format!("answered {}", reply.status()), remedy(reply.status()))
        })
    }
}

fn remedy(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => "Give the URL that it redirects to.",
        401 | 403 | 404 | 410 => "Check that the URL is whole, and has not been revoked.",
        408 | 429 | 500.. => "Try again later.",
        _ => "Check that it takes this format.",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_taken_as_it_is_pasted_and_shown_without_its_secrets() {
        let endpoint =
            Endpoint::parse("\u{feff} HTTPS://me:hunter2@Ntfy.example:8443/hunter2\r\n", None).unwrap();
        assert_eq!((&*endpoint.origin(), endpoint.format), ("https://ntfy.example:8443", Format::Ntfy));
    }

    #[test]
    fn a_bad_url_is_refused_and_never_repeated() {
        for (url, cause) in [
            ("ntfy.example/hunter2", "not a web address"),
            ("file:///hunter2", "not a web address"),
            ("https://ntfy.example/hunter2\nhttps://ntfy.example/b", "not a web address"),
            ("https://hooks.example/hunter2", "which format"),
            ("https://me:hunter2@ntfy.example", "no topic"),
        ] {
            let said = Endpoint::parse(url, None).err().unwrap().to_string();
            assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
        }
    }
}
