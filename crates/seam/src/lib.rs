//! The traits between the protocol edges and the cluster.
