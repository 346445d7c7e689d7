//! Limits failed sign-ins for each address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use drover_app::refusal::{Code, Refusal};

const ALLOWED: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Attempts(Mutex<HashMap<IpAddr, (Instant, u32)>>);

impl Attempts {
    pub(super) fn permit(&self, peer: IpAddr, now: Instant) -> Result<(), Refusal> {
        match self.current(now).get(&peer) {
            Some((_, failures)) if *failures >= ALLOWED => {
                Err(Refusal::new(Code::TooManyRequests, "Too many failed sign-ins. Try again in a minute."))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn fail(&self, peer: IpAddr, now: Instant) {
        self.current(now).entry(peer).or_insert((now, 0)).1 += 1;
    }

    fn current(&self, now: Instant) -> MutexGuard<'_, HashMap<IpAddr, (Instant, u32)>> {
        let mut peers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        peers.retain(|_, (first, _)| now.duration_since(*first) < WINDOW);
        peers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_shut_out_one_address_for_one_window() {
        let (attempts, now) = (Attempts::default(), Instant::now());
        let (peer, other) = ([127, 0, 0, 1].into(), [127, 0, 0, 2].into());
        for _ in 0..ALLOWED {
            assert!(attempts.permit(peer, now).is_ok());
            attempts.fail(peer, now);
        }
        assert!(attempts.permit(peer, now).is_err());
        assert!(attempts.permit(other, now).is_ok());
        assert!(attempts.permit(peer, now + WINDOW).is_ok());
    }
}
