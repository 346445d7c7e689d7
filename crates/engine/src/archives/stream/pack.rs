//! From the movers to the store, and the read-back from there.

use drover_model::{
    Problem, Reason, Timestamp,
    archive::{
        ArchivedVolume, Receipt,
        moment::{self, Aim},
    },
    effects::Packing,
    migration::Progress,
};
use drover_mover::events::Packed;

use super::{Run, Sum, moment::Moment};
use crate::{
    Result,
    access::lock,
    archives::{outage::ride_out, requests, store_client::StoreClient},
};

/// What has been put in the store.
pub(super) struct Written {
    pub store_id: String,
    pub moment: Option<Moment>,
    /// For each volume, its name in the store and what it holds.
    pub volumes: Vec<(String, Packed)>,
}

impl Run {
    pub(super) async fn pack(&self, client: &StoreClient, receipt: &Receipt) -> Result<Sum> {
        let (record, spec) = (&self.record, &self.record.spec);
        requests::check_options(&spec.archive, spec.stop)?;
        let aim = self.engine.read(|cluster| {
            moment::aim(cluster, spec, cluster.pods_of(record).any(|pod| moment::may_write(record, pod)))
        });
        match &aim {
            Aim::Refused(problem) => return Err(problem.clone()),
            Aim::ReadOnce(Some(why_live)) => self.warn(why_live.clone()),
            Aim::ReadOnce(None) | Aim::OneMoment { .. } => {}
        }
        ride_out(|| client.try_writing()).await?;
        client
            .unnamed_repository()
            .await
            .into_iter()
            .chain(self.doubtful_exclude())
            .for_each(|it| self.warn(it));
        let began_at = Timestamp::now();
        let written = match client.is_restic() {
            true => self.write_snapshot(client, receipt, &aim).await,
            false => self.write_tars(client, receipt, &aim).await,
        };
        let Written { store_id, moment, volumes } = written.map_err(|problem| match problem.reason {
            Reason::NoMoment => moment::refused(&problem),
            _ => problem,
        })?;
        let changed = volumes.iter().any(|(_, packed)| packed.changed);
        let volumes = Vec::from_iter(volumes.into_iter().map(
            |(file, Packed { bytes, sha256, data_bytes, files, .. })| ArchivedVolume {
                file,
                bytes,
                sha256,
                data_bytes,
                files,
                ..ArchivedVolume::default()
            },
        ));
        let sum = Sum::of(&volumes);
        let packing = Packing {
            began_at: moment.as_ref().map_or(began_at, |it| it.at),
            cluster: self.engine.cluster_name().into(),
            store_id,
            volumes,
            changed,
            paused_seconds: moment.map(|it| it.paused_seconds),
            excluded: spec.archive.exclude.clone(),
            warnings: lock(&self.warnings).clone(),
        };
        self.report.send_modify(|(_, report)| *report = Some(packing));
        Ok(sum)
    }

    /// A path that is browsed begins with its claim, and a pattern does not.
    fn doubtful_exclude(&self) -> Option<Problem> {
        let is_claim = |name: &str| self.record.status.volumes.iter().any(|volume| volume.claim == name);
        let mut patterns = self.record.spec.archive.exclude.iter();
        let pattern = patterns.find(|it| {
            it.trim_start_matches('/').split_once('/').is_some_and(|(first, _)| is_claim(first))
        })?;
        let message = format!(
            "The pattern {pattern:?} begins with a claim's name, and so matches only in a folder of that name."
        );
        Some(Problem::new(Reason::Invalid, message, "Patterns begin at the top of each claim."))
    }

    pub(super) fn exclude_flags(&self) -> Vec<String> {
        self.record.spec.archive.exclude.iter().map(|pattern| format!("--exclude={pattern}")).collect()
    }

    pub(super) async fn check_archive(&self, client: &StoreClient, receipt: &Receipt) -> Result<Sum> {
        let whole = Sum::of(&receipt.volumes);
        let show = |piece| {
            let read = self.report.borrow().0.bytes_sent + piece;
            // Progress is counted in uncompressed bytes, as it was in the pass before.
            let share = |total: u64| {
                (total as f64 * (read as f64 / whole.stored_bytes.max(1) as f64).min(1.0)) as u64
            };
            let (bytes_total, files_total) = (whole.data_bytes, whole.files.max(1));
            let (bytes_done, files_done) = (share(bytes_total), share(files_total));
            self.show(
                read,
                Progress { bytes_done, bytes_total, files_done, files_total, ..Progress::default() },
            );
        };
        client.read_back(receipt, show).await.map_err(|mut problem| {
            if problem.reason == Reason::DamagedArchive {
                let check = if client.is_restic() {
                    problem.remedy.as_str()
                } else {
                    "Check the store's disk, then retry."
                };
                problem.remedy = format!("It got no receipt. {check}");
            }
            problem
        })?;
        Ok(whole)
    }
}
