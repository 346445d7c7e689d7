//! Makes one folder equal to another over TLS.

pub mod events;
