//! Against Garage on loopback. It has no TLS of its own, so socat stands in front as a proxy would.

use serde_json::json;

use super::{minio::MAKE_CERTIFICATES, *};

const GARAGE: &str = "/var/cache/drover/restic/bin/garage";

#[test]
fn a_named_store_in_garage_is_a_restic_repository() {
    let lab = Lab::shared();
    let (space, [rpc, plain, secure]) = (Space::new(&lab), [(); 3].map(|()| free_port()));
    let (folder, key, secret) = (space.folder(), format!("GK{}", "a".repeat(24)), "b".repeat(64));
    let config = format!(
        r#"metadata_dir = "{folder}/meta"
        data_dir = "{folder}/blocks"
        replication_factor = 1
        rpc_bind_addr = "127.0.0.1:{rpc}"
        rpc_public_addr = "127.0.0.1:{rpc}"
        rpc_secret = "{secret}"
        s3_api = {{ s3_region = "garage", api_bind_addr = "127.0.0.1:{plain}" }}"#
    );
    std::fs::write(format!("{folder}/garage.toml"), config).unwrap();
    in_folder(&space, MAKE_CERTIFICATES).ok();
    let _garage =
        Daemon::start(Command::new(GARAGE).args(["-c", "garage.toml", "server"]).current_dir(folder), plain);
    let listen = format!(
        "OPENSSL-LISTEN:{secure},bind=127.0.0.1,fork,reuseaddr,verify=0,cert=certs/public.crt,key=certs/private.key"
    );
    let _proxy = Daemon::start(
        Command::new("socat").args([listen, format!("TCP:127.0.0.1:{plain}")]).current_dir(folder),
        secure,
    );
    in_folder(&space, &format!(
        r#"garage() {{ {GARAGE} -c garage.toml "$@"; }}
        garage layout assign -z lab -c 1G "$(garage node id -q | cut -d@ -f1)"; garage layout apply --version 1
        garage bucket create backups; garage key import --yes {key} {secret}
        garage bucket allow --read --write backups --key {key}"#
    ))
    .ok();
    let settings = json!({
        "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_REGION": "garage",
        "AWS_ENDPOINT_URL": format!("https://127.0.0.1:{secure}"), "AWS_CA_BUNDLE": in_folder(&space, "cat ca.crt").ok(),
    });
    Repository::in_bucket(&space, &settings).assert_works();
}
