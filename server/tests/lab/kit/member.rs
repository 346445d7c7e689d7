//! A service account with one of the chart's roles.

use serde_json::{Value, json};

use super::Space;

const ROLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart/templates/roles.yaml");

pub struct Member {
    pub name: String,
    pub token: String,
}

impl Member {
    /// Has `role` in the space alone.
    pub fn within(space: &Space, role: &str) -> Self {
        Self::bound(space, role, "rolebinding")
    }

    pub fn everywhere(space: &Space, role: &str) -> Self {
        Self::bound(space, role, "clusterrolebinding")
    }

    /// Writes a kubeconfig with its token, and returns the path.
    pub fn kubeconfig(&self, space: &Space) -> String {
        let mut config: Value =
            serde_json::from_str(&space.lab.kubectl("config view --raw --flatten -o json")).unwrap();
        config["users"][0]["user"] = json!({ "token": self.token });
        let path = format!("{}/{}.kubeconfig", space.folder(), self.name.replace(':', "-"));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn install_roles(space: &Space) {
        space.lab.kubectl(&format!("apply --server-side --force-conflicts -f {ROLES}"));
    }

    fn bound(space: &Space, role: &str, binding: &str) -> Self {
        Self::install_roles(space);
        let (namespace, account) = (&space.name, format!("{role}-{binding}"));
        space.kubectl(&format!("create serviceaccount {account}"));
        space.kubectl(&format!(
            "create {binding} {namespace}-{account} --clusterrole {role} --serviceaccount {namespace}:{account}"
        ));
        let token = space.kubectl(&format!("create token {account}"));
        Self { name: format!("system:serviceaccount:{namespace}:{account}"), token }
    }
}
