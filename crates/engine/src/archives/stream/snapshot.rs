//! Writes an archive into a restic repository. Only the pieces that it lacks leave the node.

use std::sync::Arc;

use drover_model::archive::{Receipt, moment::Aim};
use drover_mover::{capture::messages::PassKind, events::Packed};
use futures::future::try_join_all;

use super::{Run, capture::pass_all, pack::Written};
use crate::{
    Result,
    archives::{
        blocking::blocking,
        outage::{PATIENCE, ride_out},
        restic::{Access, Packer, Repository, join_volumes},
        store_client::StoreClient,
    },
};

impl Run {
    pub(super) async fn write_snapshot(
        &self,
        client: &StoreClient,
        receipt: &Receipt,
        aim: &Aim,
    ) -> Result<Written> {
        let locked = ride_out(|| async {
            Repository::open_or_make(client).await?.lock(Access::Write, PATIENCE).await
        })
        .await?;
        let written = self.write_under_lock(&locked.repository, receipt, aim).await;
        locked.release().await;
        written
    }

    async fn write_under_lock(
        &self,
        repository: &Arc<Repository>,
        receipt: &Receipt,
        aim: &Aim,
    ) -> Result<Written> {
        let own = repository.clone();
        let packer = Arc::new(blocking(|| Packer::new(own)).await?);
        let pauses = matches!(aim, Aim::OneMoment { .. });
        let mut captures =
            self.captures("pieces", Some(&packer), pauses && self.record.status.tracking.is_some()).await?;
        let read = match pauses {
            true => self.reach_moment(&mut captures).await.map(|moment| (Some(moment), false)),
            false => self
                .with_hooks(pass_all(&mut captures, PassKind::First))
                .await
                .map(|it| (None, it.was_written)),
        };
        let (moment, changed) = match read {
            Ok(read) => read,
            Err(problem) => {
                // What has been sent need not be sent again by a retry.
                let _ = blocking(move || packer.flush()).await;
                return Err(problem);
            }
        };
        let delivered =
            try_join_all(captures.iter_mut().map(|capture| capture.deliver_tree(&packer))).await?;
        let (tops, counts): (Vec<_>, Vec<_>) = delivered.into_iter().unzip();
        let (own, receipt, claims) = (repository.clone(), receipt.clone(), self.record.status.claims());
        let (tree, mut unassigned) = blocking(move || {
            let (tree, bytes) = (join_volumes(&packer, tops)?, packer.flush()?);
            own.save_unfinished(&receipt, &claims, tree).map(|()| (tree, bytes))
        })
        .await?;
        unassigned -= captures.iter().map(|capture| capture.stored_bytes).sum::<u64>();
        let volumes = captures.iter().zip(counts).map(|(capture, packed)| {
            // The trees and the index count for the first volume.
            let bytes = capture.stored_bytes + std::mem::take(&mut unassigned);
            (
                capture.claim().to_owned(),
                Packed { bytes, sha256: tree.to_hex().as_str().into(), changed, ..packed },
            )
        });
        Ok(Written { store_id: repository.id(), moment, volumes: volumes.collect() })
    }
}
