//! `service-router`: which service takes a request, by its path, method, headers and query.

use tribune_gostyle::GoDuration;

use crate::encoding::records;
use crate::mesh::http::check_path;
use crate::mesh::{at, check_reference};
use crate::{DefaultTenant, HeaderChanges, Nanoseconds, RequestMatch, Retries};

const MAX_ROUTES: usize = 1024;

records! {
    pub struct ServiceRouter {
        /// The first that matches decides. Any other request goes on to the service itself.
        pub routes: Vec<Route>,
    }

    pub struct Route {
        #[serde(rename = "Match")]
        pub condition: RouteMatch,
        pub destination: RouteDestination,
    }

    pub struct RouteMatch {
        #[serde(rename = "HTTP")]
        pub http: RequestMatch,
    }

    pub struct RouteDestination {
        /// Empty is the router's own.
        pub service: String,
        pub service_subset: String,
        pub prefix_rewrite: String,
        #[schemars(with = "Nanoseconds")]
        pub request_timeout: GoDuration,
        #[schemars(with = "Nanoseconds")]
        pub idle_timeout: GoDuration,
        pub num_retries: u32,
        pub retry_on: Vec<String>,
        pub retry_on_status_codes: Vec<u32>,
        pub retry_on_connect_failure: bool,
        pub request_headers: HeaderChanges,
        pub response_headers: HeaderChanges,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }
}

impl ServiceRouter {
    pub(crate) fn normalize(&mut self) -> Result<(), String> {
        if self.routes.len() > MAX_ROUTES {
            return Err(format!("a router may have {MAX_ROUTES} routes"));
        }
        let mut routes = self.routes.iter_mut().enumerate();
        routes.try_for_each(|(position, route)| route.normalize().map_err(at("Routes", position)))
    }
}

impl Route {
    fn normalize(&mut self) -> Result<(), String> {
        let (http, to) = (&mut self.condition.http, &self.destination);
        http.normalize()?;
        check_reference(&to.service)?;
        check_path(&to.prefix_rewrite)?;
        if !to.prefix_rewrite.is_empty()
            && http.path_exact.is_empty()
            && http.path_prefix.is_empty()
        {
            return Err("PrefixRewrite needs a PathExact or a PathPrefix to replace".into());
        }
        to.retries().validate()?;
        to.request_headers.validate().and(to.response_headers.validate())
    }
}

impl RouteDestination {
    pub fn retries(&self) -> Retries {
        Retries {
            num_retries: self.num_retries,
            retry_on: self.retry_on.clone(),
            retry_on_status_codes: self.retry_on_status_codes.clone(),
            retry_on_connect_failure: self.retry_on_connect_failure,
        }
    }
}
