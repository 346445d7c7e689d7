//! Bootstrap tokens, as `k3s token create` makes them.

use drover_model::{
    Key, Problem, Reason, Timestamp,
    admission::{
        Invitation, Invite, InviteRequest,
        gate::{self, SYSTEM_NAMESPACE},
        invitation,
        join::server_url,
        record,
    },
    cluster::{Meta, Table, Version},
    names, units,
};
use k8s_openapi::api::{core::v1::ConfigMap, discovery::v1::EndpointSlice};
use kube::api::DeleteParams;
use serde_json::json;

use super::{authority, catch_up, ensure_readable, policies, random_word, recorded};
use crate::{
    Engine, Result, access, error,
    index::facts::admission::{NoteMeta, TokenMeta},
    install,
};

/// Creates a bootstrap token, and lifts any rejection of the name. The result is the only place where the
/// token is ever shown.
pub async fn invite(engine: &Engine, request: &InviteRequest, by: &str) -> Result<Invite> {
    let terms = request.check()?;
    let version =
        error::call("read the cluster's version", engine.0.client.apiserver_version()).await?.git_version;
    let server = match terms.server.clone() {
        Some(server) => server,
        None => server_address(engine).await?,
    };
    let bundle = engine.get::<ConfigMap>(&Key::new(SYSTEM_NAMESPACE, "kube-root-ca.crt")).await?;
    let bundle = bundle.data.and_then(|mut data| data.remove("ca.crt")).unwrap_or_default();
    let hash = authority::hash(bundle.as_bytes(), Timestamp::now())?;

    let (id, secret, now) = (random_word(6)?, random_word(16)?, Timestamp::now());
    let invitation = Invitation {
        id: id.clone(),
        node: terms.node.clone(),
        by: by.into(),
        created_at: now,
        expires_at: units::after(now, terms.ttl_seconds),
        replaces: engine.read(|cluster| cluster.nodes.named(&terms.node).map(|node| node.meta.uid.clone())),
        labels_at_approval: terms.labels_at_approval.clone(),
        lifted: engine.read(|cluster| invitation::rejection_of(cluster, &terms.node)),
    };
    let name = format!("bootstrap-token-{id}");
    let manifest = json!({
        "metadata": recorded(SYSTEM_NAMESPACE, &name, "invitation", &invitation),
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": id,
            "token-secret": secret,
            "expiration": format!("{:.0}", invitation.expires_at),
            "description": format!("Drover's invitation of {}", terms.node),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:k3s:default-node-token",
        },
    });
    // The token comes last, so that no failure leaves one that nobody was shown.
    engine.post::<TokenMeta>(&manifest, true).await?;
    install::install_namespace(engine).await?;
    let note = recorded(names::NAMESPACE, &format!("invitation-{id}"), "invitation", &invitation);
    engine.create::<NoteMeta>(&json!({ "metadata": note })).await?;
    if engine.read(gate::rejections).iter().any(|rejection| rejection.node == terms.node) {
        policies::set_rejection(engine, &terms.node, None).await?;
    }
    engine.create::<TokenMeta>(&manifest).await?;
    if ensure_readable(engine, "Secret").is_ok() {
        catch_up(engine, |cluster| cluster.admission.invitations.get(SYSTEM_NAMESPACE, &name).is_some())
            .await;
    }
    access::record_activity(engine, by, "", format!("Invited {}.", terms.node)).await;

    let token = format!("K10{hash}::{id}.{secret}");
    let warnings = engine.read(|cluster| terms.warnings(cluster, &version));
    Ok(Invite { command: terms.command(&server, &token, &version), invitation, token, server, warnings })
}

/// Revokes the invitation with this id, or all of those for this node name. A rejection that they lifted holds again.
pub async fn revoke_invitation(engine: &Engine, id_or_node: &str, by: &str) -> Result<Vec<Invitation>> {
    ensure_readable(engine, "Secret")?;
    let is_meant = |invitation: &Invitation| invitation.id == id_or_node || invitation.node == id_or_node;
    let meant: Vec<_> = engine.read(|cluster| invitation::all(cluster).filter(is_meant).collect());
    if meant.is_empty() {
        // What was typed may be a whole token, so it is not repeated.
        let message = "No open invitation has that id or node name.";
        return Err(Problem::new(Reason::NotFound, message, "List them with `drover nodes invitations`."));
    }
    remove_invitations(engine, |invitation| meant.contains(invitation)).await?;
    if let Some(lifted) =
        engine.read(|cluster| invitation::rejection_to_restore(cluster, &meant, Timestamp::now()))
    {
        policies::set_rejection(engine, &lifted.node, Some(&lifted)).await?;
    }
    access::record_activity(engine, by, "", format!("Revoked the invitation of {}.", meant[0].node)).await;
    Ok(meant)
}

pub(super) async fn remove_invitations(
    engine: &Engine,
    is_meant: impl Fn(&Invitation) -> bool,
) -> Result<()> {
    let meant = |table: &Table<Meta>| -> Vec<Version> {
        table.all().filter(|meta| record(meta).is_some_and(|it| is_meant(&it))).map(Meta::version).collect()
    };
    for token in engine.read(|cluster| meant(&cluster.admission.invitations)) {
        engine.delete::<TokenMeta>(&token, DeleteParams::default()).await?;
    }
    for note in engine.read(|cluster| meant(&cluster.admission.notes)) {
        engine.delete::<NoteMeta>(&note, DeleteParams::default()).await?;
    }
    catch_up(engine, |cluster| meant(&cluster.admission.invitations).is_empty()).await;
    Ok(())
}

/// Finds an address for the join command: the kubeconfig's if another machine could use it, or else the
/// one that the API server advertises.
async fn server_address(engine: &Engine) -> Result<String> {
    if let Some(url) = engine.0.server_url.as_deref().and_then(server_url) {
        return Ok(url);
    }
    let slice =
        engine.get::<EndpointSlice>(&Key::new("default", "kubernetes")).await.ok().map(|slice| json!(slice));
    let advertised = slice.and_then(|slice| {
        let address = slice["endpoints"][0]["addresses"][0].as_str()?.parse().ok()?;
        let port = slice["ports"][0]["port"].as_u64()?.try_into().ok()?;
        server_url(&std::net::SocketAddr::new(address, port).to_string())
    });
    let of_a_server = || {
        engine.read(|cluster| {
            let servers = cluster.nodes.all().filter(|node| node.is_control_plane() && node.ready);
            let servers = servers.filter(|node| !drover_model::admission::runs_only_etcd(node));
            servers.flat_map(|node| &node.addresses).find_map(|address| server_url(address))
        })
    };
    advertised.or_else(of_a_server).ok_or_else(|| {
        let message = "Drover knows no address of a server that another machine could reach.";
        Problem::new(Reason::Invalid, message, "Give one, as in --server https://192.0.2.10:6443.")
    })
}
