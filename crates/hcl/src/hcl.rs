//! The grammar of HCL 1.

use winnow::Parser;
use winnow::ascii::{digit0, digit1, hex_digit1};
use winnow::combinator::{alt, not, opt};
use winnow::token::{one_of, take_till, take_until, take_while};

use crate::scanner::Scanner;
use crate::{Entry, Error, Node, Span, Value, strings};

pub(crate) fn document(mut scanner: Scanner) -> Result<Vec<Entry>, Error> {
    let entries = entries(&mut scanner)?;
    match scanner.peek() {
        None => Ok(entries),
        Some(_) => {
            Err(scanner.unexpected("a key", "remove it, or add the `{` that it should close"))
        }
    }
}

/// Reads entries up to a `}` or the end of the text. Commas between them are optional.
fn entries(scanner: &mut Scanner) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    skip_blanks(scanner)?;
    while !matches!(scanner.peek(), None | Some('}')) {
        entries.push(entry(scanner)?);
        skip_blanks(scanner)?;
        scanner.eat(",");
        skip_blanks(scanner)?;
    }
    Ok(entries)
}

fn entry(scanner: &mut Scanner) -> Result<Entry, Error> {
    let Some((key, key_span)) = key(scanner)? else {
        let fix = match scanner.word() {
            "," | "=" | "{" | "[" | "]" => "remove it, or put a key before it".to_owned(),
            word => format!("a key that is not a plain word needs quotes: \"{word}\""),
        };
        return Err(scanner.unexpected("a key", fix));
    };
    skip_blanks(scanner)?;
    let node = if scanner.eat("=") { value(scanner)? } else { block(scanner, &key_span)? };
    Ok(Entry { key, key_span, node })
}

fn key(scanner: &mut Scanner) -> Result<Option<(String, Span)>, Error> {
    let start = scanner.offset();
    let key = match scanner.peek() {
        Some('"') => Some(strings::quoted(scanner)?),
        _ => {
            let first = one_of(|c: char| c.is_alphabetic() || c == '_');
            scanner.take((first, take_while(0.., continues_word))).map(str::to_owned)
        }
    };
    Ok(key.map(|key| (key, scanner.since(start))))
}

fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// Reads the labels, if any, and the body that follow the key at `name`.
fn block(scanner: &mut Scanner, name: &Span) -> Result<Node, Error> {
    if scanner.peek() == Some('{') {
        return value(scanner);
    }
    let colon = scanner.peek() == Some(':');
    let Some((label, label_span)) = key(scanner)? else {
        let key = scanner.slice(name.clone());
        let fix = match colon {
            true => "HCL has `=` where JSON and YAML have `:`".to_owned(),
            false => format!("write `{key} = value` or `{key} {{ … }}`"),
        };
        return Err(scanner.error(
            name.clone(),
            format!("expected `=` or `{{` after `{key}`"),
            fix,
        ));
    };
    skip_blanks(scanner)?;
    let node = scanner.nested(|scanner| block(scanner, name))?;
    let span = label_span.start..node.span.end;
    Ok(Node { value: Value::Object(vec![Entry { key: label, key_span: label_span, node }]), span })
}

fn value(scanner: &mut Scanner) -> Result<Node, Error> {
    skip_blanks(scanner)?;
    let start = scanner.offset();
    let value = match scanner.peek() {
        Some('"') => Value::String(strings::quoted(scanner)?),
        Some('{') => scanner.nested(object)?,
        Some('[') => scanner.nested(list)?,
        _ if scanner.rest().starts_with("<<") => Value::String(strings::heredoc(scanner)?),
        _ => literal(scanner)?,
    };
    Ok(Node { value, span: scanner.since(start) })
}

fn object(scanner: &mut Scanner) -> Result<Value, Error> {
    let start = scanner.offset();
    scanner.bump();
    let entries = entries(scanner)?;
    if scanner.eat("}") { Ok(Value::Object(entries)) } else { Err(scanner.unclosed(start, '}')) }
}

fn list(scanner: &mut Scanner) -> Result<Value, Error> {
    let start = scanner.offset();
    scanner.bump();
    let mut items: Vec<Node> = Vec::new();
    let mut separated = true;
    loop {
        skip_blanks(scanner)?;
        if scanner.eat("]") {
            return Ok(Value::List(items));
        }
        if scanner.eat(",") {
            separated = true;
            continue;
        }
        match (scanner.peek(), items.last()) {
            (None | Some('}'), _) => return Err(scanner.unclosed(start, ']')),
            (Some(next), Some(_)) if !separated && next.is_alphabetic() => {
                return Err(scanner.unexpected("`,` or `]`", "close the list with `]` before this"));
            }
            (_, Some(last)) if !separated => return Err(scanner.missing_comma(last.span.end)),
            _ => items.push(value(scanner)?),
        }
        separated = false;
    }
}

/// A longer word may be a token or a key, and errors are logged.
const LONGEST_QUOTED_WORD: usize = 16;

/// Reads a boolean or a number. Each must end at a word's end, so that `10s` and `10.0.0.1` are errors.
fn literal(scanner: &mut Scanner) -> Result<Value, Error> {
    let start = scanner.offset();
    let end = || not(one_of(|c| continues_word(c) || c == ':'));
    if let Some(word) = scanner.take((alt(("true", "false")), end())) {
        return Ok(Value::Bool(word == "true"));
    }
    let mantissa = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let decimal = (mantissa, opt((one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1)));
    let hex = ('0', one_of(['x', 'X']), hex_digit1);
    let Some(text) = scanner.take((opt('-'), alt((hex.void(), decimal.void())), end())) else {
        let word = scanner.word();
        return Err(match word.len() > LONGEST_QUOTED_WORD {
            true => scanner.error(start..start, "expected a value", "a string needs quotes"),
            false => scanner.unexpected("a value", fix_for_bare(word)),
        });
    };
    number(text).ok_or_else(|| {
        let fix = "keep it within 64 bits, and drop any leading zero, which makes it octal";
        scanner.error(scanner.since(start), "this is not a valid number", fix)
    })
}

fn number(text: &str) -> Option<Value> {
    let lower = text.to_ascii_lowercase();
    if lower.contains('x') {
        return i64::from_str_radix(&lower.replace("0x", ""), 16).ok().map(Value::Int);
    }
    if lower.contains(['.', 'e']) {
        return text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float);
    }
    let radix = if text.trim_start_matches('-').starts_with('0') { 8 } else { 10 };
    i64::from_str_radix(text, radix).ok().map(Value::Int)
}

fn fix_for_bare(word: &str) -> String {
    match word.to_ascii_lowercase().as_str() {
        "" | "}" | "]" | "," | "=" => "write the value after a single `=`".to_owned(),
        "true" | "yes" | "on" => "write `true`".to_owned(),
        "false" | "no" | "off" => "write `false`".to_owned(),
        "null" => "HCL has no null: remove the key".to_owned(),
        _ => format!("a string needs quotes: \"{word}\""),
    }
}

/// Skips whitespace and comments.
fn skip_blanks(scanner: &mut Scanner) -> Result<(), Error> {
    loop {
        scanner.skip_whitespace();
        let start = scanner.offset();
        if scanner.eat("/*") {
            if scanner.take((take_until(0.., "*/"), "*/")).is_none() {
                return Err(scanner.error(
                    scanner.since(start),
                    "this comment is never closed",
                    "end it with `*/`",
                ));
            }
        } else if scanner.take((alt(("#", "//")), take_till(0.., ['\n', '\r']))).is_none() {
            return Ok(());
        }
    }
}
