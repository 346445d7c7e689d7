//! The gauges about standbys.

use std::sync::atomic::AtomicU64;

use drover_model::standby::StandbyPhase;
use drover_model::view::{self, StandbyView};
use drover_model::{Cluster, Timestamp};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Labels;

pub(super) fn register(registry: &mut Registry, cluster: &Cluster) {
    let all = Vec::from_iter(cluster.standbys.all().map(|it| view::standby(cluster, it, Timestamp::now())));
    let mut add = |name, help, value: fn(&StandbyView) -> Option<f64>| {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (standby, value) in all.iter().filter_map(|it| Some((it, value(it)?))) {
            let StandbyView { namespace, name, workload, .. } = standby;
            let labels = vec![
                ("namespace", namespace.clone()),
                ("standby", name.clone()),
                ("workload", workload.to_string()),
            ];
            family.get_or_create(&labels).set(value);
        }
        registry.register(name, help, family);
    };
    add("standby_ready", "1 while a standby has a recent round", |it| {
        Some(u8::from(it.phase == StandbyPhase::Ready).into())
    });
    add("standby_age_seconds", "How old a standby's last round is now", |it| it.age_seconds);
    add("standby_pause_seconds", "How long its last round paused the workload", |it| {
        Some(it.last_round.as_ref()?.paused_seconds.unwrap_or(0.0))
    });
}
