//! What a node has at the host paths that a workload mounts.

use std::{collections::BTreeMap, time::Duration};

use drover_model::cluster::{Content, Pod};

use super::{Folder, HelperPod, exec, not_started, probe};
use crate::{Engine, Result};

const LIMIT: Duration = Duration::from_secs(20);

/// Prints a word for each path, and reads no file. It follows links as the node would, from its root at `$root`.
const INSPECT: &str = r#"root=$1; shift
for rest; do
  at= hops=0
  while [ -n "$rest" ]; do
    part=${rest%%/*}
    case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
    case $part in
      '' | .) ;;
      ..) at=${at%/*} ;;
      *) if [ -L "$root$at/$part" ] && [ $hops -lt 40 ]; then
           link=$(readlink "$root$at/$part"); rest=$link/$rest; hops=$((hops + 1))
           case $link in /*) at= ;; esac
         else at=$at/$part; fi ;;
    esac
  done
  at=$root$at
  if [ -L "$at" ] || [ ! -e "$at" ]; then echo absent
  elif [ -d "$at" ]; then
    if [ -n "$(find "$at" -mindepth 1 -maxdepth 1 ! -name lost+found | head -n 1)" ]; then echo data; else echo empty; fi
  elif [ ! -f "$at" ]; then echo special
  elif [ -s "$at" ]; then echo data
  else echo empty; fi
done"#;

/// Mounting each path would make or wait for those that are absent, so the pod has the node's root, read-only.
pub(crate) async fn probe_host(
    engine: &Engine,
    node: &str,
    paths: &[String],
) -> Result<BTreeMap<String, Content>> {
    let pod = HelperPod::new(engine, "probe", node).mounting(Folder::ReadOnly("/"));
    let arguments = Vec::from_iter([super::DATA].into_iter().chain(paths.iter().map(String::as_str)));
    let inspect =
        |pod: Pod| async move { exec::exec(engine, &pod.meta.name, INSPECT, &arguments, &[], LIMIT).await };
    let printed = probe::with_pod(engine, pod, inspect).await?;
    let contents = contents(&printed).filter(|found| found.len() == paths.len());
    let contents = contents
        .ok_or_else(|| not_started(node, &format!("the look at its host paths printed {printed:?}")))?;
    Ok(paths.iter().cloned().zip(contents).collect())
}

fn contents(printed: &str) -> Option<Vec<Content>> {
    let content = |word| match word {
        "absent" => Some(Content::Absent),
        "empty" => Some(Content::Empty),
        "data" => Some(Content::Data),
        "special" => Some(Content::Special),
        _ => None,
    };
    printed.lines().map(content).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn links_are_followed_within_the_nodes_root() {
        let root = tempfile::tempdir().unwrap();
        let make = "mkdir -p 'srv/my photos' mnt/lost+found; echo x > 'srv/my photos/.a'; touch srv/blank; mkfifo pipe
            ln -s '/srv/my photos' absolute; ln -s ../absolute srv/relative; ln -s /etc outside; ln -s loop loop";
        assert!(Command::new("sh").args(["-ec", make]).current_dir(&root).status().unwrap().success());
        let (paths, wanted): (Vec<_>, Vec<_>) = [
            ("/srv/my photos/", Content::Data),
            ("/srv/relative/.a", Content::Data),
            ("/mnt", Content::Empty),
            ("/srv/blank", Content::Empty),
            ("/pipe", Content::Special),
            ("/outside", Content::Absent),
            ("/loop", Content::Absent),
            ("/$(echo srv)", Content::Absent),
        ]
        .into_iter()
        .unzip();
        let output =
            Command::new("sh").args(["-ec", INSPECT, "sh"]).arg(root.path()).args(paths).output().unwrap();
        assert_eq!(contents(&String::from_utf8_lossy(&output.stdout)), Some(wanted));
    }
}
