//! Glewlwyd, a real OpenID Connect provider, on loopback.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::kit::*;

pub const CLIENT_SECRET: &str = "the-clients-secret";
const SCHEMA: &str = "/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3";
const USERS_HAVE_GROUPS: &str = r#"UPDATE g_user_module_instance SET gumi_parameters =
    json_set(gumi_parameters, '$.data-format.groups', json('{"multiple":true,"read":true,"write":true}'))"#;

pub struct Glewlwyd {
    pub issuer: String,
    api: String,
    admin: Browser,
    _daemon: Daemon,
    _folder: TempDir,
}

impl Glewlwyd {
    /// It demands PKCE, and has the confidential client `drover`, which may come back to a panel on `ports`.
    pub fn start(ports: &[u16]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let run = |program: &str, arguments: &[&str]| {
            let output = Command::new(program).args(arguments).current_dir(&folder).output().unwrap();
            Outcome::new(program.into(), output).ok()
        };
        run("sqlite3", &["db", "PRAGMA synchronous=OFF", &format!(".read {SCHEMA}"), USERS_HAVE_GROUPS]);
        run("openssl", &["genrsa", "-out", "key", "2048"]);
        let settings = format!(
            r#"port={port} bind_address="127.0.0.1" external_url="http://127.0.0.1:{port}" api_prefix="api"
            login_url="login.html" log_mode="console" log_level="DEBUG" cookie_secure=0 hash_algorithm="SHA512"
            user_module_path="/usr/lib/glewlwyd/user" client_module_path="/usr/lib/glewlwyd/client"
            user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme" plugin_module_path="/usr/lib/glewlwyd/plugin"
            database={{ type="sqlite3" path="db" }}"#
        );
        std::fs::write(folder.path().join("settings"), settings).unwrap();
        let api = format!("http://127.0.0.1:{port}/api");
        let groups =
            json!({ "name": "groups", "user-property": "groups", "type": "string", "mandatory": true });
        let parameters = json!({
            "iss": format!("{api}/oidc"),
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": run("cat", &["key"]),
            "cert": run("openssl", &["rsa", "-in", "key", "-pubout"]),
            "jwks-show": true,
            "access-token-duration": 3600,
            "auth-type-code-enabled": true,
            "auth-type-refresh-enabled": true,
            "pkce-allowed": true,
            "pkce-required": true,
            "subject-type": "public",
            "allowed-scope": ["openid"],
            "email-claim": "mandatory",
            "claims": [groups],
        });
        let daemon =
            Daemon::start(Command::new("glewlwyd").args(["-c", "settings"]).current_dir(&folder), port);
        let issuer = format!("{api}/oidc");
        let provider = Self { issuer, api, admin: Browser::new(), _daemon: daemon, _folder: folder };
        let post = |path, body| provider.send(&provider.admin, "POST", path, body);
        // This is the account that its schema makes.
        post("auth/", json!({ "username": "admin", "password": "password" }));
        post(
            "mod/plugin/",
            json!({ "module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": parameters }),
        );
        let callbacks = ports.iter().map(|port| format!("http://127.0.0.1:{port}/sign-in/oidc/callback"));
        let client = json!({
            "client_id": "drover",
            "confidential": true,
            "password": CLIENT_SECRET,
            "enabled": true,
            "redirect_uri": Vec::from_iter(callbacks),
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
        });
        post("client/", client);
        provider
    }

    /// Makes an account, and returns a browser that is signed in to the provider with it and has consented.
    pub fn account(&self, email: &str, groups: &[&str]) -> Browser {
        let (browser, name) = (Browser::new(), email.replace(['@', ':'], "-"));
        let mut user = json!({ "username": name, "password": "pw", "email": email, "enabled": true, "scope": ["openid", "g_profile"] });
        if !groups.is_empty() {
            user["groups"] = json!(groups);
        }
        self.send(&self.admin, "POST", "user/", user);
        self.send(&browser, "POST", "auth/", json!({ "username": name, "password": "pw" }));
        self.send(&browser, "PUT", "auth/grant/drover", json!({ "scope": "openid" }));
        browser
    }

    /// Does what its login page does on Continue, and returns where that sends the browser.
    #[track_caller]
    pub fn authorize(&self, browser: &Browser, url: &str) -> String {
        assert!(url.starts_with(&self.issuer), "{url}");
        browser.get(&format!("{url}&g_continue")).location
    }

    #[track_caller]
    fn send(&self, browser: &Browser, method: &str, path: &str, body: Value) {
        let (url, body) = (format!("{}/{path}", self.api), body.to_string());
        browser.curl(&["-X", method, "-H", "content-type: application/json", "--data-raw", &body, &url]).ok();
    }
}
