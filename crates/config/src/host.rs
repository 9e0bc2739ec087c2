//! What loading needs to know about the machine.

use std::io;
use std::path::{Path, PathBuf};

use tribune_gostyle::sockaddr::Interface;

/// The machine that a configuration is loaded for.
pub trait Host {
    /// The first `limit` bytes of a file, or all of a shorter one.
    fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>>;

    /// Whether `path` is a directory, following links. Fails if nothing is there.
    fn is_dir(&self, path: &Path) -> io::Result<bool>;

    /// The entries of a directory, each joined to `dir`, in any order.
    fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>>;

    fn env(&self, name: &str) -> Option<String>;

    fn hostname(&self) -> io::Result<String>;

    /// Every address of every network interface, in the kernel's order.
    fn interfaces(&self) -> io::Result<Vec<Interface>>;
}
