//! Writing an archive.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tribune_store::State;

use crate::hashing::{Counting, Hashing};
use crate::{Configuration, MAX_STATE_BYTES, META, Meta, Occasion, STATE, SUMS, VERSION};

const BLOCK_BYTES: usize = 512;
const BUFFER_BYTES: usize = 64 << 10;

/// The state is encoded twice, because its size comes before it. That spares a temporary file.
pub fn write(state: &State, occasion: Occasion, out: impl Write) -> io::Result<()> {
    let (state, mut size) = (state.settled(), Counting(0));
    state.write_snapshot(&mut size)?;
    let (Occasion { unix_ms, term, servers, configuration_index }, Counting(size)) =
        (occasion, size);
    if size > MAX_STATE_BYTES {
        return Err(io::Error::other(format!(
            "the state has {size} bytes, and the limit is 8 GiB"
        )));
    }
    let meta = serde_json::to_string(&Meta {
        version: VERSION,
        id: format!("{term}-{}-{unix_ms}", state.index()),
        index: state.index(),
        term,
        configuration: Configuration { servers },
        configuration_index,
        size,
    })? + "\n";

    let out = BufWriter::with_capacity(BUFFER_BYTES, GzEncoder::new(out, Compression::fast()));
    let mut tar = Tar { out, modified: unix_ms / 1000 };
    let meta_sum = tar.text(META, &meta)?;
    let state_sum = tar.member(STATE, size, |out| state.write_snapshot(out))?;
    tar.text(SUMS, &format!("{meta_sum}\n{state_sum}\n"))?;
    tar.out.write_all(&[0; 2 * BLOCK_BYTES])?;
    tar.out.into_inner()?.finish()?.flush()
}

/// The `tar` crate's builder takes a member only from a reader, or into a file that can seek.
struct Tar<W> {
    out: W,
    modified: u64,
}

impl<W: Write> Tar<W> {
    fn text(&mut self, name: &str, text: &str) -> io::Result<String> {
        self.member(name, text.len() as u64, |out| out.write_all(text.as_bytes()))
    }

    /// Returns the member's line in the checksums.
    fn member(
        &mut self,
        name: &str,
        size: u64,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<String> {
        let mut header = tar::Header::new_ustar();
        header.set_path(name)?;
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(size);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.modified);
        header.set_cksum();
        self.out.write_all(header.as_bytes())?;
        let mut content = Hashing::new(&mut self.out);
        fill(&mut content)?;
        let line = content.line(name);
        let padding = size.next_multiple_of(BLOCK_BYTES as u64) - size;
        self.out.write_all(&[0; BLOCK_BYTES][..padding as usize])?;
        Ok(line)
    }
}
