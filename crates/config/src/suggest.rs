//! What was probably meant by a word that is not known.

use crate::schema::{Fate, Kind, Member, Table};

/// The candidate that `written` is a plausible misspelling of.
pub(crate) fn nearest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let fold = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let written = fold(written);
    let allowed = written.len().div_ceil(4).min(3);
    let near = candidates.into_iter().filter_map(|candidate| {
        let folded = fold(candidate);
        let edits = (folded.len().abs_diff(written.len()) <= allowed)
            .then(|| strsim::osa_distance(&written, &folded))?;
        (edits <= allowed).then_some((edits, candidate))
    });
    near.min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}

/// The fix for the unknown key `written` in the block at `prefix`.
pub(crate) fn for_key(table: &Table, prefix: &str, written: &str) -> Option<String> {
    let lower = written.to_lowercase();
    if table.get(&format!("{prefix}{lower}")).is_some() {
        return Some(format!("dots do not nest keys; write `{}`", nested(&lower)));
    }
    let current = |member: &Member| !matches!(member, Member::Key(key) if matches!(key.fate, Fate::Removed(_)));
    let siblings =
        table.members(prefix).filter(|(_, member)| current(member)).map(|(name, _)| name);
    if let Some(name) = nearest(written, siblings) {
        return Some(format!("did you mean `{name}`?"));
    }
    let mut honoured_first: Vec<_> =
        table.keys.iter().filter(|key| current(&Member::Key(key))).collect();
    honoured_first.sort_by_key(|key| !matches!(key.fate, Fate::Honoured));
    if let Some(key) = honoured_first.iter().find(|key| key.path.rsplit('.').next() == Some(&lower))
    {
        return Some(format!("it belongs elsewhere: did you mean `{}`?", nested(key.path)));
    }
    let holder = table
        .keys
        .iter()
        .find(|key| matches!(key.kind, Kind::Records(inner) if inner.get(&lower).is_some()))?;
    Some(format!("it belongs inside `{} {{ … }}`", holder.path))
}

/// `ports.http` as HCL: `ports { http = … }`.
pub(crate) fn nested(path: &str) -> String {
    format!("{} = …{}", path.replace('.', " { "), " }".repeat(path.matches('.').count()))
}
