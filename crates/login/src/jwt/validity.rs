//! Whether a signed token is for us, and for now.

use std::time::Duration;

use serde_json::Value;
use tribune_gostyle::duration;

pub(crate) struct Validity {
    pub issuer: Option<String>,
    pub audiences: Vec<String>,
    /// `ExpirationLeeway`: how long a token without `exp` lasts.
    pub after_start: Duration,
    /// `NotBeforeLeeway`: how long before `exp` a token with no other time is good.
    pub before_end: Duration,
    pub clock_skew: Duration,
}

impl Validity {
    /// `provider` is the issuer found by OIDC discovery, and `now` counts from 1970.
    pub fn check(
        &self,
        claims: &Value,
        provider: Option<&str>,
        now: Duration,
    ) -> Result<(), String> {
        self.check_times(claims, provider.is_some(), now.as_secs_f64())?;
        for expected in self.issuer.as_deref().into_iter().chain(provider) {
            if claims["iss"] != expected {
                return Err(format!("the token has the wrong issuer; `iss` must be {expected:?}"));
            }
        }
        self.check_audience(&claims["aud"], provider.is_some())
    }

    fn check_times(&self, claims: &Value, is_oidc: bool, now: f64) -> Result<(), String> {
        let start = [time(claims, "nbf")?, time(claims, "iat")?].into_iter().flatten();
        let (start, end, note) = match (start.reduce(f64::max), time(claims, "exp")?) {
            (Some(start), Some(end)) => (start, end, ""),
            (None, Some(end)) if is_oidc => (f64::MIN, end, ""),
            (None, Some(end)) => {
                let note = "; having no `nbf` or `iat`, it starts NotBeforeLeeway before its `exp`";
                (end - self.before_end.as_secs_f64(), end, note)
            }
            (Some(start), None) if !is_oidc => {
                let note = "; having no `exp`, it lasts for ExpirationLeeway";
                (start, start + self.after_start.as_secs_f64(), note)
            }
            (_, None) => return Err("the token never expires; give it an `exp` claim".to_owned()),
        };
        let skew = self.clock_skew.as_secs_f64();
        let span = |seconds: f64| duration::format(Duration::from_secs((seconds as u32).into()));
        if now - skew > end {
            Err(format!("the token expired {} ago{note}", span(now - end)))
        } else if now + skew < start {
            Err(format!("the token is not yet valid, for another {}{note}", span(start - now)))
        } else {
            Ok(())
        }
    }

    fn check_audience(&self, claim: &Value, is_oidc: bool) -> Result<(), String> {
        let audiences = match claim {
            Value::Null => &[],
            Value::Array(many) => many.as_slice(),
            one => std::slice::from_ref(one),
        };
        match self.audiences.as_slice() {
            // Every ID token has an audience, so Consul asks for none to be bound with discovery.
            [] if is_oidc || audiences.is_empty() => Ok(()),
            [] => Err("the token has an audience; add it to the method's BoundAudiences".into()),
            bound if bound.iter().any(|ours| audiences.iter().any(|its| its == ours)) => Ok(()),
            bound => Err(format!("the token has the wrong audience; `aud` needs one of {bound:?}")),
        }
    }
}

fn time(claims: &Value, name: &str) -> Result<Option<f64>, String> {
    match &claims[name] {
        Value::Null => Ok(None),
        Value::Number(seconds) => Ok(seconds.as_f64()),
        _ => Err(format!("the token's `{name}` is not a number of seconds")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_leeway_ends_on_its_second() {
        let validity = Validity {
            issuer: None,
            audiences: Vec::new(),
            after_start: Duration::from_secs(100),
            before_end: Duration::from_secs(200),
            clock_skew: Duration::from_secs(10),
        };
        for (claims, first, last) in [
            (json!({"nbf": 1000, "exp": 2000}), 990, 2010),
            (json!({"nbf": 1000, "iat": 1500, "exp": 2000}), 1490, 2010),
            (json!({"iat": 1000}), 990, 1110),
            (json!({"exp": 2000}), 1790, 2010),
        ] {
            let at = |now| validity.check(&claims, None, Duration::from_secs(now));
            assert!(at(first - 1).unwrap_err().contains("not yet valid, for another 11s"));
            assert_eq!((at(first), at(last)), (Ok(()), Ok(())), "{claims}");
            assert!(at(last + 1).unwrap_err().contains("expired 11s ago"));
        }
    }
}
