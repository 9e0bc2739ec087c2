//! Keeping secrets that were sent to the wrong place out of logs, warnings and errors.

use tribune_model::{HIDDEN, is_uuid};

const UUID_BYTES: usize = 36;
/// Where a path is likely to hold a secret: the first ACL API took them there.
const TOKEN_PATHS: [&str; 2] = ["/v1/acl/", "/v1/agent/token/"];

pub(crate) fn is_about_tokens(path: &str) -> bool {
    TOKEN_PATHS.iter().any(|prefix| path.contains(prefix))
}

/// Without what follows `token=`, which a mistyped `?` or `&` makes part of a key or a value.
pub(crate) fn stray_tokens(text: &str) -> String {
    let mut parts = text.split("token=");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |shown, part| {
        let end = part.find(|it: char| it.is_whitespace() || "&\"',".contains(it));
        format!("{shown}token={HIDDEN}{}", &part[end.unwrap_or(part.len())..])
    })
}

/// Without anything of a secret's usual form.
pub(crate) fn uuids(mut text: &str) -> String {
    let mut shown = String::new();
    while let Some(next) = text.chars().next() {
        if text.get(..UUID_BYTES).is_some_and(is_uuid) {
            shown.push_str(HIDDEN);
            text = &text[UUID_BYTES..];
        } else {
            shown.push(next);
            text = &text[next.len_utf8()..];
        }
    }
    shown
}

/// A decoder's complaint without the value that it quotes. The field's name is enough to find it.
pub(crate) fn decode_error(error: &str) -> String {
    let unquoted = error.split_once("invalid type: ").and_then(|(field, rest)| {
        let (found, expected) = rest.rsplit_once(", expected ")?;
        let kind = found.split(['"', '`']).next()?.trim_end();
        Some(format!("{field}invalid type: {kind}, expected {expected}"))
    });
    uuids(unquoted.as_deref().unwrap_or(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        assert_eq!(
            stray_tokens(r#"on "a&token=s1": 5s?token=s2&x token="#),
            r#"on "a&token=<hidden>": 5s?token=<hidden>&x token=<hidden>"#
        );
        assert_eq!(uuids("é/11111111-2222-3333-4444-555555555555/é"), "é/<hidden>/é");
        assert_eq!(
            decode_error(
                r#"Header.X: invalid type: string "s, expected \"t", expected a sequence"#
            ),
            "Header.X: invalid type: string, expected a sequence"
        );
    }
}
