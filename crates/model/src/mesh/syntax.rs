//! Text that Envoy parses. What it would reject is refused here, since a rejection takes a whole
//! listener's routes with it, those of other services too.

use regex_syntax::ast::{
    self, Ast, ClassSetItem, Flag, FlagsItemKind, RepetitionKind, RepetitionRange,
};
use regex_syntax::hir::translate::Translator;

const MAX_REGEX_BYTES: usize = 1024;
/// RE2's limit.
const MAX_REPEATS: u32 = 1000;

/// How the names of Envoy's larger families of variables start. They grow with each release.
const VARIABLE_FAMILIES: &str = "BYTES_ COMMON_ CONNECTION_ CUSTOM_ DOWNSTREAM_ DYNAMIC_ EMIT_ FILTER_ GRPC_ \
    LOCAL_ PACKETS_ PER_REQUEST_ QUERY_ REQUESTED_ REQUEST_ REQ_ RESPONSE_ ROUNDTRIP_ ROUTE_ SPAN_ START_TIME_ \
    STREAM_ TLS_ TRACE_ TYPED_ UPSTREAM_ VIRTUAL_";
const OTHER_VARIABLES: &str = "ACCESS_LOG_TYPE CEL CLUSTER_METADATA COALESCE DURATION ENVIRONMENT FILE_CONTENT \
    HOSTNAME METADATA PATH PROTOCOL REQ RESP SECRET START_TIME TRAILER UNIQUE_ID";

/// Each is `%NAME%`, perhaps with `(arguments)` and a `:length` after its name.
pub(super) fn check_variables(mut text: &str) -> Result<(), String> {
    const STRAY: &str = "a % starts a variable: write %% for one";
    while let Some((_, variable)) = text.split_once('%') {
        let is_of_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        let (name, mut rest) = variable.split_at(variable.find(|c| !is_of_name(c)).ok_or(STRAY)?);
        if rest.starts_with('(') {
            let ends = rest.match_indices(')').map(|(at, _)| &rest[at + 1..]);
            rest = ends.into_iter().find(|it| it.starts_with(['%', ':'])).ok_or(STRAY)?;
        }
        let rest = rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
        text = rest.strip_prefix('%').ok_or(STRAY)?;
        let is_known = OTHER_VARIABLES.split(' ').any(|it| it == name)
            || VARIABLE_FAMILIES.split(' ').any(|it| name.starts_with(it));
        if !is_known && !variable.starts_with('%') {
            return Err(format!(
                "{name:.80?} is none of Envoy's variables; for a percent sign, write %%"
            ));
        }
    }
    Ok(())
}

pub(super) fn check_regex(regex: &str) -> Result<(), String> {
    if regex.len() > MAX_REGEX_BYTES {
        return Err(format!("a regular expression may have {MAX_REGEX_BYTES} bytes"));
    }
    let tree = ast::parse::Parser::new().parse(regex).map_err(|error| error.to_string())?;
    Translator::new().translate(regex, &tree).map_err(|error| error.to_string())?;
    ast::visit(&tree, OnlyRe2).map_err(|what| format!("{regex:.80?} has {what}, which RE2 lacks"))
}

struct OnlyRe2;

impl ast::Visitor for OnlyRe2 {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        use RepetitionRange::{AtLeast, Bounded, Exactly};
        let flags = match node {
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            Ast::Repetition(repetition) => match repetition.op.kind {
                RepetitionKind::Range(Exactly(most) | AtLeast(most) | Bounded(_, most))
                    if most > MAX_REPEATS =>
                {
                    return Err("a count above 1000");
                }
                _ => None,
            },
            _ => None,
        };
        let others = [Flag::IgnoreWhitespace, Flag::Unicode, Flag::CRLF].map(FlagsItemKind::Flag);
        match flags.iter().flat_map(|it| &it.items).any(|it| others.contains(&it.kind)) {
            true => Err("a flag other than i, m, s and U"),
            false => Ok(()),
        }
    }

    fn visit_post(&mut self, node: &Ast) -> Result<(), Self::Err> {
        if let Ast::Literal(literal) = node { only_hex_escapes(literal) } else { Ok(()) }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Literal(literal) => only_hex_escapes(literal),
            ClassSetItem::Range(range) => {
                only_hex_escapes(&range.start).and(only_hex_escapes(&range.end))
            }
            _ => Ok(()),
        }
    }
}

fn only_hex_escapes(literal: &ast::Literal) -> Result<(), &'static str> {
    use ast::HexLiteralKind::{UnicodeLong, UnicodeShort};
    use ast::LiteralKind::{HexBrace, HexFixed};
    match literal.kind {
        HexFixed(UnicodeShort | UnicodeLong) | HexBrace(UnicodeShort | UnicodeLong) => {
            Err(r"\u in place of \x{...}")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_envoys_variables_pass() {
        for text in ["100%%", "t=%START_TIME(%s.%3f)% %REQ(:PATH):10%", "%UPSTREAM_HOST%%DURATION%"]
        {
            assert_eq!(check_variables(text), Ok(()), "{text}");
        }
        for text in ["100%", "%CLIENT_IP%", "%START_TIM%", "%REQ(a%", "a%20b%20", "%(a)%"] {
            assert!(check_variables(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_what_re2_has_passes() {
        assert_eq!(check_regex("(?i)/a{1,1000}(?s:.)"), Ok(()));
        for regex in ["/a{1001}", "(?x)/a b", "(?u:a)", "(?!a)", r"\u00e9", r"[a-\u{e9}]"] {
            assert!(check_regex(regex).is_err(), "{regex}");
        }
    }
}
