//! A Service's annotations. One that cannot be followed gets a notice, and the default.

use std::collections::BTreeMap;

use tribune_gostyle::flags::parse_bool;
use tribune_model::{Meta, ReservedKeys, validate_meta};

use crate::PREFIX;
use crate::notices::Notice;

const MAX_NAME_BYTES: usize = 255;

pub struct Annotations<'a> {
    given: &'a BTreeMap<String, String>,
    notices: &'a mut Vec<Notice>,
}

pub fn invalid(key: &str, value: &str, consequence: &str) -> Notice {
    Notice::warning(
        "InvalidAnnotation",
        format!("The annotation {PREFIX}{key}: {value:.200?} {consequence}"),
    )
}

impl<'a> Annotations<'a> {
    pub fn new(given: &'a BTreeMap<String, String>, notices: &'a mut Vec<Notice>) -> Self {
        Self { given, notices }
    }

    pub fn sync(&mut self) -> Option<bool> {
        self.read(
            "service-sync",
            |text| parse_bool(text).ok(),
            "is ignored: write \"true\" or \"false\"",
        )
    }

    pub fn name(&mut self, default: String, earlier: Option<&str>) -> String {
        if !self.given.contains_key("service-name") {
            return default;
        }
        let kept = earlier.map_or(default, String::from);
        let parse = |text: &str| (1..=MAX_NAME_BYTES).contains(&text.len()).then(|| text.into());
        self.read(
            "service-name",
            parse,
            &format!("needs 1 to {MAX_NAME_BYTES} bytes, so the name is {kept}"),
        )
        .unwrap_or(kept)
    }

    pub fn weight(&mut self) -> u16 {
        let parse = |text: &str| text.parse().ok().filter(|weight| *weight > 0);
        self.read("service-weight", parse, "is ignored: give a number from 1 to 65535").unwrap_or(1)
    }

    pub fn tags(&self) -> Vec<String> {
        self.given.get("service-tags").map(|text| crate::split_tags(text)).unwrap_or_default()
    }

    pub fn meta(&mut self) -> Meta {
        let mut meta = Meta::new();
        for (annotation, value) in self.given {
            let Some(key) = annotation.strip_prefix("service-meta-") else { continue };
            let pair = Meta::from([(key.into(), value.clone())]);
            match validate_meta(&pair, ReservedKeys::Refuse) {
                Ok(()) => meta.extend(pair),
                Err(fault) => {
                    self.notices.push(invalid(annotation, value, &format!("is left out: {fault}")))
                }
            }
        }
        meta
    }

    fn read<T>(
        &mut self,
        key: &str,
        parse: impl Fn(&str) -> Option<T>,
        consequence: &str,
    ) -> Option<T> {
        let text = self.given.get(key)?;
        let value = parse(text.trim());
        self.notices.extend(value.is_none().then(|| invalid(key, text, consequence)));
        value
    }
}
