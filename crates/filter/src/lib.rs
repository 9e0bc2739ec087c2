//! Filter expressions over typed records.
