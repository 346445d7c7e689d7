//! Against SeaweedFS, on loopback.

use std::{
    net::TcpListener,
    process::{Child, Stdio},
};

use serde_json::json;

use super::*;

const WEED: &str = "/var/cache/drover/s3/bin/weed";
const KEY: &str = "AKIDLABTESTKEY";
const PASSWORD: &str = "correct-horse-battery";

struct Server {
    child: Child,
    endpoint: String,
    _folder: tempfile::TempDir,
}

impl Server {
    /// It has the bucket `backups`.
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let identity = json!({ "name": "lab", "credentials": [{ "accessKey": KEY, "secretKey": PASSWORD }], "actions": ["Admin", "Read", "Write", "List"] });
        std::fs::write(folder.path().join("s3.json"), json!({ "identities": [identity] }).to_string())
            .unwrap();
        let services = ["master", "volume", "filer", "s3"]
            .map(|name| [format!("-{name}.port"), format!("-{name}.port.grpc")]);
        let held = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = held.map(|listener| listener.local_addr().unwrap().port());
        let mut command = Command::new(WEED);
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        command.args([
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=32",
        ]);
        command.args(services.as_flattened().iter().zip(ports).map(|(flag, port)| format!("{flag}={port}")));
        let child = command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let endpoint = format!("http://127.0.0.1:{}", ports[6]);
        let server = Self {
            child: child.expect("SeaweedFS is missing: run scripts/setup"),
            endpoint,
            _folder: folder,
        };
        let signed = ["-fs", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", &format!("{KEY}:{PASSWORD}")];
        let empty = "x-amz-content-sha256: UNSIGNED-PAYLOAD";
        let make_bucket = || {
            Command::new("curl")
                .args(signed)
                .args(["-H", empty, "-XPUT", &format!("{}/backups", server.endpoint)])
                .output()
        };
        eventually("SeaweedFS make a bucket", || make_bucket().unwrap().status.success());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn s3_takes_its_keys_from_a_secret_or_the_environment_and_never_shows_them() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (server, app) = (Server::start(), App::start(&space));
    app.add_ballast(20);
    app.in_volume("echo archived >mark");
    let variables = [
        ("AWS_ACCESS_KEY_ID", KEY),
        ("AWS_SECRET_ACCESS_KEY", PASSWORD),
        ("AWS_ENDPOINT_URL", &server.endpoint),
    ];
    for (name, password) in [("keys", format!("{PASSWORD}\n")), ("wrong", "guess".into())] {
        let mut values = Value::from_iter(variables);
        values["AWS_SECRET_ACCESS_KEY"] = json!(password);
        space.apply(&[&json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": values })]);
    }
    let engine = Engine::start();
    let store = "--store s3://backups/lab/one";
    let refused = space
        .drover(&format!("archive create sts/db {store} --secret wrong"))
        .failed("SignatureDoesNotMatch");
    space.drover("archive list --store s3://absent --secret keys").failed("NoSuchBucket");
    space.drover(&format!("archive list {store}")).refused("no AWS_ACCESS_KEY_ID");

    let taken = space.drover(&format!("archive create sts/db {store} --secret keys --wait -o json")).ok();
    app.in_volume("echo later >mark");
    let restored = space
        .drover(&format!("archive restore sts/db {store} --secret keys --to worker-2 --wait -o json"))
        .ok();
    assert_restored(&app, TARGET, "archived");

    let from_environment =
        |line: &str| drover_with(&format!("-n {} archive {line} {store}", space.name), &variables);
    let id = text(&from_environment("list -o json").json()["items"][0]["id"]);
    from_environment(&format!("verify {id}")).ok();
    let in_cluster = [
        space.kubectl("get archives,migrations,events -o json"),
        lab.kubectl("-n drover-system get pods,configmaps -o json"),
    ];
    for secret in [KEY, PASSWORD] {
        assert!(!engine.has_logged(secret));
        assert!(
            [&refused.stderr, &taken, &restored]
                .into_iter()
                .chain(&in_cluster)
                .all(|text| !text.contains(secret))
        );
    }
    from_environment(&format!("delete {id}")).ok();
    assert_eq!(from_environment("list -o json").json()["items"], json!([]));
}
