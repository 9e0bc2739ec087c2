//! Watches: what each follows, and whom it tells.

use std::time::Duration;

use tribune_filter::{Filter, FilterError};
use tribune_model::{
    Check, HttpHandler, Instance, Node, Placement, WatchHandler, WatchPlan, WatchTarget,
};

use super::Builder;
use super::checks::{headers, status};
use crate::Watch;
use crate::finding::{Findings, Location};
use crate::settings::Settings;

/// The keys that only some types take, by type.
const PARAMETERS: &[(&str, &[&str])] = &[
    ("key", &["key", "stale"]),
    ("keyprefix", &["prefix", "stale"]),
    ("services", &["filter", "stale"]),
    ("nodes", &["filter", "stale"]),
    ("service", &["service", "tag", "passingonly", "filter", "stale"]),
    ("checks", &["service", "state", "filter", "stale"]),
    ("event", &["name"]),
    ("agent_service", &["service_id"]),
    ("connect_roots", &["stale"]),
    ("connect_leaf", &["service"]),
];

impl Builder<'_> {
    pub(super) fn watches(&mut self, datacenter: &str) -> Vec<Watch> {
        let read = |(watch, at)| {
            let mut reader = Reader { watch, at, findings: self.findings };
            let (plan, handler) = (reader.plan(datacenter), reader.handler());
            Some(Watch { plan: plan?, handler: handler? })
        };
        self.settings.records("watches").filter_map(read).collect()
    }
}

struct Reader<'a> {
    watch: &'a Settings,
    at: &'a Location,
    findings: &'a mut Findings,
}

impl Reader<'_> {
    fn plan(&mut self, own_datacenter: &str) -> Option<WatchPlan> {
        let datacenter = self.watch.text("datacenter").map(str::to_lowercase);
        if datacenter.as_ref().is_some_and(|name| name != own_datacenter) {
            let message = "watching another datacenter needs federation, which this build lacks";
            self.findings.cannot_start(
                self.watch.at("datacenter"),
                message,
                "remove `datacenter` to watch this one",
            );
        }
        let (target, filter) = (self.target()?, self.optional("filter"));
        if let Some(error) = filter.as_ref().and_then(|filter| filter_error(&target, filter)) {
            return self.refuse(
                "filter",
                "this filter is invalid",
                &format!("at column {}: {}", error.column, error.message),
            );
        }
        Some(WatchPlan {
            target,
            datacenter,
            token: self.optional("token"),
            stale: self.watch.is_on("stale"),
            filter,
        })
    }

    fn target(&mut self) -> Option<WatchTarget> {
        let kind = self.required("type", "a watch")?;
        let (_, own) = PARAMETERS.iter().find(|(name, _)| *name == kind)?;
        let what = format!("a watch of type {kind}");
        for (key, _) in self.watch.iter() {
            if !own.contains(&key.path)
                && PARAMETERS.iter().any(|(_, keys)| keys.contains(&key.path))
            {
                let fix =
                    format!("remove it, or change the type; this one takes {}", own.join(", "));
                self.refuse::<()>(key.path, &format!("{what} takes no `{}`", key.path), &fix);
            }
        }
        Some(match kind.as_str() {
            "key" => WatchTarget::Key(self.required("key", &what)?),
            "keyprefix" => WatchTarget::KeyPrefix(self.required("prefix", &what)?),
            "services" => WatchTarget::Services,
            "nodes" => WatchTarget::Nodes,
            "service" => WatchTarget::Service {
                name: self.required("service", &what)?,
                tags: self.watch.texts("tag").into_iter().filter(|tag| !tag.is_empty()).collect(),
                passing_only: self.watch.is_on("passingonly"),
            },
            "checks" => match (self.optional("service"), self.watch.text("state")) {
                (Some(_), Some(_)) => {
                    self.refuse("state", "`service` and `state` exclude each other", "keep one")?
                }
                (Some(service), None) => WatchTarget::ServiceChecks(service),
                (None, state) => WatchTarget::Checks(state.and_then(status)),
            },
            "event" => WatchTarget::Event(self.optional("name")),
            "connect_roots" => WatchTarget::Roots,
            "connect_leaf" => WatchTarget::Leaf(self.required("service", &what)?),
            _ => WatchTarget::AgentService(self.required("service_id", &what)?),
        })
    }

    fn handler(&mut self) -> Option<WatchHandler> {
        let http = self.watch.text("handler_type") == Some("http");
        if !http
            && let Some((key, _)) =
                self.watch.iter().find(|(key, _)| key.path.starts_with("http_handler_config."))
        {
            return self.refuse(
                key.path,
                "`http_handler_config` is only for HTTP handlers",
                "add `handler_type = \"http\"`",
            );
        }
        let args = Some(self.watch.texts("args")).filter(|args| !args.is_empty());
        match (args, self.optional("handler"), http) {
            (Some(args), None, false) => Some(WatchHandler::Program(args)),
            (None, Some(command), false) => Some(WatchHandler::Shell(command)),
            (None, None, true) => self.http_handler().map(WatchHandler::Http),
            (None, None, false) => self.refuse(
                "args",
                "this watch has no handler",
                "add `args`, with a program and its arguments",
            ),
            _ => self.refuse(
                "args",
                "this watch has several handlers",
                "keep one of `args`, `handler` and the HTTP one",
            ),
        }
    }

    fn http_handler(&mut self) -> Option<HttpHandler> {
        let url = self.required("http_handler_config.path", "an HTTP handler")?;
        if !["http://", "https://"].iter().any(|scheme| url.to_lowercase().starts_with(scheme)) {
            let fix = "write it like \"http://127.0.0.1:8000/changed\"";
            return self.refuse(
                "http_handler_config.path",
                "the handler's `path` is not a whole URL",
                fix,
            );
        }
        let timeout =
            self.watch.duration("http_handler_config.timeout").filter(|timeout| !timeout.is_zero());
        Some(HttpHandler {
            url,
            method: self.watch.text("http_handler_config.method").unwrap_or("POST").to_uppercase(),
            headers: headers(self.watch, "http_handler_config.header"),
            timeout: timeout.unwrap_or(Duration::from_secs(10)),
            tls_skip_verify: self.watch.is_on("http_handler_config.tls_skip_verify"),
        })
    }

    fn optional(&self, path: &str) -> Option<String> {
        self.watch.text(path).map(str::to_owned)
    }

    fn required(&mut self, path: &str, what: &str) -> Option<String> {
        self.optional(path)
            .or_else(|| self.refuse(path, &format!("{what} needs `{path}`"), "add it"))
    }

    /// Reports an error at `path`, or at the watch if that is not set, and gives nothing.
    fn refuse<T>(&mut self, path: &str, message: &str, fix: &str) -> Option<T> {
        self.findings.error(self.watch.at(path).unwrap_or(self.at), message, fix);
        None
    }
}

/// Tries a filter against the rows that the watched endpoint returns.
fn filter_error(target: &WatchTarget, text: &str) -> Option<FilterError> {
    match target {
        WatchTarget::Services => Filter::<Placement>::compile(text).err(),
        WatchTarget::Nodes => Filter::<Node>::compile(text).err(),
        WatchTarget::Service { .. } => Filter::<Instance>::compile(text).err(),
        WatchTarget::ServiceChecks(_) | WatchTarget::Checks(_) => {
            Filter::<Check>::compile(text).err()
        }
        _ => None,
    }
}
