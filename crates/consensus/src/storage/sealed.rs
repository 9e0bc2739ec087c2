//! Files that are written whole: a line `tribune <kind> <format>`, a body, and a big-endian CRC-32
//! of both. The envelope is the same in every format, so that damage is never taken for novelty.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::StartError;
use crate::error::At;

/// The format of the manifest, the snapshot and, through the manifest, the log.
const FORMAT: u32 = 1;
const CHECKSUM_BYTES: u64 = 4;
const BUFFER_BYTES: usize = 64 << 10;

/// A sealed file's bytes. They stay readable after a newer file has taken its name.
#[derive(Clone)]
pub(crate) enum Image {
    Memory(Bytes),
    File { file: Arc<File>, len: u64, path: PathBuf },
}

impl Image {
    pub(super) fn open(path: &Path) -> Result<Option<Self>, StartError> {
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.and_then(|file| Self::of(file, path)).map(Some).at(path),
        }
    }

    pub(super) fn of(file: File, path: &Path) -> io::Result<Self> {
        Ok(Self::File { len: file.metadata()?.len(), file: Arc::new(file), path: path.to_owned() })
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { len, .. } => *len,
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Memory(_) => Path::new("the snapshot in memory"),
            Self::File { path, .. } => path,
        }
    }

    /// Up to `limit` bytes of the sealed file. This blocks.
    pub fn chunk(&self, offset: u64, limit: u64) -> Result<Vec<u8>, StartError> {
        let mut chunk = vec![0; limit.min(self.len() - offset) as usize];
        Cursor { image: self, offset }.read_exact(&mut chunk).at(self.path())?;
        Ok(chunk)
    }

    /// Adds to an image that is being received. This blocks.
    pub fn extended(self, chunk: &[u8]) -> Result<Self, StartError> {
        match self {
            Self::Memory(bytes) => {
                let mut bytes = Vec::from(bytes);
                bytes.extend(chunk);
                Ok(Self::Memory(bytes.into()))
            }
            Self::File { file, len, path } => {
                file.write_all_at(chunk, len).at(&path)?;
                Ok(Self::File { file, len: len + chunk.len() as u64, path })
            }
        }
    }

    /// Verifies the whole image, then returns its body.
    pub(super) fn unseal(&self, kind: &str) -> Result<impl Read + use<'_>, StartError> {
        let path = self.path();
        let sealed = self.len().saturating_sub(CHECKSUM_BYTES);
        let read = |offset, len| {
            BufReader::with_capacity(BUFFER_BYTES, Cursor { image: self, offset }.take(len))
        };

        let mut summed = Summing::new(io::sink());
        io::copy(&mut read(0, sealed), &mut summed).at(path)?;
        let mut stored = Vec::new();
        read(sealed, CHECKSUM_BYTES).read_to_end(&mut stored).at(path)?;
        if stored != summed.hasher.finalize().to_be_bytes() {
            return Err(StartError::damaged(path, "its checksum does not match"));
        }

        let mut body = read(0, sealed);
        let mut header = String::new();
        body.read_line(&mut header).at(path)?;
        let format = header.strip_prefix(&format!("tribune {kind} "));
        match format.and_then(|format| format.trim_end().parse().ok()) {
            Some(FORMAT) => Ok(body),
            Some(found) if found > FORMAT => {
                Err(StartError::Newer { path: path.to_owned(), found, known: FORMAT })
            }
            _ => Err(StartError::damaged(path, format!("it is not a {kind}"))),
        }
    }
}

pub(super) fn write<W: Write>(
    to: W,
    kind: &str,
    body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<W> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, Summing::new(to));
    writeln!(buffered, "tribune {kind} {FORMAT}")?;
    body(&mut buffered)?;
    let Summing { mut to, hasher } = buffered.into_inner()?;
    to.write_all(&hasher.finalize().to_be_bytes())?;
    Ok(to)
}

/// Replaces `path` atomically and durably.
pub(super) fn replace(
    path: &Path,
    kind: &str,
    body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<Image, StartError> {
    let draft = draft_of(path);
    let attempt = || {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).truncate(true).open(&draft)?;
        let file = write(file, kind, body)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        sync_parent(path)?;
        Image::of(file, path)
    };
    attempt().at(path).inspect_err(|_| {
        // On a full disk, this is space that the next start needs.
        let _ = fs::remove_file(&draft);
    })
}

pub(super) fn draft_of(path: &Path) -> PathBuf {
    path.with_extension("tmp")
}

/// Makes the name of `path` durable.
pub(super) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Reads by position, so that one image can have many readers.
struct Cursor<'a> {
    image: &'a Image,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.image {
            Image::Memory(bytes) => (&bytes[self.offset as usize..]).read(buffer)?,
            Image::File { file, .. } => file.read_at(buffer, self.offset)?,
        };
        self.offset += count as u64;
        Ok(count)
    }
}

struct Summing<W> {
    to: W,
    hasher: crc32fast::Hasher,
}

impl<W> Summing<W> {
    fn new(to: W) -> Self {
        Self { to, hasher: crc32fast::Hasher::new() }
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.to.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}
