//! Small clusters for tests.
