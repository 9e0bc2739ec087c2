//! How a proxy chooses among a service's instances.

use crate::Nanoseconds;
use crate::encoding::{is_default, or_if_unset, records, word_enum};
use crate::mesh::at;
use crate::mesh::http::check_header_name;

/// Envoy's least, unless it is given another, and its most.
const RING_SIZES: (u64, u64) = (1024, 8 << 20);

word_enum!(#[derive(Default)] BalancingPolicy, "load balancing policy" {
    #[default]
    Unset = "",
    RoundRobin = "round_robin",
    Random = "random",
    LeastRequest = "least_request",
    RingHash = "ring_hash",
    Maglev = "maglev",
});

word_enum!(#[derive(Default)] HashField, "field to hash" {
    #[default]
    Unset = "",
    Header = "header",
    Cookie = "cookie",
    QueryParameter = "query_parameter",
});

records! {
    pub struct LoadBalancer {
        pub policy: BalancingPolicy,
        pub ring_hash_config: RingHash,
        pub least_request_config: LeastRequest,
        pub hash_policies: Vec<HashPolicy>,
    }

    pub struct RingHash {
        pub minimum_ring_size: u64,
        pub maximum_ring_size: u64,
    }

    pub struct LeastRequest {
        pub choice_count: u32,
    }

    pub struct HashPolicy {
        pub field: HashField,
        pub field_value: String,
        pub cookie_config: Cookie,
        #[serde(rename = "SourceIP")]
        pub source_ip: bool,
        /// If this gives a hash, those after it are not tried.
        pub terminal: bool,
    }

    /// With a `ttl`, or for a `session`, the proxy sets it if a request has none.
    pub struct Cookie {
        pub session: bool,
        #[serde(rename = "TTL")]
        pub ttl: Nanoseconds,
        pub path: String,
    }
}

impl LoadBalancer {
    pub fn hashes(&self) -> bool {
        matches!(self.policy, BalancingPolicy::RingHash | BalancingPolicy::Maglev)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let (ring, least) = (&self.ring_hash_config, &self.least_request_config);
        let smallest = or_if_unset(&ring.minimum_ring_size, &RING_SIZES.0);
        if !is_default(ring) && self.policy != BalancingPolicy::RingHash {
            Err("RingHashConfig needs the Policy ring_hash".into())
        } else if !(smallest..=RING_SIZES.1)
            .contains(&or_if_unset(&ring.maximum_ring_size, &RING_SIZES.1))
        {
            Err(format!("MaximumRingSize must be from MinimumRingSize to {}", RING_SIZES.1))
        } else if !is_default(least) && self.policy != BalancingPolicy::LeastRequest {
            Err("LeastRequestConfig needs the Policy least_request".into())
        } else if least.choice_count == 1 {
            Err("ChoiceCount must be at least 2".into())
        } else if !self.hash_policies.is_empty() && !self.hashes() {
            Err("HashPolicies need the Policy ring_hash or maglev".into())
        } else {
            let mut policies = self.hash_policies.iter().enumerate();
            policies
                .try_for_each(|(position, it)| it.validate().map_err(at("HashPolicies", position)))
        }
    }
}

impl HashPolicy {
    fn validate(&self) -> Result<(), String> {
        let (has_field, cookie) = (self.field != HashField::Unset, &self.cookie_config);
        if has_field == self.source_ip || has_field == self.field_value.is_empty() {
            Err("give either a Field and its FieldValue, or SourceIP".into())
        } else if !is_default(cookie) && self.field != HashField::Cookie {
            Err("CookieConfig needs the Field cookie".into())
        } else if cookie.session && !cookie.ttl.0.is_zero() {
            Err("a session cookie has no TTL".into())
        } else if self.field == HashField::Header {
            check_header_name(self.field_value.trim_start_matches(':'))
        } else {
            Ok(())
        }
    }
}
