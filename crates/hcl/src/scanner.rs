//! A position in the text, and the steps that both grammars share.

use winnow::Parser;
use winnow::error::EmptyError;

use crate::{Error, MAX_BYTES, MAX_DEPTH, Span};

/// How much of the text an error quotes.
const EXCERPT_CHARS: usize = 40;

pub(crate) struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Result<Self, Error> {
        let scanner =
            Scanner { text, rest: text.strip_prefix('\u{feff}').unwrap_or(text), depth: 0 };
        if text.len() > MAX_BYTES {
            let message = format!("the text is longer than {} MiB", MAX_BYTES >> 20);
            return Err(scanner.error(0..0, message, "split it into smaller files"));
        }
        Ok(scanner)
    }

    pub fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub fn since(&self, start: usize) -> Span {
        start..self.offset()
    }

    pub fn slice(&self, span: Span) -> &'a str {
        &self.text[span]
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn bump(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.advance(next.len_utf8());
        Some(next)
    }

    pub fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
    }

    /// Runs `token` here, and moves on only if it matches.
    pub fn parse<O>(&mut self, mut token: impl Parser<&'a str, O, EmptyError>) -> Option<O> {
        let (rest, output) = token.parse_peek(self.rest).ok()?;
        self.rest = rest;
        Some(output)
    }

    /// Consumes and returns the text that `token` matches here.
    pub fn take<O>(&mut self, token: impl Parser<&'a str, O, EmptyError>) -> Option<&'a str> {
        self.parse(token.take())
    }

    pub fn eat(&mut self, literal: &str) -> bool {
        self.take(literal).is_some()
    }

    pub fn skip_whitespace(&mut self) {
        self.rest = self.rest.trim_start();
    }

    /// Runs `parse` one level deeper.
    pub fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            let message = format!("values are nested more than {MAX_DEPTH} deep");
            return Err(self.error(self.since(self.offset()), message, "flatten the structure"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn error(&self, span: Span, message: impl Into<String>, fix: impl Into<String>) -> Error {
        let line = self.text[..span.start].matches('\n').count() + 1;
        Error { message: message.into(), fix: fix.into(), span, line }
    }

    /// The run of text from here to the next space or punctuation; else the next character.
    pub fn word(&self) -> &'a str {
        let ends_word = |c: char| c.is_whitespace() || c.is_control() || "{}[]=,\"#".contains(c);
        let chars = self.rest.chars().take(EXCERPT_CHARS).take_while(|c| !ends_word(*c));
        match chars.map(char::len_utf8).sum() {
            0 => &self.rest[..self.peek().map_or(0, char::len_utf8)],
            length => &self.rest[..length],
        }
    }

    /// An error for whatever comes next, which is not what the grammar `expected`.
    pub fn unexpected(&self, expected: &str, fix: impl Into<String>) -> Error {
        let word = self.word();
        let span = self.offset()..self.offset() + word.len();
        let (found, fix) = match self.peek() {
            None => ("the end of the text".to_owned(), fix.into()),
            Some(quote @ ('\'' | '‘' | '’' | '“' | '”' | '„' | '`')) => {
                (format!("the quotation mark {quote}"), "use straight double quotes: \"".to_owned())
            }
            Some(c) if c.is_control() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}') => (
                format!("the invisible character U+{:04X}", u32::from(c)),
                "delete it, and save the file as UTF-8".to_owned(),
            ),
            Some(_) => (format!("`{word}`"), fix.into()),
        };
        self.error(span, format!("expected {expected}, found {found}"), fix)
    }

    /// An error for the bracket at `start`, which the text never closes.
    pub fn unclosed(&self, start: usize, closer: char) -> Error {
        let opener = self.slice(start..start + 1);
        self.error(
            start..start + 1,
            format!("this `{opener}` is never closed"),
            format!("add the matching `{closer}`"),
        )
    }

    /// An error for the value that ended at `end` with no comma after it.
    pub fn missing_comma(&self, end: usize) -> Error {
        let last = self.text[..end].chars().next_back().map_or(0, char::len_utf8);
        self.error(end - last..end, "a comma is missing after this value", "add a `,` here")
    }
}
