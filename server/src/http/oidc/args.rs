//! The flags that name the provider, and say how its accounts become Kubernetes users.

use std::path::PathBuf;

use drover_engine::web::{self, Url};
use drover_model::{Problem, Reason};
use openidconnect::{ClientId, ClientSecret, IssuerUrl, RedirectUrl, Scope};

use super::claims::{Mapping, RESERVED};
use super::provider::{Provider, Registration};

/// There is no flag for the secret itself, which every process on the machine could read.
const SECRET_VARIABLE: &str = "DROVER_OIDC_CLIENT_SECRET";

#[derive(clap::Args)]
#[group(id = "oidc")]
#[command(next_help_heading = "Signing in with OIDC")]
pub(crate) struct Args {
    /// The provider's issuer, exactly as it names itself
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer_url: Option<String>,
    /// The panel's id at the provider
    #[arg(long, value_name = "ID", requires = "oidc_issuer_url")]
    oidc_client_id: Option<String>,
    /// A file with the client's secret, in place of DROVER_OIDC_CLIENT_SECRET. A public client has none
    #[arg(long, value_name = "FILE", requires = "oidc_issuer_url")]
    oidc_client_secret_file: Option<PathBuf>,
    /// Where the provider sends the browser back [default: /sign-in/oidc/callback at the address that it used]
    #[arg(long, value_name = "URL", requires = "oidc_issuer_url")]
    oidc_redirect_url: Option<String>,
    /// The scopes to ask for, besides openid
    #[arg(long, value_name = "SCOPES", value_delimiter = ',', default_value = "email,profile")]
    oidc_scopes: Vec<String>,
    /// The claim that becomes the user's name
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    oidc_username_claim: String,
    /// What is put before the user's name, or - for nothing
    #[arg(long, value_name = "PREFIX", default_value = "oidc:", allow_hyphen_values = true)]
    oidc_username_prefix: String,
    /// The claim that lists the user's groups, such as realm_access.roles, or "" for no groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    oidc_groups_claim: String,
    /// What is put before each group's name, or - for nothing
    #[arg(long, value_name = "PREFIX", default_value = "oidc:", allow_hyphen_values = true)]
    oidc_groups_prefix: String,
}

impl Args {
    /// Checks the flags. The provider is not asked, because the engine must start while that is down.
    pub(crate) fn provider(self) -> Result<Option<Provider>, Problem> {
        let Some((issuer, client)) = self.oidc_issuer_url.zip(self.oidc_client_id) else { return Ok(None) };
        if client.trim().is_empty() || self.oidc_username_claim.trim().is_empty() {
            return Err(invalid("The OIDC client's id or the username claim is empty.", "Give both."));
        }
        let scopes = self.oidc_scopes.iter().flat_map(|scopes| scopes.split_whitespace());
        let registration = Registration {
            issuer: issuer_url(issuer.trim())?,
            client: ClientId::new(client.trim().into()),
            secret: secret(self.oidc_client_secret_file)?,
            redirect: self.oidc_redirect_url.as_deref().map(redirect_url).transpose()?,
            scopes: scopes.filter(|scope| *scope != "openid").map(|scope| Scope::new(scope.into())).collect(),
        };
        let mapping = Mapping {
            username_claim: self.oidc_username_claim.trim().into(),
            username_prefix: prefix(self.oidc_username_prefix)?,
            groups_claim: self.oidc_groups_claim.trim().into(),
            groups_prefix: prefix(self.oidc_groups_prefix)?,
        };
        Ok(Some(Provider::new(registration, mapping)))
    }
}

fn issuer_url(text: &str) -> Result<IssuerUrl, Problem> {
    let is_plain = |url: &Url| url.password().is_none() && url.query().is_none() && url.fragment().is_none();
    let issuer = IssuerUrl::new(text.trim_end_matches("/.well-known/openid-configuration").into()).ok();
    issuer.filter(|it| web::is_private(it.url()) && is_plain(it.url())).ok_or_else(|| {
        invalid("The OIDC issuer is not a plain https:// URL.", "Give one. Only loopback may use http://.")
    })
}

fn redirect_url(text: &str) -> Result<RedirectUrl, Problem> {
    let url = RedirectUrl::new(text.trim().into()).ok().filter(|it| it.url().path() == Provider::CALLBACK);
    let remedy = format!("Write it as https://HOST{}.", Provider::CALLBACK);
    url.ok_or_else(|| invalid("The OIDC redirect URL is not the panel's.", remedy))
}

fn secret(file: Option<PathBuf>) -> Result<Option<ClientSecret>, Problem> {
    let unusable = |path: &PathBuf, fault: &dyn std::fmt::Display| {
        let message = format!("Cannot read the OIDC client's secret from {}: {fault}.", path.display());
        invalid(message, "Give a text file with the secret alone.")
    };
    let text = match &file {
        Some(path) => std::fs::read_to_string(path).map_err(|error| unusable(path, &error))?,
        None => std::env::var(SECRET_VARIABLE).unwrap_or_default(),
    };
    match (text.trim_start_matches('\u{feff}').trim(), &file) {
        ("", Some(path)) => Err(unusable(path, &"it is empty")),
        ("", None) => Ok(None),
        (secret, _) => Ok(Some(ClientSecret::new(secret.into()))),
    }
}

fn prefix(text: String) -> Result<String, Problem> {
    if text.starts_with(RESERVED) {
        let message = format!("The prefix {text:?} would make names that Kubernetes keeps for itself.");
        return Err(invalid(message, "Choose another, such as oidc:."));
    }
    // The API server's own flags also take a hyphen for no prefix.
    Ok(if text == "-" { String::new() } else { text })
}

fn invalid(message: impl Into<String>, remedy: impl Into<String>) -> Problem {
    Problem::new(Reason::Invalid, message, remedy)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Serve {
        #[command(flatten)]
        oidc: Args,
    }

    fn issuer_of(flags: &str) -> Result<String, String> {
        let serve = Serve::try_parse_from(format!("serve --oidc-client-id drover {flags}").split(' '));
        let provider = serve.map_err(|error| error.to_string())?.oidc.provider();
        Ok(provider.map_err(|problem| problem.to_string())?.unwrap().issuer().into())
    }

    #[test]
    fn an_issuer_keeps_its_spelling() {
        for (typed, issuer) in [
            ("https://id.example", "https://id.example"),
            ("https://id.example/o/drover/ --oidc-groups-prefix -", "https://id.example/o/drover/"),
            ("https://id.example/dex/.well-known/openid-configuration", "https://id.example/dex"),
        ] {
            assert_eq!(issuer_of(&format!("--oidc-issuer-url {typed}")).as_deref(), Ok(issuer));
        }
    }

    #[test]
    fn bad_flags_are_refused_with_their_cause() {
        for (flags, cause) in [
            ("http://id.example", "https://"),
            ("id.example", "https://"),
            ("https://id.example --oidc-groups-prefix system:", "keeps for itself"),
            ("https://id.example --oidc-username-claim=", "is empty"),
            ("https://id.example --oidc-redirect-url https://drover.example", "/sign-in/oidc/callback"),
            ("https://id.example --oidc-client-secret-file /dev/null", "it is empty"),
        ] {
            let said = issuer_of(&format!("--oidc-issuer-url {flags}")).unwrap_err();
            assert!(said.contains(cause), "{said}");
        }
    }
}
