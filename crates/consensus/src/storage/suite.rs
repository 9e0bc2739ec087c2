//! openraft's own storage suite, run on both kinds of storage.

use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::{Log, Stores};
use crate::applier::Applier;
use crate::error::Fault;
use crate::types::Types;
use crate::{Capture, Machine, Storage};

/// The suite proposes no commands, but it does move snapshots between machines.
struct Constant;

impl Machine for Constant {
    fn apply(&mut self, _command: &[u8]) -> io::Result<Bytes> {
        Ok(Bytes::new())
    }

    fn publish(&mut self) {}

    fn snapshot(&self) -> Capture {
        Box::new(|to| to.write_all(b"state"))
    }

    fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        assert_eq!(io::read_to_string(from)?, "state");
        Ok(())
    }
}

struct Builder(fn(&Path) -> Storage);

impl StoreBuilder<Types, Log, Applier, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Log, Applier), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let fault = Fault::default();
        let stores = Stores::open(&self.0(dir.path()), &fault).unwrap();
        Ok((dir, stores.log, Applier::new(Box::new(Constant), stores.snapshots, fault).unwrap()))
    }
}

#[tokio::test]
async fn memory_passes() {
    Suite::test_all(Builder(|_| Storage::Memory)).await.unwrap();
}

#[tokio::test]
async fn disk_passes() {
    Suite::test_all(Builder(|dir| Storage::Disk(dir.to_owned()))).await.unwrap();
}
