//! `drover serve`

use drover_engine::{Engine, Result};

use super::session::termination;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(engine: Engine, _: Args) -> Result<()> {
    let termination = termination();
    let running = engine.start().await?;
    termination.await;
    running.stop().await;
    Ok(())
}
