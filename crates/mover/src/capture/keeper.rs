//! Puts each piece that a pass has read where it can be delivered from: with the engine, or in the spool.

use std::collections::HashMap;
use std::sync::Mutex;

use super::link::Link;
use super::messages::{PassKind, Piece, PieceId, Report, piece_id};
use super::spool::Spool;
use super::{Form, Settings};
use crate::error::{Context, Result};
use crate::threads::lock;

const BATCH_BYTES: usize = 4 << 20;
const BATCH_PIECES: usize = 1024;
const LEVEL: i32 = 1;

pub struct Keeper<'a> {
    link: &'a Link,
    form: Form,
    pub spool: Spool,
    /// The batches that no thread is filling.
    batches: Mutex<Vec<Batch>>,
    /// The pieces of zeros that have been kept, by length.
    zeros: Mutex<HashMap<usize, PieceId>>,
}

/// Pieces that are offered to the engine together.
#[derive(Default)]
struct Batch {
    pieces: Vec<(PieceId, usize)>,
    bytes: Vec<u8>,
}

impl<'a> Keeper<'a> {
    pub fn new(link: &'a Link, settings: &Settings) -> Self {
        let spool = Spool::new(&settings.spool);
        Self { link, form: settings.form, spool, batches: Mutex::default(), zeros: Mutex::default() }
    }

    /// Returns the piece's id. `before` is that of the piece which it replaces, and which has been kept.
    pub fn keep(&self, bytes: &[u8], before: Option<PieceId>, kind: PassKind) -> Result<PieceId> {
        let id = piece_id(bytes);
        // What a later pass reads may change again, and then need never be stored.
        let is_spooled = || match kind {
            _ if self.form != Form::Pieces => true,
            PassKind::First => false,
            PassKind::CatchUp => self.spool.grant(bytes.len() as u64),
            PassKind::Paused => true,
        };
        match before == Some(id) {
            true => {}
            false if is_spooled() => self.spool.put(id, bytes)?,
            false => self.offer(id, bytes)?,
        }
        Ok(id)
    }

    /// The same for a piece that is all holes.
    pub fn keep_zeros(&self, len: usize, kind: PassKind) -> Result<PieceId> {
        if let Some(id) = lock(&self.zeros).get(&len) {
            return Ok(*id);
        }
        let id = self.keep(&vec![0; len], None, kind)?;
        lock(&self.zeros).insert(len, id);
        Ok(id)
    }

    /// The engine has been offered the piece once `flush` has returned.
    pub fn offer(&self, id: PieceId, bytes: &[u8]) -> Result<()> {
        let mut batch = lock(&self.batches).pop().unwrap_or_default();
        batch.pieces.push((id, bytes.len()));
        batch.bytes.extend_from_slice(bytes);
        if batch.bytes.len() >= BATCH_BYTES || batch.pieces.len() >= BATCH_PIECES {
            self.send(&mut batch)?;
        }
        lock(&self.batches).push(batch);
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        lock(&self.batches).iter_mut().filter(|it| !it.pieces.is_empty()).try_for_each(|it| self.send(it))
    }

    fn send(&self, batch: &mut Batch) -> Result<()> {
        let compressing = || "compress a piece".into();
        let wanted = self.link.offer(batch.pieces.iter().map(|(id, _)| *id).collect())?;
        let mut compressor = zstd::bulk::Compressor::new(LEVEL).doing(compressing)?;
        let (mut rest, mut pieces) = (&batch.bytes[..], Vec::new());
        for ((_, len), is_wanted) in batch.pieces.drain(..).zip(wanted) {
            let bytes = rest.split_off(..len).expect("the batch has each piece's bytes");
            if is_wanted {
                pieces.push(Piece { compressed: compressor.compress(bytes).doing(compressing)? });
            }
        }
        batch.bytes.clear();
        if pieces.is_empty() { Ok(()) } else { self.link.tell(&Report::Pieces(pieces)) }
    }
}
