//! `drover serve`

use std::time::Duration;

use drover_engine::{Engine, Result, usage};
use drover_model::{Problem, Reason, units};
use drover_service::{Caller, stores};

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
    /// How often to measure each node's disk and volumes, or off
    #[arg(long, value_name = "DURATION", env = "DROVER_MEASURE_EVERY", default_value = "15m", value_parser = parse_pace)]
    measure_every: Pace,
    /// Set this as `drover archive pausing` does, at each start [default: leave it as it is]
    #[arg(long, value_name = "on|off", env = "DROVER_PAUSING", hide_possible_values = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pausing: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pace {
    Every(Duration),
    Off,
}

#[cfg(feature = "panel")]
pub(super) async fn run(engine: Engine, args: Args) -> Result<()> {
    // A port that is taken is reported before anything changes in the cluster.
    let panel = args.panel.bind().await?;
    crate::http::serve(engine.clone(), panel, start(&engine, args.measure_every, args.pausing).await?).await;
    Ok(())
}

#[cfg(not(feature = "panel"))]
pub async fn run(engine: Engine, args: Args) -> Result<()> {
    start(&engine, args.measure_every, args.pausing).await?.await;
    Ok(())
}

/// Starts the engine. The returned future waits for a signal, and then for the engine to stop.
async fn start(
    engine: &Engine,
    pace: Pace,
    pausing: Option<bool>,
) -> Result<impl Future<Output = ()> + use<>> {
    if let Some(is_on) = pausing {
        stores::set_pausing(&Caller::kubeconfig_recorded_as(engine.clone(), "Drover's settings"), is_on)
            .await?;
    }
    if let Pace::Every(every) = pace {
        usage::measure_in_background(engine, every);
    }
    let termination = termination();
    let running = engine.start().await?;
    Ok(async move {
        termination.await;
        running.stop().await;
    })
}

/// YAML reads a bare `off` as `false`, which is what a chart then passes on.
fn parse_pace(text: &str) -> Result<Pace> {
    if ["off", "false", "never", "0"].contains(&text.trim().to_lowercase().as_str()) {
        return Ok(Pace::Off);
    }
    match units::parse_seconds(text)? {
        seconds @ 30.0.. => Ok(Pace::Every(Duration::from_secs_f64(seconds))),
        _ => Err(Problem::new(
            Reason::Invalid,
            format!("{text:?} is too often."),
            "Give at least 30s, or off.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pace_is_a_duration_or_off() {
        assert_eq!(parse_pace("1 hour"), Ok(Pace::Every(Duration::from_secs(3600))));
        assert_eq!(["OFF", "false"].map(parse_pace), [Ok(Pace::Off), Ok(Pace::Off)]);
        assert!(["5s", "15", "soon"].into_iter().all(|text| parse_pace(text).is_err()));
    }
}
