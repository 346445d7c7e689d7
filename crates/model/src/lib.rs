//! Plain types and pure decisions.
