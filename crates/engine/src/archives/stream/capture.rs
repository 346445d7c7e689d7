//! The engine's end of a mover that captures one volume.

use std::sync::Arc;

use drover_model::migration::Task;
use drover_mover::{
    capture::messages::{self, Order, PassKind, Passed, Report},
    events::Packed,
};
use futures::{
    StreamExt,
    future::{BoxFuture, try_join_all},
    stream::FuturesUnordered,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::{Run, SILENCE, broke_off, explain, lost};
use crate::{
    Result,
    archives::{
        blocking::{blocking, interrupted},
        restic::{Packer, StoredNode, TreeBuilder},
        transfer::Upload,
    },
    pods::{SPOOL, Session},
};

/// So many batches of pieces may be on their way into the store while the next is read.
const BATCHES_AT_ONCE: usize = 3;

pub(super) struct Capture<'a> {
    run: &'a Run,
    volume: usize,
    session: Session,
    /// It is absent if the volume is delivered as a tar.
    packer: Option<Arc<Packer>>,
    packing: FuturesUnordered<BoxFuture<'static, Result<u64>>>,
    /// What its pieces take in the store.
    pub stored_bytes: u64,
    shows_progress: bool,
}

impl Run {
    /// Starts a capture of each volume. `form` is the mover's word for how it delivers.
    pub(super) async fn captures(
        &self,
        form: &str,
        packer: Option<&Arc<Packer>>,
        is_tracked: bool,
    ) -> Result<Vec<Capture<'_>>> {
        let command = format!(
            "capture --spool {SPOOL} --form {form}{}",
            if is_tracked { " --track-writes" } else { "" }
        );
        let start = async |volume| {
            let session = self.mover(Task::Send, volume, &command, &self.exclude_flags()).await?;
            let (packer, packing) = (packer.cloned(), FuturesUnordered::new());
            Ok(Capture { run: self, volume, session, packer, packing, stored_bytes: 0, shows_progress: true })
        };
        try_join_all((0..self.record.status.volumes.len()).map(start)).await
    }
}

/// Makes a pass over all volumes at once, and sums up what it found.
pub(super) async fn pass_all(captures: &mut [Capture<'_>], kind: PassKind) -> Result<Passed> {
    let each = try_join_all(captures.iter_mut().map(|capture| capture.pass(kind))).await?;
    Ok(Passed {
        is_unchanged: each.iter().all(|it| it.is_unchanged),
        was_written: each.iter().any(|it| it.was_written),
        bytes_read: each.iter().map(|it| it.bytes_read).sum(),
        untracked: each.into_iter().find_map(|it| it.untracked),
    })
}

impl Capture<'_> {
    pub(super) fn claim(&self) -> &str {
        &self.run.record.status.volumes[self.volume].claim
    }

    async fn pass(&mut self, kind: PassKind) -> Result<Passed> {
        self.shows_progress = kind == PassKind::First;
        self.order(&Order::Pass(kind)).await?;
        match self.next().await? {
            Report::Passed(passed) => Ok(passed),
            _ => Err(lost("spoke out of turn")),
        }
    }

    pub(super) async fn deliver_tar(mut self, mut upload: Upload<'_>) -> Result<Packed> {
        self.shows_progress = true;
        self.order(&Order::Deliver).await?;
        loop {
            match self.next().await? {
                Report::Tar(bytes) => upload.write(&bytes).await?,
                Report::Delivered(packed) => return upload.finish().await.map(|()| packed),
                _ => return Err(lost("spoke out of turn")),
            }
        }
    }

    /// Returns the volume's top folder, whose trees and pieces have all been given to the packer.
    pub(super) async fn deliver_tree(&mut self, packer: &Arc<Packer>) -> Result<(StoredNode, Packed)> {
        let mut builder = TreeBuilder::new(packer.clone(), self.claim());
        self.shows_progress = false;
        self.order(&Order::Deliver).await?;
        loop {
            match self.next().await? {
                Report::Listed(listed) => {
                    let add =
                        move || listed.into_iter().try_for_each(|entry| builder.add(entry)).map(|()| builder);
                    builder = blocking(add).await?;
                }
                Report::Delivered(packed) => return Ok((blocking(|| builder.finish()).await?, packed)),
                _ => return Err(lost("spoke out of turn")),
            }
        }
    }

    async fn order(&mut self, order: &Order) -> Result<()> {
        self.session.input.write_all(&messages::encode(order)).await.map_err(|_| lost("broke off"))
    }

    /// Serves the mover's offers and pieces, and returns its next other report once all of those are with the packer.
    async fn next(&mut self) -> Result<Report> {
        loop {
            let report = timeout(SILENCE, self.read()).await.map_err(|_| lost("fell silent"))??;
            match (report, self.packer.clone()) {
                (Report::Progress(progress), _) if self.shows_progress => {
                    self.run.tell(self.volume, progress)
                }
                (Report::Progress(_), _) => {}
                (Report::Failed(failure), _) => return Err(explain(&failure)),
                (Report::Offer(pieces), Some(packer)) => {
                    self.order(&Order::Wanted(packer.wanted(&pieces))).await?
                }
                (Report::Pieces(pieces), Some(packer)) => {
                    self.await_packing(BATCHES_AT_ONCE - 1).await?;
                    let added = tokio::task::spawn_blocking(move || packer.add_pieces(&pieces));
                    self.packing.push(Box::pin(async { added.await.map_err(|cause| interrupted(&cause))? }));
                }
                (report, _) => return self.await_packing(0).await.map(|()| report),
            }
        }
    }

    async fn await_packing(&mut self, left: usize) -> Result<()> {
        while self.packing.len() > left {
            self.stored_bytes += self.packing.next().await.transpose()?.unwrap_or(0);
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<Report> {
        let (output, mut header) = (&mut self.session.output, [0; 4]);
        output.read_exact(&mut header).await.map_err(|_| lost("broke off"))?;
        let Some(len) = messages::length(header) else { return Err(broke_off(header, output).await) };
        let mut bytes = vec![0; len];
        output.read_exact(&mut bytes).await.map_err(|_| lost("broke off"))?;
        messages::decode(&bytes).ok_or_else(|| lost("is of another version"))
    }
}
