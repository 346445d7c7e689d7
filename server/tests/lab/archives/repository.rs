//! A named store for one test's namespace, and stock restic pointed at it.

use super::*;

pub const RESTIC: &str = "/var/cache/drover/restic/bin/restic";

pub struct Repository<'a> {
    space: &'a Space<'a>,
    /// The shell's settings for restic.
    settings: String,
}

impl<'a> Repository<'a> {
    pub fn in_folder(space: &'a Space<'a>) -> Self {
        let folder = format!("{}/repositories", space.folder());
        Self::add(
            space,
            &format!("--url file://{folder}"),
            &format!("RESTIC_REPOSITORY={folder}/{}", space.name),
        )
    }

    /// `values` are the Secret's, and the bucket is `backups`.
    pub fn in_bucket(space: &'a Space<'a>, values: &Value) -> Self {
        let (name, value) = (&space.name, |key| text(&values[key]));
        let metadata = serde_json::json!({ "namespace": "drover-system", "name": name });
        space.lab.attempt(&["kubectl", "create", "namespace", "drover-system"], "");
        space.lab.apply(&serde_json::json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values }));
        std::fs::write(
            format!("{}/ca.crt", space.folder()),
            value("AWS_CA_BUNDLE").trim_start_matches('\u{feff}'),
        )
        .unwrap();
        let settings = format!(
            "RESTIC_REPOSITORY=s3:{}/backups/lab/{name} RESTIC_CACERT=ca.crt AWS_ACCESS_KEY_ID={} AWS_SECRET_ACCESS_KEY={} AWS_DEFAULT_REGION={} NO_PROXY=127.0.0.1",
            value("AWS_ENDPOINT_URL"),
            value("AWS_ACCESS_KEY_ID"),
            value("AWS_SECRET_ACCESS_KEY"),
            value("AWS_REGION")
        );
        Self::add(space, &format!("--url s3://backups/lab --secret {name}"), &settings)
    }

    fn add(space: &'a Space<'a>, place: &str, settings: &str) -> Self {
        let (name, folder) = (&space.name, space.folder());
        std::fs::write(format!("{folder}/password"), "\u{feff}a stäple and a horse\r\n").unwrap();
        let added = drover(&format!(
            "stores add {name} {place} --password-file {folder}/password --namespaces {name}"
        ));
        assert!(added.stderr.contains("Keep the password outside"), "{added:#?}");
        Self {
            space,
            settings: format!(
                "export {settings} RESTIC_PASSWORD_FILE=password; restic() {{ {RESTIC} --no-cache \"$@\"; }}"
            ),
        }
    }

    pub fn flag(&self) -> String {
        format!("--store {}", self.space.name)
    }

    /// Runs a script that has `restic`, in the test's folder.
    pub fn shell(&self, script: &str) -> Outcome {
        in_folder(self.space, &format!("{}; {script}", self.settings))
    }

    /// Returns its receipt.
    #[track_caller]
    pub fn take(&self, arguments: &str) -> Value {
        let mut archive =
            self.space.drover(&format!("archive create {arguments} {} --wait -o json", self.flag())).json();
        archive["status"]["archive"]["receipt"].take()
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let said = self.shell("restic check --read-data --retry-lock 1m").ok();
        assert!(said.contains("no errors were found"), "{said}");
    }

    /// A small archive goes there and back, and is deleted, under stock restic's eyes.
    #[track_caller]
    pub fn assert_works(&self) {
        let space = self.space;
        space.apply(&[&Space::claim("data", SOURCE)]);
        let in_volume = |script: &str| space.lab.in_volume(&space.volume_of("data"), script);
        let sum = in_volume("head -c 40M /dev/urandom >noise; cksum <noise");
        let id = text(&self.take("pvc/data")["id"]);
        self.assert_sound();
        assert_eq!(self.shell("restic dump latest /data/noise | cksum").ok(), sum);
        in_volume("echo later >noise");
        self.take("pvc/data");
        space.drover(&format!("archive restore pvc/data --archive {id} --to worker-2 --wait")).ok();
        assert_eq!(in_volume("cksum <noise"), sum);
        space.drover(&format!("archive delete {id} --last-copy")).ok();
        self.assert_sound();
    }
}

impl Drop for Repository<'_> {
    fn drop(&mut self) {
        self.space.lab.attempt(&["kubectl", "delete", "stores.drover.internal", &self.space.name], "");
    }
}
