//! HCL's quoted strings and heredocs.

use winnow::ascii::{line_ending, space0};
use winnow::token::take_while;

use crate::Error;
use crate::scanner::Scanner;

/// Reads a string from its opening quote.
pub(crate) fn quoted(scanner: &mut Scanner) -> Result<String, Error> {
    let start = scanner.offset();
    scanner.bump();
    // Bytes, since several `\x` escapes may spell one character.
    let mut bytes = Vec::new();
    loop {
        if scanner.rest().starts_with("${") {
            bytes.extend(interpolation(scanner)?.replace("\r\n", "\n").bytes());
            continue;
        }
        match scanner.bump() {
            Some('"') => break,
            Some('\\') => escape(scanner, &mut bytes)?,
            Some('\n') | None => {
                let fix =
                    "end it with `\"` on the same line, or use a heredoc (<<EOF) for several lines";
                return Err(scanner.error(start..start + 1, "this string is never closed", fix));
            }
            Some(c) => push(&mut bytes, c),
        }
    }
    String::from_utf8(bytes).map_err(|_| {
        scanner.error(
            scanner.since(start),
            "the escapes in this string are not UTF-8",
            "write the character itself",
        )
    })
}

/// Nothing evaluates `${…}`, but HCL 1 keeps it verbatim up to the matching brace, quotes included.
fn interpolation<'a>(scanner: &mut Scanner<'a>) -> Result<&'a str, Error> {
    let start = scanner.offset();
    scanner.advance("${".len());
    let mut open = 1_usize;
    while open > 0 {
        match scanner.bump() {
            Some('{') => open += 1,
            Some('}') => open -= 1,
            Some(_) => {}
            None => return Err(scanner.unclosed(start + 1, '}')),
        }
    }
    Ok(scanner.slice(scanner.since(start)))
}

/// Reads what follows a backslash.
fn escape(scanner: &mut Scanner, bytes: &mut Vec<u8>) -> Result<(), Error> {
    let start = scanner.offset() - 1;
    let byte = |code: u32| u8::try_from(code).ok();
    let understood = if scanner.peek().is_some_and(|c| c.is_digit(8)) {
        digits(scanner, 3, 8).and_then(byte).map(|byte| bytes.push(byte))
    } else {
        match scanner.bump() {
            Some('x') => digits(scanner, 2, 16).and_then(byte).map(|byte| bytes.push(byte)),
            Some('u') => digits(scanner, 4, 16).and_then(char::from_u32).map(|c| push(bytes, c)),
            Some('U') => digits(scanner, 8, 16).and_then(char::from_u32).map(|c| push(bytes, c)),
            letter => letter.and_then(named_escape).map(|byte| bytes.push(byte)),
        }
    };
    understood.ok_or_else(|| {
        scanner.error(
            scanner.since(start),
            "this is not a valid escape",
            "write a backslash as two: `\\\\`",
        )
    })
}

fn named_escape(letter: char) -> Option<u8> {
    Some(match letter {
        'a' => 0x07,
        'b' => 0x08,
        'f' => 0x0c,
        'n' => b'\n',
        'r' => b'\r',
        't' => b'\t',
        'v' => 0x0b,
        '\\' => b'\\',
        '"' => b'"',
        _ => return None,
    })
}

fn digits(scanner: &mut Scanner, count: usize, radix: u32) -> Option<u32> {
    let digits = scanner.take(take_while(count, |c: char| c.is_digit(radix)))?;
    u32::from_str_radix(digits, radix).ok()
}

fn push(bytes: &mut Vec<u8>, c: char) {
    bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
}

/// Reads `<<EOF` or `<<-EOF` up to its closing marker. Lines end in `\n`, however the file was saved.
pub(crate) fn heredoc(scanner: &mut Scanner) -> Result<String, Error> {
    let start = scanner.offset();
    scanner.advance("<<".len());
    let indented = scanner.eat("-");
    let marker = scanner.take(take_while(1.., |c: char| c.is_alphanumeric() || c == '_'));
    let opening = scanner.since(start);
    let (Some(marker), Some(_)) = (marker, scanner.take((space0, line_ending))) else {
        return Err(scanner.error(
            opening,
            "this heredoc has no proper marker",
            "write `<<EOF`, then a new line",
        ));
    };

    let mut lines: Vec<&str> = Vec::new();
    for raw in scanner.rest().split_inclusive('\n') {
        let line = raw.trim_end_matches(['\r', '\n']);
        if line.trim() == marker {
            scanner.advance(line.trim_end().len());
            let margin = &line[..line.len() - line.trim_start().len()];
            // `<<-` takes off the closing marker's margin, but only if every line has it.
            let strip = indented && lines.iter().all(|line| line.starts_with(margin));
            let cut = if strip { margin.len() } else { 0 };
            return Ok(lines.iter().flat_map(|line| [&line[cut..], "\n"]).collect());
        }
        scanner.advance(raw.len());
        lines.push(line);
    }
    Err(scanner.error(
        opening,
        "this heredoc is never closed",
        format!("end it with `{marker}` on a line of its own"),
    ))
}
