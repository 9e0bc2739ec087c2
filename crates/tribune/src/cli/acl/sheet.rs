//! A record as labelled lines: alone, or as an entry of a list.

use std::fmt::Display;

use tribune_model::{Blob, Index};

use super::records::Record;

pub const INDENT: &str = "   ";

pub struct Sheet {
    text: String,
    heading: Option<String>,
    width: usize,
    is_entry: bool,
    shows_meta: bool,
}

impl Sheet {
    pub fn new(width: usize, shows_meta: bool) -> Self {
        Self { text: String::new(), heading: None, width, is_entry: false, shows_meta }
    }

    pub fn page<R: Record>(record: &R, shows_meta: bool) -> String {
        let mut sheet = Self::new(R::WIDTH, shows_meta);
        record.describe(&mut sheet);
        sheet.finish()
    }

    pub fn entry<R: Record>(record: &R, shows_meta: bool) -> String {
        let mut sheet = Self { is_entry: true, ..Self::new(R::WIDTH, shows_meta) };
        record.describe(&mut sheet);
        sheet.finish()
    }

    pub fn finish(self) -> String {
        let Some(heading) = self.heading else { return self.text };
        let lines = self.text.lines().map(|line| format!("{INDENT}{line}\n"));
        format!("{heading}:\n{}", lines.collect::<String>())
    }

    pub fn is_entry(&self) -> bool {
        self.is_entry
    }

    pub fn set_width(&mut self, width: usize) {
        self.width = width;
    }

    pub fn field(&mut self, label: &str, value: impl Display) {
        self.text += &format!("{:1$}{value}\n", format!("{label}:"), self.width);
    }

    pub fn optional(&mut self, label: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.field(label, value);
        }
    }

    /// A field that, in a list, is the heading of the entry.
    pub fn title(&mut self, label: &str, value: &str) {
        if self.is_entry { self.heading = Some(value.into()) } else { self.field(label, value) }
    }

    pub fn meta(&mut self, hash: Option<&Blob>, created: Index, modified: Index) {
        if self.shows_meta {
            self.optional("Hash", hash.map(|hash| hex::encode(&hash.0)));
            self.field("Create Index", created);
            self.field("Modify Index", modified);
        }
    }

    /// Indented lines under a label, or nothing if there are none.
    pub fn section(&mut self, label: &str, lines: impl IntoIterator<Item = String>) {
        let lines: String = lines.into_iter().map(|line| format!("{INDENT}{line}\n")).collect();
        if !lines.is_empty() {
            self.text += &format!("{label}:\n{lines}");
        }
    }

    /// Text as it is, at the end of a page. Lists leave it out.
    pub fn body(&mut self, label: &str, text: impl Display) {
        if !self.is_entry {
            self.text += &format!("{label}:\n{text}");
        }
    }
}
