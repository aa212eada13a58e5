//! `make truth`: verdicts compared with the cluster.

fn main() {}
