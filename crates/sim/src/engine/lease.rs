//! The Lease, under which one engine acts. Safety must not rest on it, so faults get round it.

use super::Engine;
use crate::{
    clock::{NEVER, SECOND, Time},
    trace::note,
    world::World,
};

const DURATION: Time = 15 * SECOND;
/// The holder stops acting well before another may start.
const TRUSTED_FOR: Time = 11 * SECOND;

#[derive(Default)]
pub struct Lease {
    pub holder: Option<usize>,
    /// When another engine may take it.
    free_at: Time,
    /// When the holder stops believing that it has it.
    term_ends_at: Time,
    /// An engine that acts as if it held the Lease, and until when.
    pub usurper: Option<(usize, Time)>,
}

impl Lease {
    /// The holder cannot renew it between now and `until`. Returns whether it is lost by that.
    pub fn lapse(&mut self, now: Time, until: Time) -> bool {
        let is_lost = until > now + TRUSTED_FOR;
        if is_lost {
            self.term_ends_at = self.term_ends_at.min(now + TRUSTED_FOR);
            self.free_at = self.free_at.min(now + DURATION);
        }
        is_lost
    }

    /// An engine on the holder's own machine sees at once that it has died.
    pub fn release(&mut self, now: Time) {
        (self.term_ends_at, self.free_at) = (now, now);
    }

    pub fn may_act(&self, engine: usize, now: Time) -> bool {
        self.holder == Some(engine) && now < self.term_ends_at
            || self.usurper.is_some_and(|(id, until)| id == engine && now < until)
    }

    pub fn next_wake(&self, engines: &[Engine]) -> Time {
        if self.free_at == NEVER {
            return NEVER;
        }
        engines.iter().map(available_at).min().unwrap_or(NEVER).max(self.free_at)
    }

    pub fn hand_over(&mut self, engines: &mut [Engine], world: &mut World) {
        let now = world.now();
        let Some(engine) = engines.iter_mut().rev().find(|engine| available_at(engine) <= now) else {
            return;
        };
        note!(world, "engine {} takes the Lease", engine.id);
        (self.holder, self.free_at, self.term_ends_at) = (Some(engine.id), NEVER, NEVER);
        engine.stand_down(world);
        engine.lead(now);
    }
}

/// An engine that wakes first finishes the request that it was making.
fn available_at(engine: &Engine) -> Time {
    engine.frozen_until.max(engine.cut_off_until) + 100
}
