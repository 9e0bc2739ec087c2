//! A line for each request or connection that a proxy carries.

use crate::Opaque;
use crate::encoding::{records, word_enum};

word_enum!(#[derive(Default)] LogSink, "access log type" {
    #[default]
    Stdout = "stdout" | "",
    Stderr = "stderr",
    File = "file",
});

records! {
    pub struct AccessLogs {
        pub enabled: bool,
        /// Leaves out the connections that a listener turns away.
        pub disable_listener_logs: bool,
        #[serde(rename = "Type")]
        pub sink: LogSink,
        pub path: String,
        #[serde(rename = "JSONFormat")]
        pub json_format: String,
        pub text_format: String,
    }
}

impl AccessLogs {
    /// `None` without a `JSONFormat`.
    pub fn fields(&self) -> Result<Option<Opaque>, String> {
        super::options::json_object("AccessLogs.JSONFormat", &self.json_format)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if (self.sink == LogSink::File) == self.path.is_empty() {
            Err("AccessLogs take a Path exactly if their Type is file".into())
        } else if self.fields()?.is_some() && !self.text_format.is_empty() {
            Err("give AccessLogs only one of JSONFormat and TextFormat".into())
        } else {
            let mut formats = [&self.text_format, &self.json_format].into_iter();
            formats
                .try_for_each(|it| super::syntax::check_variables(it))
                .map_err(|it| format!("in AccessLogs, {it}"))
        }
    }
}
