//! JSON's structure. serde_json keeps neither spans nor repeated keys, so it decodes only the scalars.

use winnow::Parser;
use winnow::combinator::{alt, repeat};
use winnow::token::{any, take_till, take_while};

use crate::scanner::Scanner;
use crate::{Entry, Error, Node, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TrailingCommas {
    Allowed,
    Refused,
}

pub(crate) fn document(mut scanner: Scanner, commas: TrailingCommas) -> Result<Vec<Entry>, Error> {
    let scanner = &mut scanner;
    skip_blanks(scanner)?;
    let entries = match scanner.peek() {
        None => Vec::new(),
        Some('{') => sequence(scanner, '}', commas, member)?,
        Some(_) => {
            return Err(scanner.unexpected(
                "`{`",
                "wrap the settings in `{ … }`; if this is HCL, name the file .hcl",
            ));
        }
    };
    skip_blanks(scanner)?;
    match scanner.peek() {
        None => Ok(entries),
        Some(_) => {
            Err(scanner
                .unexpected("the end of the text", "keep everything inside the outer `{ … }`"))
        }
    }
}

/// Reads from an opening bracket to its `closer`, with commas between the items.
fn sequence<T>(
    scanner: &mut Scanner,
    closer: char,
    commas: TrailingCommas,
    item: fn(&mut Scanner, TrailingCommas) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let start = scanner.offset();
    scanner.bump();
    let mut items = Vec::new();
    let mut item_end = None;
    loop {
        skip_blanks(scanner)?;
        let comma = (item_end.is_some() && scanner.eat(",")).then(|| scanner.offset() - 1);
        skip_blanks(scanner)?;
        if scanner.take(closer).is_some() {
            return match comma {
                Some(at) if commas == TrailingCommas::Refused => Err(scanner.error(
                    at..at + 1,
                    "JSON allows no comma after the last item",
                    "remove it",
                )),
                _ => Ok(items),
            };
        }
        match (scanner.peek(), item_end) {
            (None | Some('}' | ']'), _) => return Err(scanner.unclosed(start, closer)),
            (_, Some(end)) if comma.is_none() => return Err(scanner.missing_comma(end)),
            _ => items.push(item(scanner, commas)?),
        }
        item_end = Some(scanner.offset());
    }
}

fn member(scanner: &mut Scanner, commas: TrailingCommas) -> Result<Entry, Error> {
    let start = scanner.offset();
    if scanner.peek() != Some('"') {
        return Err(scanner
            .unexpected("a key", "JSON keys go in double quotes, with one comma between members"));
    }
    let key = string(scanner)?;
    let key_span = scanner.since(start);
    skip_blanks(scanner)?;
    if !scanner.eat(":") {
        return Err(scanner.unexpected("`:`", "write \"key\": value"));
    }
    Ok(Entry { key, key_span, node: value(scanner, commas)? })
}

fn value(scanner: &mut Scanner, commas: TrailingCommas) -> Result<Node, Error> {
    skip_blanks(scanner)?;
    let start = scanner.offset();
    let value = match scanner.peek() {
        Some('"') => Value::String(string(scanner)?),
        Some('{') => {
            Value::Object(scanner.nested(|scanner| sequence(scanner, '}', commas, member))?)
        }
        Some('[') => Value::List(scanner.nested(|scanner| sequence(scanner, ']', commas, value))?),
        _ => literal(scanner)?,
    };
    Ok(Node { value, span: scanner.since(start) })
}

fn string(scanner: &mut Scanner) -> Result<String, Error> {
    let start = scanner.offset();
    let piece = alt((take_till(1.., ['"', '\\', '\n']).void(), ('\\', any).void()));
    let Some(quoted) = scanner.take(('"', repeat::<_, _, (), _, _>(0.., piece), '"')) else {
        return Err(scanner.error(
            start..start + 1,
            "this string is never closed",
            "end it with `\"` on the same line",
        ));
    };
    serde_json::from_str(quoted).map_err(|_| {
        let message = "this string has an invalid escape or a control character";
        scanner.error(
            scanner.since(start),
            message,
            "write a backslash as `\\\\` and a tab as `\\t`",
        )
    })
}

fn literal(scanner: &mut Scanner) -> Result<Value, Error> {
    let word = take_while(1.., |c: char| c.is_alphanumeric() || "+-.".contains(c));
    let scalar = word.verify_map(|word| match serde_json::from_str(word).ok()? {
        serde_json::Value::Bool(value) => Some(Value::Bool(value)),
        serde_json::Value::Number(number) => {
            number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float))
        }
        _ => Some(Value::Null),
    });
    scanner.parse(scalar).ok_or_else(|| {
        scanner.unexpected(
            "a value",
            "put a string in double quotes; write true, false and null in lower case",
        )
    })
}

fn skip_blanks(scanner: &mut Scanner) -> Result<(), Error> {
    scanner.skip_whitespace();
    if ["#", "//", "/*"].iter().any(|opener| scanner.rest().starts_with(opener)) {
        let span = scanner.offset()..scanner.offset() + 1;
        return Err(scanner.error(
            span,
            "JSON has no comments",
            "remove the comment, or write the file in HCL",
        ));
    }
    Ok(())
}
