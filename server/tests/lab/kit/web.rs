//! Servers on loopback, and a client with a cookie jar.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Outcome, eventually, program};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Writes `ca.crt` into the folder, and `tls.crt` and `tls.key` for 127.0.0.1.
pub fn certificate(folder: &str) {
    let script = format!(
        "cd {folder}; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'
         $new -subj /CN=ca -keyout ca.key -out ca.crt
         $new -subj /CN=server -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    Outcome::new(script.clone(), Command::new("bash").args(["-ec", &script]).output().unwrap()).ok();
}

/// A server that runs until it is dropped.
pub struct Daemon {
    child: Child,
    log: NamedTempFile,
}

impl Daemon {
    /// Waits until it listens on `port`.
    pub fn start(command: &mut Command, port: u16) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || Stdio::from(log.as_file().try_clone().unwrap());
        let child = command.stdout(output()).stderr(output()).spawn().expect("scripts/setup installs it");
        let mut daemon = Self { child, log };
        eventually("the server listen", || {
            assert_eq!(daemon.child.try_wait().unwrap(), None, "{command:?} has ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "A server's last words:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            );
        }
    }
}

/// A `drover serve` with its panel.
pub struct Site {
    pub url: String,
    pub daemon: Daemon,
}

impl Site {
    pub fn start() -> Self {
        Self::on(free_port(), &[], &[])
    }

    pub fn on(port: u16, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = Command::new(program());
        command.args(["serve", "--listen", &format!("127.0.0.1:{port}")]).args(flags);
        command.env("RUST_LOG", "warn,drover=debug").envs(variables.iter().copied());
        let site =
            Self { url: format!("http://127.0.0.1:{port}"), daemon: Daemon::start(&mut command, port) };
        Browser::new().get(&format!("{}/healthz", site.url)).ok();
        site
    }

    /// `line` is a method and a path under `/api/v1`, as in `GET nodes`.
    pub fn call(&self, token: &str, line: &str, body: Value) -> Reply {
        let (method, path) = line.split_once(' ').unwrap();
        let (url, header) = (format!("{}/api/v1/{path}", self.url), format!("authorization: Bearer {token}"));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        Browser::new().curl(&["-X", method, "-H", &header, "--data-raw", &body, &url])
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// Where it redirects to, if it does.
    pub location: String,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 200, "{self:#?}");
        self.body
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn refused(self, status: u16, cause: &str) {
        assert!(self.status == status && self.body.contains(cause), "expected {status} {cause:?}: {self:#?}");
    }
}

/// It keeps cookies, and follows no redirect by itself.
pub struct Browser {
    jar: NamedTempFile,
}

impl Browser {
    pub fn new() -> Self {
        Self { jar: NamedTempFile::new().unwrap() }
    }

    pub fn get(&self, url: &str) -> Reply {
        self.curl(&[url])
    }

    pub fn curl(&self, arguments: &[&str]) -> Reply {
        let jar = self.jar.path().to_str().unwrap();
        let mut command = Command::new("curl");
        command.args(["-sSg", "--noproxy", "*", "--max-time", "60", "-b", jar, "-c", jar]);
        command.args(["-w", "\n%{http_code},%{redirect_url}"]).args(arguments);
        let printed = Outcome::new(format!("curl {arguments:?}"), command.output().unwrap()).ok();
        let (body, last) = printed.rsplit_once('\n').unwrap_or(("", &printed));
        let (status, location) = last.split_once(',').unwrap();
        Reply { status: status.parse().unwrap(), location: location.into(), body: body.into() }
    }
}
