//! Getting `drover-mover` into a stock image, and starting it.

use std::time::Duration;

use drover_model::{Problem, Reason, cluster::Pod};
use drover_mover::events::{Event, Measured};

use super::{DATA, exec};
use crate::{Engine, Result};

pub(super) const HOME: &str = "/drover";
pub(crate) const MOVER: &str = "/drover/drover-mover";

/// A helper pod's own process. The mover takes its place, so the pod ends when the mover does.
pub(super) const AWAIT_LAUNCH: &str = "trap 'exit 143' TERM
until [ -e /drover/arguments ]; do sleep 0.1; done
set -f; exec /drover/drover-mover $(cat /drover/arguments)";

/// Arguments: the pod's UID, and the program's length, which is 0 if the image has its own.
const INSTALL: &str = r#"[ "$POD_UID" = "$1" ] || { echo "the pod was replaced"; exit 1; }
cd /drover
if [ "$2" = 0 ]; then
  own=$(command -v drover-mover) || { echo "its image has no drover-mover"; exit 1; }
  ln -sf "$own" drover-mover
else
  head -c "$2" > new.$$
  [ $(wc -c < new.$$) = "$2" ] || { rm new.$$; echo "the program arrived incomplete"; exit 1; }
  chmod 700 new.$$
  if [ -e drover-mover ]; then rm new.$$; else mv new.$$ drover-mover; fi
fi"#;

const INSTALL_LIMIT: Duration = Duration::from_secs(120);

/// Kubernetes's name for the architecture that the embedded mover runs on.
pub(crate) fn own_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Copies the mover into the pod. It checks the pod's UID, and changes nothing if the mover is already
/// there.
pub(crate) async fn install_mover(engine: &Engine, pod: &Pod) -> Result<()> {
    let node = pod.node.as_deref().unwrap_or_default();
    let fits =
        engine.read(|cluster| cluster.nodes.named(node).is_none_or(|n| n.architecture == own_architecture()));
    let program = if fits { engine.0.settings.mover_binary } else { &[] };
    let arguments = [pod.meta.uid.as_str(), &program.len().to_string()];
    exec::exec(engine, &pod.meta.name, INSTALL, &arguments, program, INSTALL_LIMIT).await.map(drop)
}

/// Measures the folder of a pod that has the mover. Returns `None` if that takes longer than `limit`.
pub(crate) async fn measure(engine: &Engine, pod: &str, limit: Duration) -> Result<Option<Measured>> {
    let script = format!("exec {MOVER} measure --dir {DATA}");
    let Ok(printed) =
        tokio::time::timeout(limit, exec::exec(engine, pod, &script, &[], &[], limit * 2)).await
    else {
        return Ok(None);
    };
    let measured = printed?.lines().find_map(|line| match serde_json::from_str(line) {
        Ok(Event::Measured(measured)) => Some(measured),
        _ => None,
    });
    let message = format!("The mover in the pod {pod} reported no size.");
    measured.map(Some).ok_or_else(|| {
        Problem::new(Reason::MoverFailed, message, "Check that --mover-image has this version.")
    })
}
