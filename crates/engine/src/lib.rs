//! Observes the cluster, asks the model what to do, and does it.
