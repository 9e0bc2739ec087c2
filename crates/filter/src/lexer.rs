//! Splits an expression into tokens.

use std::fmt;
use std::str::Chars;

use crate::Fault;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    /// A keyword, a number, a bare value, or dotted names.
    Word(&'a str),
    Quoted(String),
    Symbol(&'static str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Word(text) | Token::Symbol(text) => write!(f, "`{text}`"),
            Token::Quoted(text) => write!(f, "{text:?}"),
            Token::End => f.write_str("the end of the filter"),
        }
    }
}

const SYMBOLS: [&str; 6] = ["==", "!=", "(", ")", "[", "]"];

/// The tokens of `text`, each with its byte offset.
pub(crate) fn tokenize(text: &str) -> Result<Vec<(usize, Token<'_>)>, Fault> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let (token, after) = next_token(rest).map_err(|message| Fault::new(offset, message))?;
        tokens.push((offset, token));
        rest = after.trim_start();
    }
    Ok(tokens)
}

fn next_token(text: &str) -> Result<(Token<'_>, &str), String> {
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), &text[symbol.len()..]));
    }
    if let Some(raw) = text.strip_prefix('`') {
        let (content, rest) = raw.split_once('`').ok_or("this string has no closing backtick")?;
        return Ok((Token::Quoted(content.to_owned()), rest));
    }
    if let Some(escaped) = text.strip_prefix('"') {
        return unquote(escaped).map(|(content, rest)| (Token::Quoted(content), rest));
    }
    match text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len())) {
        ("", rest) => Err(unexpected(rest.chars().next().unwrap_or_default())),
        (word, rest) => Ok((Token::Word(word), rest)),
    }
}

/// Wider than Consul's names, so that `web-1` and `10.0.0.1` mean what they say without quotes.
fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '-' | '/' | ':')
}

fn unexpected(c: char) -> String {
    let advice = match c {
        '=' => "compare with `==` or `matches`",
        '&' => "join conditions with `and`",
        '|' => "join alternatives with `or`",
        '!' => "negate with `not` or `!=`",
        '<' | '>' => "filters cannot compare order, only `==` and `!=`",
        '\'' | '‘' | '“' => "write strings in straight double quotes or backticks",
        _ => "put the value in double quotes",
    };
    format!("unexpected {c:?}; {advice}")
}

/// Reads a string with Go's escapes up to its closing quote.
fn unquote(text: &str) -> Result<(String, &str), String> {
    let mut content = Vec::new();
    let mut chars = text.chars();
    loop {
        match chars.next().ok_or("this string has no closing quote")? {
            '"' => break,
            '\\' => unescape(&mut chars, &mut content)
                .ok_or("this string has an invalid escape; double the backslash, or use backticks for a raw string")?,
            c => push_char(&mut content, c),
        }
    }
    let content =
        String::from_utf8(content).map_err(|_| "this string's escapes are not valid UTF-8")?;
    Ok((content, chars.as_str()))
}

fn unescape(chars: &mut Chars<'_>, content: &mut Vec<u8>) -> Option<()> {
    match chars.next()? {
        'a' => content.push(0x07),
        'b' => content.push(0x08),
        'f' => content.push(0x0c),
        'n' => content.push(b'\n'),
        'r' => content.push(b'\r'),
        't' => content.push(b'\t'),
        'v' => content.push(0x0b),
        c @ ('\\' | '"') => push_char(content, c),
        'x' => content.push(digits(chars, 2, 16)?.try_into().ok()?),
        c @ '0'..='3' => {
            content.push((c.to_digit(8)? * 64 + digits(chars, 2, 8)?).try_into().ok()?)
        }
        'u' => push_char(content, char::from_u32(digits(chars, 4, 16)?)?),
        'U' => push_char(content, char::from_u32(digits(chars, 8, 16)?)?),
        _ => return None,
    }
    Some(())
}

fn digits(chars: &mut Chars<'_>, count: usize, radix: u32) -> Option<u32> {
    (0..count).try_fold(0, |value, _| Some(value * radix + chars.next()?.to_digit(radix)?))
}

fn push_char(content: &mut Vec<u8>, c: char) {
    content.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
}
