//! `drover serve`

use drover_engine::{Engine, Result};

use super::session::termination;

#[derive(clap::Args)]
#[cfg_attr(
    feature = "panel",
    command(after_help = "Examples:
  drover serve
  drover serve --listen 0.0.0.0:8780 --host drover.example --tls-cert tls.crt --tls-key tls.key")
)]
pub(super) struct Args {
    #[cfg(feature = "panel")]
    #[command(flatten)]
    panel: crate::http::Args,
}

#[cfg(feature = "panel")]
pub(super) async fn run(engine: Engine, args: Args) -> Result<()> {
    // A port that is taken is reported before anything changes in the cluster.
    let panel = args.panel.bind().await?;
    crate::http::serve(engine.clone(), panel, start(&engine).await?).await;
    Ok(())
}

#[cfg(not(feature = "panel"))]
pub async fn run(engine: Engine, _: Args) -> Result<()> {
    start(&engine).await?.await;
    Ok(())
}

/// Starts the engine. The returned future waits for a signal, and then for the engine to stop.
async fn start(engine: &Engine) -> Result<impl Future<Output = ()> + use<>> {
    let termination = termination();
    let running = engine.start().await?;
    Ok(async move {
        termination.await;
        running.stop().await;
    })
}
