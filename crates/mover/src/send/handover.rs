//! Passes the model from one sender to the next, by way of the receiver.
//!
//! The receiver drops it at the first change to the target, so its digests are true whenever it is there.
//! Its proofs rest on a clock, so they hold only on the same machine, and until that restarts.

use serde::{Deserialize, Serialize};

use super::model::Model;
use super::peer::{Peer, unexpected};
use crate::digest::SEGMENT;
use crate::disk::machine_id;
use crate::error::{Error, Result};
use crate::proof::Prover;
use crate::wire::{MAX_DEPOSIT, Op, Reply};

#[derive(Serialize, Deserialize)]
struct Handover<M> {
    machine: Option<String>,
    clock_lead: Option<i64>,
    model: M,
}

/// Must follow a commit. Returns the bytes that the receiver keeps, which are none if there would be too many.
pub fn deposit(peer: &Peer, model: &Model, prover: &Prover) -> Result<u64> {
    let handover = Handover { machine: machine_id(), clock_lead: prover.clock_lead, model };
    let bytes = postcard::to_stdvec(&handover).expect("plain data can be encoded");
    if bytes.len() > MAX_DEPOSIT {
        return Ok(0);
    }
    for part in bytes.chunks(SEGMENT).chain([&[][..]]) {
        peer.tell(&Op::Deposit { part })?;
    }
    let Reply::Deposited = peer.reply()? else { return Err(unexpected()) };
    Ok(bytes.len() as u64)
}

/// The prover takes on the earlier sender's reading of the clock, and so notices a step back since then.
pub fn recall(peer: &Peer, prover: &mut Prover) -> Result<Option<Model>> {
    peer.tell(&Op::Recall)?;
    let mut bytes = Vec::new();
    loop {
        let Reply::Recalled(part) = peer.reply()? else { return Err(unexpected()) };
        if part.is_empty() {
            break;
        }
        bytes.extend(part);
    }
    if bytes.is_empty() {
        return Ok(None);
    }
    let Handover::<Model> { machine, clock_lead, mut model } =
        postcard::from_bytes(&bytes).map_err(Error::protocol)?;
    if machine.is_some() && machine == machine_id() {
        prover.clock_lead = prover.clock_lead.max(clock_lead);
    } else {
        model.forget_proofs();
    }
    Ok(Some(model))
}
