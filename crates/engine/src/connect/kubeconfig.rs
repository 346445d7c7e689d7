//! Which kubeconfig to use when none is named.

use std::{
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use drover_model::{Problem, Reason};
use kube::config::{Cluster, Kubeconfig};

use crate::Result;

/// The kubeconfig paths in the order that k3s's kubectl tries them: the server's, a rootless server's, and
/// then `~/.kube/config`.
pub(super) fn usual_places() -> Vec<PathBuf> {
    let home = std::env::home_dir();
    let in_home = home.iter().flat_map(|home| [".kube/k3s.yaml", ".kube/config"].map(|name| home.join(name)));
    ["/etc/rancher/k3s/k3s.yaml".into()].into_iter().chain(in_home).collect()
}

/// Chooses the first file that this user may read and that has `context`. Returns `None` if none of them
/// exists.
pub(super) fn choose<'a>(places: &'a [PathBuf], context: Option<&str>) -> Result<Option<&'a PathBuf>> {
    let is_barred =
        |path: &&PathBuf| File::open(path).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied);
    let (barred, readable): (Vec<_>, Vec<_>) =
        places.iter().filter(|path| path.exists()).partition(is_barred);
    let server = |path: &Path| {
        let mut config = Kubeconfig::read_from(path).ok()?;
        cluster_of(&mut config, context)?.server.clone()
    };
    let with_context = readable.iter().find(|path| context.is_none() || server(path).is_some());
    let Some(chosen) = with_context.or(readable.first()).copied() else {
        return barred.first().map_or(Ok(None), |path| {
            let remedy =
                "Use sudo, set KUBECONFIG to a copy of it, or start k3s with --write-kubeconfig-group.";
            Err(Problem::new(Reason::Invalid, format!("You may not read {}.", path.display()), remedy))
        });
    };
    // A standard kubectl would use the last file, so warn if that names another server.
    if let Some(last) =
        readable.last().filter(|last| server(last).is_some_and(|it| Some(it) != server(chosen)))
    {
        let (chosen, last) = (chosen.display(), last.display());
        tracing::warn!(
            "Using {chosen}, as k3s's kubectl does. {last} names another server: set KUBECONFIG to choose."
        );
    }
    Ok(Some(chosen))
}

/// Returns the cluster of `context`, or else that of the current context.
pub(super) fn cluster_of<'a>(config: &'a mut Kubeconfig, context: Option<&str>) -> Option<&'a mut Cluster> {
    let name = context.or(config.current_context.as_deref())?;
    let context = config.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
    config.clusters.iter_mut().find(|it| it.name == context.cluster)?.cluster.as_mut()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn k3ss_own_files_come_first_unless_another_has_the_context() {
        let names = Vec::from_iter(usual_places().iter().map(|path| path.display().to_string()));
        assert!(
            names[0] == "/etc/rancher/k3s/k3s.yaml" && names[1].ends_with("/.kube/k3s.yaml"),
            "{names:?}"
        );

        let folder = tempfile::tempdir().unwrap();
        let places = ["absent", "rootless", "kubectl"].map(|name| folder.path().join(name));
        assert_eq!(choose(&places, None), Ok(None));
        for (path, name) in places[1..].iter().zip(["default", "work"]) {
            let clusters = format!("clusters: [{{ name: c, cluster: {{ server: 'https://{name}' }} }}]");
            let contexts = format!("contexts: [{{ name: {name}, context: {{ cluster: c }} }}]");
            std::fs::write(path, format!("{clusters}\n{contexts}\ncurrent-context: {name}")).unwrap();
        }
        for (context, index) in [(None, 1), (Some("default"), 1), (Some("work"), 2), (Some("typo"), 1)] {
            assert_eq!(choose(&places, context), Ok(Some(&places[index])), "{context:?}");
        }
    }
}
