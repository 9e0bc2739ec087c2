//! One log entry, and its two renderings.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use jiff::Timestamp;
use serde_json::Value;
use tracing::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

pub(super) struct Record {
    pub time: Timestamp,
    pub level: Level,
    pub module: Cow<'static, str>,
    pub message: String,
    pub fields: Vec<(&'static str, Value)>,
}

impl Record {
    pub(super) fn new(level: Level, module: impl Into<Cow<'static, str>>, message: String) -> Self {
        Self { time: Timestamp::now(), level, module: module.into(), message, fields: Vec::new() }
    }

    /// Exactly one line, with its newline.
    pub(super) fn render(&self, format: LogFormat) -> String {
        match format {
            LogFormat::Text => {
                format!("{:.3} {:7} {}\n", self.time, format!("[{}]", self.level), self.text())
            }
            LogFormat::Json => self.json() + "\n",
        }
    }

    /// The text line without its time and level.
    pub(super) fn text(&self) -> String {
        let mut text = format!("{}: ", self.module);
        push_escaped(&mut text, &self.message, |_| false);
        if !self.fields.is_empty() {
            text.push(':');
        }
        for (key, value) in &self.fields {
            let _ = write!(text, " {key}=");
            match value {
                Value::String(value) => push_value(&mut text, value),
                other => text.push_str(&other.to_string()),
            }
        }
        text
    }

    pub(super) fn json(&self) -> String {
        let mut object: BTreeMap<_, _> = self.fields.iter().cloned().collect();
        object.insert("@level", self.level.as_str().to_lowercase().into());
        object.insert("@message", self.message.as_str().into());
        object.insert("@module", self.module.as_ref().into());
        object.insert("@timestamp", format!("{:.6}", self.time).into());
        Value::from_iter(object).to_string()
    }
}

fn push_value(text: &mut String, value: &str) {
    let quoted = value
        .contains(|c: char| c.is_whitespace() || is_invisible(c) || matches!(c, '"' | '\\' | '='));
    let quote = if quoted { "\"" } else { "" };
    text.push_str(quote);
    push_escaped(text, value, |c| matches!(c, '"' | '\\'));
    text.push_str(quote);
}

fn push_escaped(text: &mut String, raw: &str, also: fn(char) -> bool) {
    for c in raw.chars() {
        if is_invisible(c) || also(c) {
            text.extend(c.escape_default());
        } else {
            text.push(c);
        }
    }
}

/// Characters that could forge a line, drive a terminal or reorder what it shows.
fn is_invisible(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(
        format: LogFormat,
        level: Level,
        message: &str,
        fields: &[(&'static str, Value)],
    ) -> String {
        let time = "2026-01-02T03:04:05.678Z".parse().unwrap();
        Record { time, fields: fields.to_vec(), ..Record::new(level, "agent.dns", message.into()) }
            .render(format)
    }

    #[test]
    fn text_is_laid_out_as_consuls() {
        let fields = [
            ("address", "127.0.0.1:8600".into()),
            ("tries", 2.into()),
            ("error", "no route".into()),
        ];
        assert_eq!(
            render(LogFormat::Text, Level::INFO, "Started", &fields),
            "2026-01-02T03:04:05.678Z [INFO]  agent.dns: Started: address=127.0.0.1:8600 tries=2 error=\"no route\"\n"
        );
        assert_eq!(
            render(LogFormat::Text, Level::ERROR, "x", &[]),
            "2026-01-02T03:04:05.678Z [ERROR] agent.dns: x\n"
        );
    }

    #[test]
    fn users_text_cannot_forge_a_line_or_a_field() {
        let line = render(
            LogFormat::Text,
            Level::WARN,
            "a\r\nb\u{1b}[2J",
            &[("id", "é\" ok=\\\n\u{202e}".into())],
        );
        let expected = r#"2026-01-02T03:04:05.678Z [WARN]  agent.dns: a\r\nb\u{1b}[2J: id="é\" ok=\\\n\u{202e}""#;
        assert_eq!(line, format!("{expected}\n"));
    }

    #[test]
    fn json_keeps_the_types_of_fields() {
        assert_eq!(
            render(LogFormat::Json, Level::WARN, "a\nb", &[("tries", 2.into())]),
            concat!(
                r#"{"@level":"warn","@message":"a\nb","@module":"agent.dns","#,
                r#""@timestamp":"2026-01-02T03:04:05.678000Z","tries":2}"#,
                "\n"
            )
        );
    }
}
