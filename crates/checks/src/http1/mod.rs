//! The HTTP probe: 2xx passes, 429 warns, and anything else is critical.

mod hop;

use http::response::Parts;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::ext::ReasonPhrase;
use hyper_util::rt::TokioIo;
use tribune_model::{HttpProbe, Status};

use self::hop::{Hop, redirect_location, without_password};
use crate::net::driving;
use crate::tail::Tail;
use crate::{Attempt, Failure, Outcome};

const MAX_REDIRECTS: usize = 10;
/// Past this, the connection is closed and the status line decides.
const MAX_BODY: u64 = 8 << 20;

enum Reply {
    Redirect(Box<Hop>),
    Final(Parts, Tail),
}

impl Attempt<'_> {
    pub(crate) async fn http(&self, probe: &HttpProbe) -> Result<Outcome, Failure> {
        let url = without_password(&probe.url);
        let step = |url: &str| format!("{} {url:?}", title_case(&probe.method));
        let mut hop = Hop::first(probe).map_err(|failure| failure.during(step(&url)))?;
        for _ in 0..=MAX_REDIRECTS {
            match self.send(probe, &hop).await.map_err(|failure| failure.during(step(hop.url())))? {
                Reply::Redirect(next) => hop = *next,
                Reply::Final(head, body) => {
                    let status = match head.status.as_u16() {
                        200..=299 => Status::Passing,
                        429 => Status::Warning,
                        _ => Status::Critical,
                    };
                    let (method, line, body) =
                        (&probe.method, status_line(&head), body.into_text());
                    return Ok(Outcome {
                        status,
                        output: format!("HTTP {method} {url}: {line} Output: {body}"),
                    });
                }
            }
        }
        Err(Failure(format!("stopped after {MAX_REDIRECTS} redirects")).during(step(&url)))
    }

    async fn send(&self, probe: &HttpProbe, hop: &Hop) -> Result<Reply, Failure> {
        let request = hop.request()?;
        let stream =
            self.connect(&hop.address(), hop.is_https().then_some(&probe.tls), None).await?;
        let (mut sender, connection) = http1::Builder::new()
            .title_case_headers(true)
            // Go's client reads these, so services that send them are healthy today.
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .max_headers(1000)
            .handshake(TokioIo::new(stream))
            .await?;
        let exchange = async {
            let response = self
                .within("awaiting headers", async { Ok(sender.send_request(request).await?) })
                .await?;
            let (head, body) = response.into_parts();
            match redirect_location(&head).filter(|_| !probe.disable_redirects) {
                Some(location) => {
                    Ok(Reply::Redirect(Box::new(hop.redirect(head.status, &location)?)))
                }
                None => Ok(Reply::Final(head, self.read(body).await)),
            }
        };
        driving(connection, exchange).await
    }

    /// As in Consul, a body that breaks off or is late does not change the verdict.
    async fn read(&self, mut body: Incoming) -> Tail {
        let mut tail = Tail::new(self.output_max_size);
        let copy = async {
            while tail.seen() < MAX_BODY
                && let Some(Ok(frame)) = body.frame().await
            {
                tail.push(&frame.into_data().unwrap_or_default());
            }
        };
        let _ = tokio::time::timeout_at(self.deadline, copy).await;
        tail
    }
}

/// With the server's own phrase, which hyper keeps only when it is not the usual one.
fn status_line(head: &Parts) -> String {
    let phrase = match head.extensions.get::<ReasonPhrase>() {
        Some(phrase) => String::from_utf8_lossy(phrase.as_bytes()),
        None => head.status.canonical_reason().unwrap_or_default().into(),
    };
    format!("{} {phrase:.128}", head.status.as_u16())
}

fn title_case(method: &str) -> String {
    method
        .char_indices()
        .map(|(index, c)| if index == 0 { c } else { c.to_ascii_lowercase() })
        .collect()
}
