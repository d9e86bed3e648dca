//! Requests and responses on their way through.

use std::error::Error;

use std::pin::Pin;
use std::task::{Context, Poll};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use pinfold_policy::RemoteAccess;

use crate::mask::Secrets;
use crate::path::NormalPath;

pub(crate) type BodyError = Box<dyn Error + Send + Sync>;
pub(crate) type Body = UnsyncBoxBody<Bytes, BodyError>;
pub(crate) type Response = hyper::Response<Body>;

/// A scheme, a host and a port.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) is_secure: bool,
    /// As `normal_host` gives it.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Site {
    pub(crate) fn of(url: &url::Url) -> Option<Self> {
        let is_secure = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        Some(Self {
            is_secure,
            host: pinfold_policy::normal_host(url.host_str()?)?,
            port: url.port_or_known_default()?,
        })
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.is_secure { "https" } else { "http" }
    }

    /// The host, with any port that is not the scheme's own.
    pub(crate) fn label(&self) -> String {
        let host = if self.host.contains(':') {
            format!("[{}]", self.host)
        } else {
            self.host.clone()
        };
        match (self.is_secure, self.port) {
            (true, 443) | (false, 80) => host,
            (_, port) => format!("{host}:{port}"),
        }
    }
}

/// A request without its body.
#[derive(Clone)]
pub(crate) struct Head {
    pub(crate) site: Site,
    /// The host and port as they were spelled, since `localhost` and `127.0.0.1` are one site.
    pub(crate) authority: String,
    pub(crate) method: Method,
    pub(crate) path: NormalPath,
    pub(crate) query: Option<String>,
    pub(crate) headers: HeaderMap,
}

impl Head {
    /// A request of the broker's own.
    pub(crate) fn to(url: &url::Url, method: Method, headers: HeaderMap) -> Result<Self, Stop> {
        let site = Site::of(url)
            .ok_or_else(|| Stop::failed("The server has named an address that is not HTTP."))?;
        // A signed address holds only as it is written.
        let path = NormalPath {
            wire: url.path().into(),
            decoded: url.path().into(),
        };
        let authority = url[url::Position::BeforeHost..url::Position::AfterPort].into();
        Ok(Self {
            site,
            authority,
            method,
            path,
            query: url.query().map(Into::into),
            headers,
        })
    }

    pub(crate) fn url(&self) -> String {
        let query = self
            .query
            .as_ref()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        format!(
            "{}://{}{}{query}",
            self.site.scheme(),
            self.authority,
            self.path.wire
        )
    }

    pub(crate) fn only_reads(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    /// Whether the body is other than it seems.
    pub(crate) fn is_encoded(&self) -> bool {
        self.headers.contains_key(header::CONTENT_ENCODING)
    }

    /// Puts a credential's headers in.
    pub(crate) fn sign(&mut self, login: &Login) {
        for name in login.headers.keys() {
            self.headers.remove(name);
        }
        self.headers.extend(login.headers.clone());
    }
}

/// A credential, ready to be sent.
#[derive(Clone, Default)]
pub(crate) struct Login {
    /// What the ledger calls it. Empty for none.
    pub(crate) name: String,
    pub(crate) headers: HeaderMap,
    pub(crate) secrets: Secrets,
}

impl Login {
    /// `also_secret`: what is in the headers in another form.
    pub(crate) fn new<'a>(
        name: &str,
        fields: impl IntoIterator<Item = (&'a str, &'a str)>,
        also_secret: &[&'a str],
    ) -> Result<Self, Stop> {
        let (mut headers, mut secrets) = (HeaderMap::new(), also_secret.to_vec());
        for (field, value) in fields {
            let (Ok(field), Ok(mut parsed)) = (
                HeaderName::try_from(field.trim()),
                HeaderValue::try_from(value.trim()),
            ) else {
                return Err(Stop::failed(format!(
                    "The credential {name} holds what no HTTP header can."
                )));
            };
            parsed.set_sensitive(true);
            secrets.extend(
                value
                    .split_whitespace()
                    .last()
                    .filter(|_| !field.as_str().starts_with("content-") && field != header::ACCEPT),
            );
            headers.append(field, parsed);
        }
        Ok(Self {
            name: name.into(),
            headers,
            secrets: Secrets::of(secrets),
        })
    }

    pub(crate) fn basic(name: &str, user: &str, password: &str) -> Result<Self, Stop> {
        let value = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        );
        // Some forges take a token as the user's name.
        Self::new(
            name,
            [("authorization", &*value)],
            &[if password.is_empty() { user } else { password }],
        )
    }
}

/// Why a request gets no answer from its server.
#[derive(Debug, Clone)]
pub(crate) enum Stop {
    /// It may not be sent. An approval of the access, if there is one, would let it.
    Refused(String, Option<RemoteAccess>),
    /// It cannot be sent.
    Failed(String),
}

impl Stop {
    pub(crate) fn refused(cause: impl Into<String>) -> Self {
        Self::Refused(cause.into(), None)
    }

    pub(crate) fn failed(cause: impl Into<String>) -> Self {
        Self::Failed(cause.into())
    }

    pub(crate) fn cause(&self) -> &str {
        match self {
            Self::Refused(cause, _) | Self::Failed(cause) => cause,
        }
    }

    /// Git shows a plain text as it is, and `gh` the `message` of JSON.
    pub(crate) fn to_response(&self, wants_json: bool) -> Response {
        let status = match self {
            Self::Refused(..) => StatusCode::FORBIDDEN,
            Self::Failed(_) => StatusCode::BAD_GATEWAY,
        };
        let text = format!("Pinfold: {}", self.cause());
        match wants_json {
            true => answer(
                status,
                "application/json",
                serde_json::json!({"message": text}).to_string(),
            ),
            false => answer(status, "text/plain; charset=utf-8", text + "\n"),
        }
    }
}

pub(crate) fn answer(
    status: StatusCode,
    kind: &'static str,
    content: impl Into<Bytes>,
) -> Response {
    let mut response = Response::new(whole(content));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

pub(crate) fn whole(content: impl Into<Bytes>) -> Body {
    Full::new(content.into())
        .map_err(BodyError::from)
        .boxed_unsync()
}

/// What a command sends. If nobody wants the rest, it is still read: a client whose stream is reset
/// may never show the answer.
pub(crate) struct RequestBody(pub(crate) Option<Incoming>);

impl hyper::body::Body for RequestBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        match &mut self.0 {
            Some(body) => Pin::new(body).poll_frame(context).map_err(Into::into),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        if let Some(mut body) = self
            .0
            .take()
            .filter(|body| !hyper::body::Body::is_end_stream(body))
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { while let Some(Ok(_)) = body.frame().await {} });
        }
    }
}

/// A body that has to be looked at, or sent twice.
pub(crate) async fn collect(mut body: Body) -> Result<Bytes, Stop> {
    const MAX_SIZE: usize = 16 << 20;
    let mut all = Vec::new();
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) if all.len() < MAX_SIZE => all.extend(frame.into_data().unwrap_or_default()),
            _ => {
                return Err(Stop::failed(
                    "The message was cut short, or is larger than 16 MiB.",
                ));
            }
        }
    }
    Ok(all.into())
}

/// Removes the headers that are about one connection.
pub(crate) fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let listed: Vec<String> = listed
        .flat_map(|names| names.split(','))
        .map(|name| name.trim().into())
        .collect();
    let fixed = [
        "connection",
        "keep-alive",
        "proxy-connection",
        "proxy-authorization",
        "transfer-encoding",
        "upgrade",
        "expect",
        "host",
        "alt-svc",
    ];
    for name in fixed.into_iter().chain(listed.iter().map(String::as_str)) {
        headers.remove(name);
    }
}
