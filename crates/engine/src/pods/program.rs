//! Getting `drover-mover` into a stock image, and starting it.

use std::time::Duration;

use drover_model::{Problem, Reason, cluster::Pod};
use drover_mover::events::{Event, Measured};

use super::exec;
use crate::{Engine, Result};

pub(super) const HOME: &str = "/drover";
pub(crate) const MOVER: &str = "/drover/drover-mover";

/// Shell for the mover's flag that names the pod's data.
pub(crate) const PLACE: &str = "$([ -b /data ] && echo --device || echo --dir) /data";

/// A helper pod's own process. The mover takes its place, so the pod ends when the mover does.
pub(super) const AWAIT_LAUNCH: &str = "trap 'exit 143' TERM
until [ -e /drover/arguments ]; do sleep 0.1; done
set -f; exec /drover/drover-mover $(cat /drover/arguments)";

/// Lets a lasting pod start. The program must outlast a power cut.
pub(crate) const LAUNCH_FOR_GOOD: &str = "cd /drover; sync drover-mover .; : >launched; sync launched .";

/// The process of a lasting pod's container. No argument may have a space.
pub(super) fn lasting_command(arguments: &str) -> serde_json::Value {
    let script = format!(
        "trap 'exit 143' TERM\nuntil [ -e /drover/launched ]; do sleep 0.2; done\nset -f; exec {MOVER} {arguments}"
    );
    serde_json::json!(["sh", "-c", script])
}

/// Arguments: the pod's UID, and the program's length, which is 0 if the image has its own. A borrowed mount whose
/// root is the kubelet's own folder came too late, and has only the empty folder under the volume.
const INSTALL: &str = r#"[ "$POD_UID" = "$1" ] || { echo "the pod was replaced"; exit 1; }
if grep -q 'kubernetes.io~csi/[^ /]*/mount /data ' /proc/self/mountinfo; then echo "its volume is not mounted"; exit 1; fi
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

/// Copies the mover into the pod. It checks the pod's UID, and changes nothing if the mover is already
/// there.
pub(crate) async fn install_mover(engine: &Engine, pod: &Pod) -> Result<()> {
    let node = pod.node.as_deref().unwrap_or_default();
    let architecture = engine.read(|cluster| cluster.node(node).map(|node| node.architecture.clone()))?;
    let program = engine.0.settings.movers.get(&*architecture).copied().unwrap_or_default();
    let arguments = [pod.meta.uid.as_str(), &program.len().to_string()];
    exec::exec(engine, &pod.meta.name, INSTALL, &arguments, program, INSTALL_LIMIT).await.map(drop)
}

/// Measures the data of a pod that has the mover. Returns `None` if that takes longer than `limit`.
pub(crate) async fn measure(engine: &Engine, pod: &str, limit: Duration) -> Result<Option<Measured>> {
    Ok(match ask(engine, pod, "measure --size-only", limit).await? {
        // A new file system has a `lost+found`.
        Some(Event::Measured(found)) => {
            Some(Measured { files: if found.empty { 0 } else { found.files }, ..found })
        }
        _ => None,
    })
}

/// Runs a command of the mover's on the pod's data, and returns its last event, or `None` if it takes longer than `limit`.
pub(super) async fn ask(engine: &Engine, pod: &str, command: &str, limit: Duration) -> Result<Option<Event>> {
    let script = format!("exec {MOVER} {command} {PLACE}");
    let Ok(printed) =
        tokio::time::timeout(limit, exec::exec(engine, pod, &script, &[], &[], limit * 2)).await
    else {
        return Ok(None);
    };
    let event = printed?.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    let message = format!("The mover in the pod {pod} reported nothing.");
    event.map(Some).ok_or_else(|| {
        Problem::new(Reason::MoverFailed, message, "Check that --mover-image has this version.")
    })
}
