//! Which proxy leads to the cluster, by the rules of Go's HTTP client, which are kubectl's.
//!
//! kube has rules of its own: it sends loopback through the proxy, takes `example.com` for that host alone, lets
//! `NO_PROXY` overrule `proxy-url`, and fails on a stray comma.

use std::net::IpAddr;

use drover_model::{Problem, Reason};
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;
use kube::config::Cluster;

use crate::Result;

/// Returns the cluster's `proxy-url`. A malformed URL is replaced with a dummy so that kube accepts the file,
/// and [`choose`] reports it later.
pub(super) fn take_from(cluster: &mut Cluster) -> Option<String> {
    let own = cluster.proxy_url.clone();
    let variables = ["HTTPS_PROXY", "https_proxy"].into_iter().filter_map(|name| std::env::var(name).ok());
    if own
        .iter()
        .cloned()
        .chain(variables)
        .find(|url| !url.is_empty())
        .is_some_and(|url| url.parse::<Uri>().is_err())
    {
        cluster.proxy_url = Some("http://malformed.invalid".into());
    }
    own
}

/// Chooses the proxy for `server`. `proxy_url` comes from the kubeconfig, and overrides the environment.
pub(super) fn choose(
    server: &Uri,
    proxy_url: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>> {
    let setting = |name: &str| {
        let filled = |name: String| variable(&name).filter(|it| !it.trim().is_empty()).map(|it| (name, it));
        filled(name.into()).or_else(|| filled(name.to_lowercase()))
    };
    let from_environment = || {
        let exempt = setting("NO_PROXY").map(|(_, list)| list).unwrap_or_default();
        setting(if is_plain(server) { "HTTP_PROXY" } else { "HTTPS_PROXY" })
            .filter(|_| !is_exempt(server, &exempt))
    };
    let own = proxy_url.filter(|url| !url.is_empty()).map(|url| ("The kubeconfig's proxy-url".into(), url));
    let Some((source, url)) = own.or_else(from_environment) else { return Ok(None) };
    let proxy = Matcher::builder().all(url.trim().to_owned()).build().intercept(server);
    let proxy =
        proxy.filter(|it| matches!(it.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h")));
    // The URL may hold a password, so it is not repeated.
    proxy.map(Some).ok_or_else(|| {
        let remedy = "Write it as http://HOST:PORT, https:// or socks5://, with a password's signs as %XX.";
        Problem::new(Reason::Invalid, format!("{source} is not a proxy's URL."), remedy)
    })
}

fn is_plain(server: &Uri) -> bool {
    server.scheme_str() == Some("http")
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().to_lowercase();
    let port = server.port_u16().unwrap_or(if is_plain(server) { 80 } else { 443 });
    let address = address_in(&host);
    let covers = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|it| network.contains(&it));
        }
        let is_bare_address = address_in(entry).is_some();
        let name = entry.strip_suffix(&format!(":{port}")).filter(|_| !is_bare_address).unwrap_or(entry);
        let name = name.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(name);
        match address {
            Some(_) => address_in(name) == address,
            None if name.starts_with('.') => host.ends_with(name),
            None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        }
    };
    host == "localhost"
        || address.is_some_and(|it| it.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(|entry| entry == "*" || covers(entry))
}

fn address_in(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|it| it.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Result<Option<String>> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let chosen = choose(&server.parse().unwrap(), proxy_url.map(Into::into), variable)?;
        Ok(chosen.map(|proxy| proxy.uri().to_string()))
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, exempting, others) in [
            (
                "10.1.2.3:6443",
                &["10.0.0.0/8", "x,, 10.1.2.3 ,", "10.1.2.3:6443", "a,*"][..],
                &["", "10.2.0.0/16", "10.1.2.3:443", ".2.3", "10.*"][..],
            ),
            ("[fd00::1]:443", &["fd00::/8", "FD00:0::1", "[fd00::1]:443"], &["fd00::1:443", "0.0.0.0/0"]),
            (
                "K3s.home.lan",
                &["home.lan", ".LAN", "*.home.lan", "k3s.home.lan:443"],
                &["ome.lan", ".k3s.home.lan", "home.lan:6443", ","],
            ),
            ("127.0.0.2:6443", &[""], &[]),
            ("[::1]:6443", &[""], &[]),
            ("localhost:6443", &[""], &[]),
        ] {
            for list in exempting.iter().chain(others) {
                let chosen =
                    proxy(&format!("https://{server}"), None, &[("HTTPS_PROXY", "p:1"), ("no_proxy", list)]);
                assert_eq!(chosen.unwrap().is_none(), exempting.contains(list), "{server} with {list:?}");
            }
        }
    }

    #[test]
    fn the_kubeconfig_comes_first_then_capitals_and_each_scheme_has_its_own() {
        let all = [
            ("HTTPS_PROXY", "http://me:pw@a:1"),
            ("https_proxy", "b:1"),
            ("HTTP_PROXY", ""),
            ("http_proxy", "c:1"),
        ];
        for (server, proxy_url, variables, wanted) in [
            ("https://k3s", None, &all[..], Some("http://a:1/")),
            ("https://k3s", Some(""), &all[1..], Some("http://b:1/")),
            ("https://k3s", None, &all[2..], None),
            ("http://k3s", None, &all, Some("http://c:1/")),
            ("https://localhost", Some("socks5://d:1"), &[("NO_PROXY", "*")], Some("socks5://d:1/")),
        ] {
            assert_eq!(proxy(server, proxy_url, variables).unwrap().as_deref(), wanted);
        }
        let said = proxy("https://k3s", None, &[("https_proxy", "ftp://me:hunter2@a")]).unwrap_err().message;
        assert_eq!(said, "https_proxy is not a proxy's URL.");
    }
}
