//! Against MinIO on loopback, over TLS from a private CA.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    thread,
};

use serde_json::json;

use super::*;

const MINIO: &str = "/var/cache/drover/minio/bin/minio";
const KEY: &str = "AKIDLABTESTKEY";
const PASSWORD: &str = "correct-horse-battery";
const REGION: &str = "eu-barn-1";
const STORE: &str = "--store s3://backups/lab";
pub const MAKE_CERTIFICATES: &str = "mkdir certs data data/backups
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=barn -keyout ca.key -out ca.crt
    $new -subj /CN=minio -keyout certs/private.key -out certs/public.crt -CA ca.crt -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

struct Minio {
    child: Option<Child>,
    address: String,
    folder: tempfile::TempDir,
}

impl Minio {
    /// It has the bucket `backups`.
    fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut server = Self { child: None, address, folder: tempfile::tempdir().unwrap() };
        server.shell(MAKE_CERTIFICATES).ok();
        server.boot();
        server
    }

    fn shell(&self, script: &str) -> Outcome {
        let output = Command::new("bash").args(["-ec", script]).current_dir(&self.folder).output().unwrap();
        Outcome::new(script.into(), output)
    }

    fn boot(&mut self) {
        let mut command = Command::new(MINIO);
        command.args(["server", "data", "--certs-dir", "certs", "--address", &self.address]);
        command.envs([
            ("MINIO_ROOT_USER", KEY),
            ("MINIO_ROOT_PASSWORD", PASSWORD),
            ("MINIO_SITE_REGION", REGION),
        ]);
        command.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]);
        let child = command.current_dir(&self.folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.child = Some(child.expect("MinIO is missing: run scripts/setup"));
        let ask =
            format!("curl -fs --noproxy '*' --cacert ca.crt https://{}/minio/health/cluster", self.address);
        eventually("MinIO answer", || self.shell(&ask).code == Some(0));
    }

    fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    fn ca_path(&self) -> String {
        format!("{}/ca.crt", self.folder.path().display())
    }

    /// All that it takes to reach this server at `address`.
    fn settings(&self, address: &str) -> Value {
        json!({
            "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": PASSWORD, "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": format!("https://{address}"),
            "AWS_CA_BUNDLE": format!("\u{feff}{}", std::fs::read_to_string(self.ca_path()).unwrap()),
        })
    }

    fn add_secret(&self, space: &Space, name: &str, address: &str, changes: &[(&str, &str)]) {
        let mut values = self.settings(address);
        changes.iter().for_each(|(key, value)| values[key] = json!(value));
        space.apply(&[&json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": values })]);
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Passes bytes on until a direction's allowance is spent, so that a test can strike in mid-transfer.
struct Relay {
    address: String,
    up: Arc<AtomicI64>,
    down: Arc<AtomicI64>,
}

impl Relay {
    fn to(server: &str) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.to_owned());
        let [up, down] = [(); 2].map(|()| Arc::new(AtomicI64::new(i64::MAX)));
        let relay =
            Self { address: listener.local_addr().unwrap().to_string(), up: up.clone(), down: down.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&server) else { continue };
                for (from, to, allowance) in [(&client, &server, &up), (&server, &client, &down)] {
                    let (from, to, allowance) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), allowance.clone());
                    thread::spawn(move || {
                        let _ = pass_on(&from, &to, &allowance);
                        let _ = to.shutdown(Shutdown::Both);
                    });
                }
            }
        });
        relay
    }
}

/// A connection that has been held up is never resumed, whatever the kernel has buffered of it.
fn pass_on(mut from: &TcpStream, mut to: &TcpStream, allowance: &AtomicI64) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let got @ 1.. = from.read(&mut buffer)? {
        if allowance.fetch_sub(got as i64, SeqCst) <= got as i64 {
            eventually("a new allowance", || allowance.load(SeqCst) > 0);
            break;
        }
        to.write_all(&buffer[..got])?;
    }
    Ok(())
}

#[test]
fn a_named_store_in_minio_is_a_restic_repository() {
    let lab = Lab::shared();
    let (space, server) = (Space::new(&lab), Minio::start());
    Repository::in_bucket(&space, &server.settings(&server.address)).assert_works();
}

#[test]
fn a_private_ca_is_trusted_and_each_bad_setting_is_named() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let server = Minio::start();
    space.apply(&[&Space::claim("data", SOURCE)]);
    space.volume_of("data");
    let (ca_path, endpoint) = (server.ca_path(), format!("https://{}", server.address));
    let closed = format!("https://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let create = || space.drover(&format!("archive create pvc/data {STORE} --secret keys --wait -o json"));
    for (change, cause) in [
        (("AWS_CA_BUNDLE", ""), "a CA that Drover does not trust"),
        (("AWS_CA_BUNDLE", &ca_path), "not a path"),
        (("AWS_REGION", ""), "the region us-east-1 is wrong, and the server expects eu-barn-1"),
        (("AWS_ENDPOINT_URL", &closed), "Connection refused"),
    ] {
        server.add_secret(&space, "keys", &server.address, &[change]);
        create().refused(cause);
    }
    server.add_secret(&space, "keys", &server.address, &[]);
    let id = text(&create().json()["status"]["archive"]["receipt"]["id"]);

    let verify_with = |bundle: &str| {
        let settings =
            [("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", PASSWORD), ("AWS_REGION", REGION)];
        let variables =
            [&settings[..], &[("AWS_ENDPOINT_URL", &endpoint), ("AWS_CA_BUNDLE", bundle)]].concat();
        drover_with(&format!("-n {} archive verify {id} {STORE}", space.name), &variables)
    };
    verify_with(&ca_path).ok();
    verify_with(&std::fs::read_to_string(&ca_path).unwrap()).ok();
    verify_with("/no/such.crt").refused("names /no/such.crt, which cannot be read");
}

#[test]
fn a_bucket_that_is_missing_or_new_has_nothing_damaged_and_nothing_deleted() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let mut server = Minio::start();
    server.add_secret(&space, "keys", &server.address, &[]);
    space.apply(&[&Space::claim("data", SOURCE)]);
    space.volume_of("data");
    space.drover(&format!("archive create pvc/data {STORE} --secret keys --wait")).ok();
    let id = text(&listed(&space, "")[0]["id"]);
    let mut restart_after = |script| {
        server.kill();
        server.shell(script).ok();
        server.boot();
    };
    for (script, cause) in
        [("mv data disk; mkdir data", "NoSuchBucket"), ("mkdir data/backups", "out of reach")]
    {
        restart_after(script);
        for verb in ["verify", "delete", "delete"] {
            space.drover(&format!("archive {verb} {id}")).refused(cause);
        }
        assert_eq!(listed(&space, "")[0]["state"], "Stored");
    }
    restart_after("rm -r data; mv disk data");
    space.drover(&format!("archive delete {id}")).ok();
    assert!(listed(&space, &format!("{STORE} --secret keys")).is_empty());
}

#[test]
fn restarts_are_ridden_out_in_an_upload_its_read_back_and_a_restore() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (mut server, app) = (Minio::start(), App::start(&space));
    let relay = Relay::to(&server.address);
    server.add_secret(&space, "keys", &relay.address, &[]);
    app.add_ballast(40);
    app.in_volume("echo archived >mark");
    let mut run_with_restarts = |line: &str, directions: &[&AtomicI64]| {
        directions.iter().for_each(|allowance| allowance.store(12 << 20, SeqCst));
        let line = format!("-n {} archive {line} {STORE} --secret keys --wait -o json", space.name);
        let command = thread::spawn(move || drover(&line));
        for allowance in directions {
            eventually("the transfer under way", || allowance.load(SeqCst) <= 0 || command.is_finished());
            let was_under_way = !command.is_finished();
            server.kill();
            allowance.store(i64::MAX, SeqCst);
            if !was_under_way {
                panic!("{:#?}", command.join());
            }
            pause(11.0);
            server.boot();
        }
        assert_eq!(command.join().unwrap().json()["status"]["attempt"], 1);
    };
    run_with_restarts("create sts/db", &[&relay.up, &relay.down]);
    app.in_volume("echo later >mark");
    run_with_restarts("restore sts/db --to worker-2", &[&relay.down]);
    assert_restored(&app, TARGET, "archived");
}
