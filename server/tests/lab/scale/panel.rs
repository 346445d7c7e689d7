//! A signed-in `drover serve`, and a client that is too plain to weigh on a measurement.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

pub struct Panel {
    child: Child,
    log: NamedTempFile,
    address: String,
    cookie: String,
}

impl Panel {
    pub fn start() -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new(crate::kit::program());
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--measure-every", "off"])
            .env("RUST_LOG", "off,drover=warn,kube_client::client::builder=debug");
        let mut child = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let link = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .expect("no link was printed")
            .unwrap();
        let (address, path) = link.split_once("http://").unwrap().1.split_once('/').unwrap();
        let mut panel = Self { child, log, address: address.into(), cookie: String::new() };
        let reply = String::from_utf8(panel.reply(&format!("/{path}"))).unwrap();
        panel.cookie = reply.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap().into();
        panel
    }

    /// HTTP/1.0, so that no chunk's header splits what is searched for.
    pub fn request(&self, path: &str) -> TcpStream {
        self.request_in("identity", path)
    }

    fn request_in(&self, coding: &str, path: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let head = format!(
            "GET {path} HTTP/1.0\r\nhost: {}\r\ncookie: {}\r\naccept-encoding: {coding}\r\n\r\n",
            self.address, self.cookie
        );
        socket.write_all(head.as_bytes()).unwrap();
        socket
    }

    fn reply(&self, path: &str) -> Vec<u8> {
        let mut reply = Vec::new();
        self.request(path).read_to_end(&mut reply).unwrap();
        reply
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        let reply = self.reply(path);
        assert!(reply.starts_with(b"HTTP/1.0 200"), "{}", String::from_utf8_lossy(&reply));
        reply
    }

    /// The script and the WebAssembly, as they are sent.
    pub fn bundle_bytes(&self, coding: &str) -> usize {
        let page = String::from_utf8(self.get("/")).unwrap();
        let folder = page.split_once("/assets/").unwrap().1.split('/').next().unwrap();
        let size = |file| {
            let mut reply = Vec::new();
            self.request_in(coding, &format!("/assets/{folder}/{file}")).read_to_end(&mut reply).unwrap();
            assert!(reply.starts_with(b"HTTP/1.0 200"), "{file}");
            reply.len()
        };
        ["app.js", "app_bg.wasm"].map(size).iter().sum()
    }

    /// A field of the process's status, in MiB.
    pub fn memory(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    /// The milliseconds for which its threads have been ready to run while other programs had the cores.
    pub fn waited_for_a_core(&self) -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let stats =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
        stats.map(|stat| stat.split(' ').nth(1).unwrap().parse::<f64>().unwrap() / 1e6).sum()
    }

    /// Its requests to the API server, as its client logs them.
    pub fn requests_during(&self, time: Duration) -> Vec<String> {
        let log = || std::fs::read_to_string(self.log.path()).unwrap();
        let before = log().len();
        std::thread::sleep(time);
        log()[before..].lines().filter(|line| line.contains("requesting")).map(Into::into).collect()
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
