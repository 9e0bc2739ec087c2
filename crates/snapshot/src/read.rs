//! Reading an archive, which may be damaged, or not an archive at all.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;
use tribune_model::Loss;
use tribune_store::{RawRecord, RecordReader};

use crate::consul::{self, Converted};
use crate::hashing::Hashing;
use crate::{Losses, MAX_STATE_BYTES, META, Meta, STATE, SUMS, VERSION};

const MAX_TEXT_BYTES: u64 = 64 << 10;
/// Tar pads its end with zeros, by default to 10 KiB.
const MAX_PADDING_BYTES: u64 = 1 << 20;
/// Gzip can go on for ever and yield nothing.
const MAX_ARCHIVE_BYTES: u64 = MAX_STATE_BYTES + (64 << 20);
const BUFFER_BYTES: usize = 64 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// One record, as the archive has it.
pub struct Row<'a> {
    pub kind: &'static str,
    /// For an entry of the key/value store.
    pub key: Option<&'a str>,
    pub size: usize,
}

/// Where an archive is to be restored.
pub struct Target {
    pub datacenter: String,
    pub loss: Loss,
}

/// Checks that the archive is whole, whether tribune or Consul made it.
pub fn verify(archive: impl Read) -> io::Result<Meta> {
    unpack(archive, |state| io::copy(state, &mut io::sink()).map(drop).map_err(damaged))
}

/// Shows each record, and says what a restore would leave out.
pub fn survey(archive: impl Read, mut each: impl FnMut(Row<'_>)) -> io::Result<(Meta, Losses)> {
    let (meta, converted) = scan(archive, &mut each, |_| Ok(()))?;
    Ok((meta, converted.map(|it| it.losses).unwrap_or_default()))
}

/// Hands over each record in the store's format. The checksums may come last: trust none of the
/// records unless this succeeds.
pub fn read(
    archive: impl Read,
    target: &Target,
    mut each: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<(Meta, Losses)> {
    let (meta, converted) = scan(archive, &mut |_| {}, &mut each)?;
    let Some(Converted { state, datacenter, losses }) = converted else {
        return Ok((meta, Losses::default()));
    };
    if !datacenter.is_empty() && !datacenter.eq_ignore_ascii_case(&target.datacenter) {
        return Err(io::Error::other(format!(
            "the snapshot is of the datacenter {datacenter:.80?}, which its certificates and ACLs \
             name, and this is {:?}: start the new servers with that `datacenter`",
            target.datacenter
        )));
    } else if !losses.is_empty() && target.loss == Loss::Refused {
        return Err(io::Error::other(format!(
            "tribune cannot carry all of this snapshot.\n{losses}Change or delete these in Consul \
             and save again, or go on without them: add -allow-loss, or ?allow-loss over HTTP"
        )));
    }
    state.each_record(each).map(|()| (meta, losses))
}

/// Only tribune's own records go to `own`. Consul's are converted as a whole.
fn scan(
    archive: impl Read,
    each: &mut dyn FnMut(Row<'_>),
    mut own: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<(Meta, Option<Converted>)> {
    let mut foreign = None;
    let meta = unpack(archive, |state| {
        let opening = state.fill_buf().map_err(damaged)?.first();
        if opening.is_some_and(|byte| consul::OPENINGS.contains(byte)) {
            foreign = Some(consul::Reader::read(state, each)?);
            return Ok(());
        }
        let mut records = RecordReader::new(state)?;
        while let Some(RawRecord { kind, key, bytes }) = records.read()? {
            each(Row { kind, key, size: bytes.len() });
            own(bytes)?;
        }
        Ok(())
    })?;
    let converted = foreign.map(|reader| reader.finish(meta.index));
    Ok((meta, converted))
}

fn unpack(
    archive: impl Read,
    mut read_state: impl FnMut(&mut dyn BufRead) -> io::Result<()>,
) -> io::Result<Meta> {
    let mut tar = tar::Archive::new(decompress(archive)?);
    let (mut meta, mut size, mut stated) = (None, None, None);
    let mut sums = BTreeSet::new();
    // Raw, or the library would hold an extension header of any size in memory.
    for member in tar.entries()?.raw(true) {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let length = member.size();
        if length > if name == STATE { MAX_STATE_BYTES } else { MAX_TEXT_BYTES } {
            return Err(damaged(format_args!("{name:?} is too large, at {length} bytes")));
        }
        let mut content = BufReader::with_capacity(BUFFER_BYTES, Hashing::new(member));
        match name.as_str() {
            META if meta.is_none() => meta = Some(parse_meta(&mut content)?),
            STATE if size.is_none() => {
                read_state(&mut content)?;
                size = Some(length);
            }
            SUMS if stated.is_none() => {
                stated = Some(io::read_to_string(content).map_err(damaged)?);
                continue;
            }
            _ => return Err(damaged(format_args!("it has an unexpected file, {name:?}"))),
        }
        if !content.fill_buf().map_err(damaged)?.is_empty() {
            return Err(damaged(format_args!("{name} goes on past its end")));
        }
        sums.insert(content.into_inner().line(&name));
    }
    // Gzip's own checksum is tested only at its very end.
    let mut rest = tar.into_inner().take(MAX_PADDING_BYTES);
    if io::copy(&mut rest, &mut io::sink()).map_err(damaged)? == MAX_PADDING_BYTES {
        return Err(damaged("it goes on past its end"));
    }

    let lacks = |name| damaged(format_args!("it has no {name}"));
    let (meta, size) = (meta.ok_or_else(|| lacks(META))?, size.ok_or_else(|| lacks(STATE))?);
    let stated = stated.ok_or_else(|| lacks(SUMS))?;
    if sums != stated.lines().map(String::from).collect() {
        return Err(damaged(format_args!("its files do not match {SUMS}")));
    }
    if meta.size != size {
        return Err(damaged(format_args!("{STATE} is not of the size that {META} states")));
    }
    Ok(meta)
}

fn decompress(mut archive: impl Read) -> io::Result<impl Read> {
    let mut opening = Vec::new();
    archive.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut opening)?;
    if opening != GZIP_MAGIC {
        return Err(io::Error::other(
            "this is not a snapshot archive, which is gzipped: give the file as `snapshot save` \
             wrote it (with curl, use --data-binary @FILE)",
        ));
    }
    Ok(MultiGzDecoder::new(GZIP_MAGIC.chain(archive.take(MAX_ARCHIVE_BYTES))))
}

fn parse_meta(text: impl Read) -> io::Result<Meta> {
    let meta: Meta =
        serde_json::from_reader(text).map_err(|error| damaged(format_args!("{META}: {error}")))?;
    if meta.version > VERSION {
        return Err(io::Error::other(format!(
            "the snapshot archive has version {}, and this tribune reads version {VERSION}: a \
             newer version wrote it, so upgrade this one",
            meta.version
        )));
    }
    Ok(meta)
}

pub(crate) fn damaged(cause: impl Display) -> io::Error {
    // The cause may quote the archive.
    let cause = cause.to_string().replace(char::is_control, " ");
    io::Error::other(format!("the snapshot is damaged or cut short: {cause:.200}"))
}
