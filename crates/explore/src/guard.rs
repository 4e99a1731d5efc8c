//! Who is answered.
//!
//! Other users of this machine can reach the port, and so can any site that the browser has open. The token in the
//! path keeps both out. The check of `Host` also stops a site whose name has been pointed at 127.0.0.1.

use std::io;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const REFUSAL: &str = "Open the address that `vacsim explore` printed. It is new each time the command starts.";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) struct Guard {
    port: u16,
    token: String,
}

impl Guard {
    pub(crate) fn new(port: u16) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        Ok(Self { port, token: format!("{:032x}", u128::from_le_bytes(random)) })
    }

    /// The start of every path.
    pub(crate) fn prefix(&self) -> String {
        format!("/{}/", self.token)
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.prefix())
    }

    fn is_own(&self, authority: &str) -> bool {
        // Browsers leave port 80 out.
        let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
        ["127.0.0.1", "localhost"].contains(&host) && port.parse() == Ok(self.port)
    }

    fn admits(&self, request: &Request) -> bool {
        let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let token = request.uri().path().split('/').nth(1).unwrap_or_default();
        bool::from(token.as_bytes().ct_eq(self.token.as_bytes()))
            && text(header::HOST).is_some_and(|host| self.is_own(host))
            && text(header::ORIGIN)
                .is_none_or(|origin| origin.strip_prefix("http://").is_some_and(|it| self.is_own(it)))
    }
}

pub(crate) async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response =
        if guard.admits(&request) { next.run(request).await } else { (StatusCode::FORBIDDEN, REFUSAL).into_response() };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
