//! A node's own services and checks, kept on disk and reconciled to the catalog.
