//! A namespace of one test's own, with a folder for its witnesses that every node sees.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Lab, Move, Outcome, drover, text};

pub struct Space<'a> {
    pub lab: &'a Lab,
    pub name: String,
    folder: TempDir,
}

impl<'a> Space<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        let folder = tempfile::Builder::new().prefix("test-").tempdir_in("/tmp").unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        let name = folder.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        lab.kubectl(&format!("create namespace {name}"));
        Self { lab, name, folder }
    }

    pub fn folder(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    pub fn drover(&self, line: &str) -> Outcome {
        drover(&format!("-n {} {line}", self.name))
    }

    /// Runs `drover migrate`, which must not fail.
    #[track_caller]
    pub fn migrate(&self, arguments: &str) -> Move<'_> {
        Move::of(self, &self.drover(&format!("migrate {arguments} -o json")).json())
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.lab.kubectl(&format!("-n {} {line}", self.name))
    }

    pub fn try_apply(&self, flags: &[&str], objects: &[&Value]) -> Outcome {
        let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects });
        self.lab
            .attempt(&[&["kubectl", "-n", &self.name, "apply", "-f", "-"], flags].concat(), &list.to_string())
    }

    #[track_caller]
    pub fn apply(&self, objects: &[&Value]) {
        self.try_apply(&[], objects).ok();
    }

    /// `resource` is a plural of the core or the apps group, then optionally `/NAME`.
    pub fn find(&self, resource: &str) -> Option<Value> {
        let is_app = ["statefulsets", "deployments"].iter().any(|kind| resource.starts_with(kind));
        self.lab.find(&format!(
            "/{}/namespaces/{}/{resource}",
            if is_app { "apis/apps/v1" } else { "api/v1" },
            self.name
        ))
    }

    #[track_caller]
    pub fn get(&self, resource: &str) -> Value {
        self.find(resource).unwrap_or_else(|| panic!("there is no {resource}"))
    }

    /// Runs the named blocks of the manual's page on kubectl, with their placeholders filled in.
    pub fn follow_the_manual(&self, blocks: &[&str], names: &[(&str, &str)]) {
        let manual = include_str!("../../../../docs/by-hand.md");
        let mut script = String::new();
        for block in blocks {
            script += "#";
            script +=
                manual.split_once(&format!("```sh\n# {block}:")).unwrap().1.split_once("```").unwrap().0;
        }
        for (placeholder, name) in names.iter().chain(&[("NAMESPACE", self.name.as_str())]) {
            script = script.replace(placeholder, name);
        }
        self.paste(&script);
    }

    /// Runs suggested commands in a shell, with no namespace but what they name themselves.
    #[track_caller]
    pub fn paste(&self, commands: &str) {
        let script = format!("kubectl() {{ \"$DROVER_LAB\" kubectl \"$@\"; }}\n{commands}");
        let output = std::process::Command::new("bash").args(["-ec", &script]).output().unwrap();
        Outcome::new(script, output).ok();
    }

    /// Makes an image of a shell and some of this machine's programs. `finish` runs in its root folder.
    pub fn publish_image(&self, name: &str, programs: &str, finish: &str) {
        let (lab, folder) = (self.lab, self.folder());
        lab.shell(
            "server-1",
            &format!(
                r"mkdir -p {folder}/root/{{bin,etc,tmp}}; cd {folder}/root; chmod 1777 tmp; programs=$(echo {programs})
                cp -L --parents $programs $(ldd $programs | grep -o '/[^ ]* (' | tr -d '(' | xargs realpath -s | sort -u) .
                cp $(command -v busybox) bin/sh; {finish}"
            ),
        );
        lab.run(&format!("image {name} --from {folder}/root -o {folder}/image.tar"));
        lab.run(&format!("import {folder}/image.tar --registry-only"));
    }

    pub fn pods(&self) -> Vec<Value> {
        super::items(&self.get("pods")["items"])
    }

    pub fn migrations(&self) -> Vec<Value> {
        self.lab.list(&format!("/apis/drover.internal/v1/namespaces/{}/migrations", self.name))
    }

    /// The name of a claim's volume.
    #[track_caller]
    pub fn volume_of(&self, claim: &str) -> String {
        super::await_some(&format!("the claim {claim} bound"), || {
            self.find(&format!("persistentvolumeclaims/{claim}"))?["spec"].get("volumeName").map(text)
        })
    }

    /// A claim that is provisioned on `node`.
    pub fn claim(name: &str, node: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": { "name": name, "annotations": { "volume.kubernetes.io/selected-node": node } },
            "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } },
        })
    }

    /// A claim and a volume made by hand for each other. `spec` has the volume's source.
    pub fn static_claim(&self, name: &str, node: Option<&str>, mut spec: Value) -> [Value; 2] {
        let mut claim = Self::claim(name, "");
        claim["metadata"]["annotations"].take();
        (claim["spec"]["storageClassName"], claim["spec"]["volumeMode"]) =
            (json!(""), spec["volumeMode"].clone());
        (spec["capacity"], spec["accessModes"]) = (json!({ "storage": "1Gi" }), json!(["ReadWriteOnce"]));
        spec["claimRef"] = json!({ "namespace": self.name, "name": name });
        if let Some(node) = node {
            let is_node = json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": [node] });
            spec["nodeAffinity"] =
                json!({ "required": { "nodeSelectorTerms": [{ "matchExpressions": [is_node] }] } });
        }
        let metadata = json!({ "name": format!("{}-{name}", self.name) });
        [json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec }), claim]
    }
}

impl Drop for Space<'_> {
    fn drop(&mut self) {
        let kubectl =
            |words: &[&str]| self.lab.attempt(&[&["kubectl", "-n", &self.name], words].concat(), "");
        if std::thread::panicking() {
            eprintln!("{}", kubectl(&["get", "migrations,pods,pvc", "-o", "wide"]).stdout);
            eprintln!(
                "{}",
                self.lab
                    .attempt(&["kubectl", "-n", "drover-system", "get", "pods,pvc", "-o", "wide"], "")
                    .stdout
            );
        }
        let _ = kubectl(&["delete", "namespace", &self.name, "--wait=false"]);
    }
}
