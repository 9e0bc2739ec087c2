//! Domain types, and the requests and queries made of them.
