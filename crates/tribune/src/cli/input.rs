//! Values that may come from a file or from standard input.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Context, Result};
use tribune_model::{Opaque, Secret};

/// The bytes that an operand stands for: `@FILE`, `-` for standard input, or else itself.
pub fn read_data(operand: OsString) -> Result<Vec<u8>> {
    match operand.as_bytes() {
        b"-" => {
            let mut data = Vec::new();
            std::io::stdin().read_to_end(&mut data).context("Error! Failed to read stdin")?;
            Ok(data)
        }
        [b'@', path @ ..] => {
            let path = Path::new(OsStr::from_bytes(path));
            std::fs::read(path)
                .with_context(|| format!("Error! Failed to read file {}", path.display()))
        }
        _ => Ok(operand.into_vec()),
    }
}

/// Like [`read_data`], without the byte-order mark that some editors add.
pub fn read_text(operand: impl Into<OsString>) -> Result<String> {
    let text = String::from_utf8(read_data(operand.into())?);
    let text = text.context("Error! The input is not text: save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Like [`read_text`], without the white space around it.
pub fn read_secret(operand: impl Into<OsString>) -> Result<Secret> {
    Ok(Secret(read_text(operand)?.trim().to_owned()))
}

/// The operand that stands for a file's contents. `-` is still standard input.
pub fn file(path: &str) -> String {
    if path == "-" { path.into() } else { format!("@{path}") }
}

/// A file of HCL or JSON, or standard input for `-`.
pub fn read_document(path: &str) -> Result<Opaque> {
    let entries = tribune_hcl::parse(&read_text(file(path))?);
    Ok(tribune_hcl::to_json(&entries.with_context(|| format!("Failed to decode {path}"))?))
}
