//! What happened in a run, for a person to read.

use std::fmt::Arguments;

use crate::clock::{SECOND, Time};

/// A run that nobody reads keeps no lines.
#[derive(Default)]
pub struct Trace(Option<Vec<String>>);

impl Trace {
    pub fn recording() -> Self {
        Self(Some(Vec::new()))
    }

    pub fn is_recording(&self) -> bool {
        self.0.is_some()
    }

    pub fn add(&mut self, now: Time, text: Arguments) {
        if let Some(lines) = &mut self.0 {
            lines.push(format!("{:>4}.{:03}  {text}", now / SECOND, now % SECOND));
        }
    }

    pub fn lines(&self) -> &[String] {
        self.0.as_deref().unwrap_or_default()
    }
}

/// Adds a line to a world's trace. Its arguments are evaluated only if the trace is recording.
macro_rules! note {
    ($world:expr, $($text:tt)*) => {
        if $world.trace.is_recording() {
            $world.trace.add($world.api.now, format_args!($($text)*));
        }
    };
}
pub(crate) use note;
