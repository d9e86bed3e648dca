//! Takes the command's connections, and sends each request on its route.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use futures_util::future::try_join;
use http_body_util::BodyExt;

use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use pinfold_policy::Policy;
use rustls::ServerConfig;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::declared::{self, Declared};
use crate::exchange::{Exchange, Masking, locked};
use crate::forge::{self, Forges};
use crate::git::{self, Repositories};
use crate::mask::{Secrets, StreamMask};
use crate::message::{
    Body, BodyError, Head, Login, RequestBody, Response, Site, Stop, remove_hop_headers,
};
use crate::outside::Outside;
use crate::path::NormalPath;
use crate::routes::{OWN_HOST, SSH_PORT};
use crate::upstream::Duplex;
use crate::{authority, registry};

const LAST_REQUESTS: std::time::Duration = std::time::Duration::from_secs(20);
/// The first byte of a TLS handshake.
const TLS: u8 = 0x16;
/// With these, a server would act on another method or path than the one that was judged.
const OVERRIDES: [&str; 6] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
];

/// Serves the connections of one command.
pub struct Broker {
    runtime: Runtime,
    server: Arc<Server>,
    /// Ends once no connection holds the server.
    idle: mpsc::Receiver<Infallible>,
}

struct Server {
    exchange: Exchange,
    declared: Declared,
    forges: Forges,
    repositories: Repositories,
    key: Vec<u8>,
    identities: Mutex<HashMap<String, Arc<ServerConfig>>>,
    _busy: mpsc::Sender<Infallible>,
}

impl Broker {
    /// `key` is the one from the command's [`Setup`](crate::Setup).
    pub fn start(policy: Policy, key: Vec<u8>, outside: Arc<dyn Outside>) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let (exchange, (busy, idle)) = (Exchange::new(policy, outside), mpsc::channel(1));
        let (declared, forges, repositories) = (
            Declared::new(&exchange.policy),
            Forges::new(&exchange),
            Repositories::new(&exchange),
        );
        let server = Server {
            exchange,
            declared,
            forges,
            repositories,
            key,
            identities: Mutex::default(),
            _busy: busy,
        };
        Ok(Self {
            runtime,
            server: server.into(),
            idle,
        })
    }

    /// Serves a Unix stream on which the command's connection to this host is relayed.
    pub fn accept(&self, connection: OwnedFd, host: String, port: u16) {
        // A connection that fails has nobody left to tell.
        self.runtime
            .spawn(self.server.clone().serve(connection, host, port));
    }

    /// Lets the last requests go out, once the command has ended.
    pub fn finish(self) {
        let Self {
            runtime,
            server,
            mut idle,
        } = self;
        drop(server);
        let _ = runtime.block_on(async { tokio::time::timeout(LAST_REQUESTS, idle.recv()).await });
        runtime.shutdown_background();
    }
}

impl Server {
    async fn serve(
        self: Arc<Self>,
        connection: OwnedFd,
        host: String,
        port: u16,
    ) -> Result<(), BodyError> {
        let stream = std::os::unix::net::UnixStream::from(connection);
        stream.set_nonblocking(true)?;
        let stream = UnixStream::from_std(stream)?;
        if host == OWN_HOST && port == SSH_PORT {
            return Ok(self.repositories.serve_ssh(&self.exchange, stream).await?);
        }
        let mut stream = BufReader::new(stream);
        let site = Site {
            is_secure: stream.fill_buf().await?.first() == Some(&TLS),
            host,
            port,
        };
        let stream: Box<dyn Duplex> = match site.is_secure {
            true => Box::new(
                tokio_rustls::TlsAcceptor::from(self.identity(&site.host)?)
                    .accept(stream)
                    .await?,
            ),
            false => Box::new(stream),
        };
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().title_case_headers(true);
        let service =
            hyper::service::service_fn(|request| self.clone().answer(site.clone(), request));
        builder
            .serve_connection_with_upgrades(TokioIo::new(stream), service)
            .await
    }

    fn identity(&self, host: &str) -> Result<Arc<ServerConfig>, BodyError> {
        let mut known = locked(&self.identities);
        if !known.contains_key(host) {
            known.insert(
                host.into(),
                authority::server_for(host, &self.exchange.hosts, &self.key)?.into(),
            );
        }
        Ok(known[host].clone())
    }

    async fn answer(
        self: Arc<Self>,
        site: Site,
        mut request: Request<Incoming>,
    ) -> Result<Response, Infallible> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (parts, body) = request.map(|body| RequestBody(Some(body))).into_parts();
        let target = format!(
            "{} {}{:.1000}",
            parts.method,
            site.label(),
            parts.uri.path()
        );
        let accepted = parts
            .headers
            .get(header::ACCEPT)
            .and_then(|value| value.to_str().ok());
        let wants_json = accepted.is_some_and(|kinds| kinds.contains("json"));
        let result = match head_of(site, parts) {
            Ok(head) => self.route(head, body.boxed_unsync()).await,
            Err(stop) => Err(stop),
        };
        Ok(match result {
            Ok(mut response) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                let secrets = response.extensions().get().cloned().unwrap_or_default();
                tokio::spawn(self.join(upgrade, hyper::upgrade::on(&mut response), secrets));
                response
            }
            Ok(response) => response,
            Err(stop) => {
                self.exchange.report(target, &stop);
                stop.to_response(wants_json)
            }
        })
    }

    async fn route(&self, head: Head, body: Body) -> Result<Response, Stop> {
        let (exchange, policy) = (&self.exchange, &self.exchange.policy);
        if head.site.host == OWN_HOST {
            git::serve_hidden(exchange, head, body).await
        } else if declared::has_placeholder(policy, &head) {
            self.declared.serve(exchange, head, body).await
        } else if let Some(route) = git::route(exchange, &head) {
            self.repositories.serve(exchange, route, head, body).await
        } else if let Some(route) = forge::route(exchange, &head) {
            self.forges.serve(exchange, route, head, body).await
        } else if let Some(registry) = registry::route(exchange, &head) {
            registry::serve(exchange, registry, head, body).await
        } else if declared::has_site(policy, &head) {
            self.declared.serve(exchange, head, body).await
        } else if policy
            .network
            .judge(&head.site.host, head.site.port)
            .is_granted()
        {
            exchange
                .send(head, body, &Login::default(), Masking::All)
                .await
        } else {
            Err(git::uncovered(&head).unwrap_or_else(|| Stop::refused(format!("This line reaches {} only for git or gh. To allow more, add it to network.allow.", head.site.label()))))
        }
    }

    /// Relays a WebSocket. It holds the server, so that the broker waits for it.
    async fn join(
        self: Arc<Self>,
        inside: OnUpgrade,
        outside: OnUpgrade,
        secrets: Secrets,
    ) -> Result<(), BodyError> {
        let (inside, outside) = try_join(inside, outside).await?;
        let [
            (mut from_inside, mut to_inside),
            (mut from_outside, mut to_outside),
        ] = [inside, outside].map(|stream| tokio::io::split(TokioIo::new(stream)));
        let sending = async {
            tokio::io::copy(&mut from_inside, &mut to_outside).await?;
            to_outside.shutdown().await
        };
        let receiving = async {
            let (mut mask, mut buffer) = (StreamMask::new(secrets), vec![0; 16 << 10]);
            while let size @ 1.. = from_outside.read(&mut buffer).await? {
                to_inside.write_all(&mask.push(&buffer[..size])).await?;
                to_inside.flush().await?;
            }
            to_inside.write_all(&mask.finish()).await?;
            to_inside.shutdown().await
        };
        Ok(try_join(sending, receiving).await.map(drop)?)
    }
}

/// Checks that a request means what its connection and its first line say.
fn head_of(site: Site, parts: Parts) -> Result<Head, Stop> {
    let Parts {
        method,
        uri,
        mut headers,
        ..
    } = parts;
    let in_headers = headers
        .get_all(header::HOST)
        .iter()
        .map(|value| value.to_str().unwrap_or_default());
    let names: Vec<&str> = uri
        .authority()
        .map(|authority| authority.as_str())
        .into_iter()
        .chain(in_headers)
        .collect();
    let is_own = |name: &&str| {
        !name.contains(['@', '/', '?', '#', '\\'])
            && format!("{}://{name}", site.scheme())
                .parse()
                .ok()
                .and_then(|url| Site::of(&url))
                .as_ref()
                == Some(&site)
    };
    if names.is_empty() || !names.iter().all(is_own) {
        return Err(Stop::refused(format!(
            "The request names another host than {}, which it was sent to.",
            site.label()
        )));
    }
    let authority = names[0].to_owned();
    let names_a_method = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .any(|(key, _)| key == "_method");
    let overrides = headers
        .keys()
        .any(|name| OVERRIDES.contains(&name.as_str().replace('_', "-").as_str()));
    if matches!(method, Method::CONNECT | Method::TRACE) || names_a_method || overrides {
        return Err(Stop::refused(
            "A request that tunnels, traces, or overrides its own method or path cannot be checked.",
        ));
    }
    let path = NormalPath::of(uri.path())
        .ok_or_else(|| Stop::refused("Servers may not agree on where this path leads."))?;
    let is_websocket = method == Method::GET
        && headers
            .get(header::UPGRADE)
            .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"websocket"));
    remove_hop_headers(&mut headers);
    if is_websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
    // HTTP/2 may split this header, and HTTP/1.1 may not.
    let cookies: Vec<&[u8]> = headers
        .get_all(header::COOKIE)
        .iter()
        .map(HeaderValue::as_bytes)
        .collect();
    if let Some(joined) = (cookies.len() > 1)
        .then(|| HeaderValue::from_bytes(&cookies.join(&b"; "[..])).ok())
        .flatten()
    {
        headers.insert(header::COOKIE, joined);
    }
    Ok(Head {
        site,
        authority,
        method,
        path,
        query: uri.query().map(Into::into),
        headers,
    })
}
