//! Go's durations: `1h30m`, `250ms`, `.5s`.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const MICROSECOND: u128 = 1_000;
const MILLISECOND: u128 = 1_000_000;
const SECOND: u128 = 1_000_000_000;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("invalid duration {0:?}: write a number and a unit, such as \"30s\" or \"1h30m\"")]
    Malformed(String),
    #[error("missing unit in duration {0:?}: add one, as in \"{0}s\"")]
    MissingUnit(String),
    #[error("unknown unit {unit:?} in duration {text:?}: use ns, us, ms, s, m or h")]
    UnknownUnit { text: String, unit: String },
    #[error("duration {0:?} is negative")]
    Negative(String),
    #[error("duration {0:?} is longer than the limit of 292 years")]
    TooLong(String),
}

/// Parses what Go's `time.ParseDuration` does, except that nothing here has a use for a negative.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let trimmed = text.trim();
    let mut rest = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let mut nanos: u128 = 0;
    loop {
        let (number, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after, |c| !c.is_ascii_digit() && c != '.');
        nanos = nanos.saturating_add(term(text, number, unit)?);
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    match i64::try_from(nanos) {
        Err(_) => Err(DurationError::TooLong(text.into())),
        Ok(1..) if trimmed.starts_with('-') => Err(DurationError::Negative(text.into())),
        Ok(nanos) => Ok(Duration::from_nanos(nanos.unsigned_abs())),
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn term(text: &str, number: &str, unit: &str) -> Result<u128, DurationError> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return Err(DurationError::Malformed(text.into()));
    }
    let scale = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        "" => return Err(DurationError::MissingUnit(text.into())),
        _ => return Err(DurationError::UnknownUnit { text: text.into(), unit: unit.into() }),
    };
    let digit = |byte: u8| u128::from(byte - b'0');
    let whole = whole.bytes().fold(0u128, |n, b| n.saturating_mul(10).saturating_add(digit(b)));
    let fraction = fraction.bytes().rev().fold(0, |n, b| (n + digit(b) * scale) / 10);
    Ok(whole.saturating_mul(scale).saturating_add(fraction))
}

/// Prints as Go does: `1m0s`, `1.5s`, `250ms`.
pub fn format(duration: Duration) -> String {
    GoDuration(duration).to_string()
}

/// A duration that is written as Go's text, and read from that or from a number of nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(pub Duration);

impl GoDuration {
    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    /// Go has no absent duration: zero stands for it.
    pub fn non_zero(self) -> Option<Duration> {
        Some(self.0).filter(|duration| !duration.is_zero())
    }
}

impl From<Duration> for GoDuration {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for GoDuration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text).map(Self)
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.as_nanos();
        match nanos {
            0 => f.write_str("0s"),
            1..MICROSECOND => write!(f, "{nanos}ns"),
            MICROSECOND..MILLISECOND => decimal(f, nanos, MICROSECOND, "\u{b5}s"),
            MILLISECOND..SECOND => decimal(f, nanos, MILLISECOND, "ms"),
            SECOND.. => {
                if nanos >= HOUR {
                    write!(f, "{}h", nanos / HOUR)?;
                }
                if nanos >= MINUTE {
                    write!(f, "{}m", nanos % HOUR / MINUTE)?;
                }
                decimal(f, nanos % MINUTE, SECOND, "s")
            }
        }
    }
}

fn decimal(f: &mut fmt::Formatter<'_>, nanos: u128, scale: u128, unit: &str) -> fmt::Result {
    write!(f, "{}", nanos / scale)?;
    let mut remainder = nanos % scale;
    if remainder > 0 {
        f.write_char('.')?;
    }
    while remainder > 0 {
        write!(f, "{}", remainder * 10 / scale)?;
        remainder = remainder * 10 % scale;
    }
    f.write_str(unit)
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DurationVisitor)
    }
}

struct DurationVisitor;

impl de::Visitor<'_> for DurationVisitor {
    type Value = GoDuration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration such as \"30s\", or a number of nanoseconds")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<GoDuration, E> {
        if text.is_empty() { Ok(GoDuration::default()) } else { text.parse().map_err(E::custom) }
    }

    fn visit_u64<E: de::Error>(self, nanos: u64) -> Result<GoDuration, E> {
        self.visit_str(&format!("{nanos}ns"))
    }

    fn visit_i64<E: de::Error>(self, nanos: i64) -> Result<GoDuration, E> {
        self.visit_str(&format!("{nanos}ns"))
    }

    fn visit_f64<E: de::Error>(self, nanos: f64) -> Result<GoDuration, E> {
        self.visit_str(&format!("{nanos}ns"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_and_prints_as_go_does() {
        for (text, printed) in [
            ("0", "0s"),
            ("-0s", "0s"),
            ("+5s", "5s"),
            (" 5s ", "5s"),
            (".5s", "500ms"),
            ("5.s", "5s"),
            ("90m", "1h30m0s"),
            ("1m", "1m0s"),
            ("1.5h", "1h30m0s"),
            ("1h2m3.004s", "1h2m3.004s"),
            ("1500us", "1.5ms"),
            ("1\u{b5}s", "1\u{b5}s"),
            ("999ns", "999ns"),
            ("0.0000000019s", "1ns"),
            ("9223372036854775807ns", "2562047h47m16.854775807s"),
        ] {
            assert_eq!(parse(text).map(format).as_deref(), Ok(printed), "{text}");
        }
    }

    #[test]
    fn each_mistake_is_named() {
        let too_long = format!("{}h", "9".repeat(60));
        for (text, cause) in [
            ("", "invalid duration"),
            ("s", "invalid duration"),
            ("1.2.3s", "invalid duration"),
            ("30", "add one, as in \"30s\""),
            ("1d", "unknown unit \"d\""),
            ("-5s", "negative"),
            ("9223372036854775808ns", "292 years"),
            (&too_long, "292 years"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    #[test]
    fn a_json_number_is_nanoseconds() {
        let read: Vec<GoDuration> = serde_json::from_str(r#"[600000000000, 6e11, "10m"]"#).unwrap();
        assert_eq!(read, [GoDuration(Duration::from_secs(600)); 3]);
    }
}
