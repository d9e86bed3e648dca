//! Sending one request: what every kind of credential has in common.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;
use futures_util::stream::try_unfold;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use pinfold_policy::{HostPattern, Policy};
use rustls::pki_types::CertificateDer;
use url::Url;

use crate::mask::{Secrets, StreamMask};
use crate::message::{Body, BodyError, Head, Login, Response, Site, Stop, remove_hop_headers};
use crate::outside::{Outside, Refusal, Sent};
use crate::programs::Programs;
use crate::routes::{OWN_HOST, Routes};
use crate::setup::bundles;
use crate::upstream::{self, Client};

/// How many hidden addresses stay usable. Git LFS uses each soon after it has got it.
const MAX_HIDDEN: usize = 20_000;

pub(crate) fn locked<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An address that a server has handed out with a secret in or beside it. The command gets one of
/// the broker's own in its place.
#[derive(Clone)]
pub(crate) struct Hidden {
    pub(crate) url: Url,
    pub(crate) login: Login,
    pub(crate) kind: HiddenKind,
}

#[derive(Clone)]
pub(crate) enum HiddenKind {
    /// Just this address, with this method.
    One(Method),
    /// Git LFS's service beneath it.
    Lfs { may_upload: bool },
}

/// Which replies are searched for the secret.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Masking {
    All,
    /// Packs and packages would be damaged, if a short password happened to be in one.
    Failures,
}

pub(crate) struct Exchange {
    pub(crate) policy: Policy,
    pub(crate) routes: Routes,
    pub(crate) hosts: Vec<HostPattern>,
    pub(crate) programs: Programs,
    pub(crate) outside: Arc<dyn Outside>,
    trusted: OnceLock<Vec<CertificateDer<'static>>>,
    /// More authorities, which the person's settings name for one site.
    site_authorities: Mutex<HashMap<Site, PathBuf>>,
    /// The hosts that the person's own git server has named.
    vouched: Mutex<HashSet<String>>,
    clients: Mutex<HashMap<(Site, bool), Client>>,
    /// The number of the first, and all that are kept.
    hidden: Mutex<(usize, VecDeque<Hidden>)>,
    ledger_error: OnceLock<String>,
}

impl Exchange {
    pub(crate) fn new(policy: Policy, outside: Arc<dyn Outside>) -> Self {
        let (routes, programs) = (
            Routes::of(&policy),
            Programs::new(&policy, outside.search_path()),
        );
        let (trusted, site_authorities, vouched, clients, hidden, ledger_error) =
            Default::default();
        Self {
            hosts: routes.hosts(&policy),
            policy,
            routes,
            programs,
            outside,
            trusted,
            site_authorities,
            vouched,
            clients,
            hidden,
            ledger_error,
        }
    }

    pub(crate) fn trust_for(&self, site: &Site, file: PathBuf) {
        locked(&self.site_authorities).insert(site.clone(), file);
    }

    pub(crate) fn vouch_for(&self, host: &str) {
        locked(&self.vouched).insert(host.into());
    }

    fn client(&self, site: &Site, is_upgrade: bool) -> Result<Client, BodyError> {
        let (mut clients, key) = (locked(&self.clients), (site.clone(), is_upgrade));
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let trusted = match (site.is_secure, locked(&self.site_authorities).get(site)) {
            (false, _) => Vec::new(),
            (true, Some(own)) => {
                upstream::trusted(&[bundles(&self.policy), vec![own.clone()]].concat())
            }
            (true, None) => self
                .trusted
                .get_or_init(|| upstream::trusted(&bundles(&self.policy)))
                .clone(),
        };
        let is_named = self
            .hosts
            .iter()
            .any(|host| host.allows(&site.host, site.port))
            || locked(&self.vouched).contains(&site.host);
        let client = upstream::client(
            self.outside.clone(),
            site.clone(),
            is_named,
            trusted,
            is_upgrade,
        )?;
        Ok(clients.entry(key).or_insert(client).clone())
    }

    /// Fails once the ledger has.
    pub(crate) fn may_send(&self) -> Result<(), Stop> {
        self.ledger_error.get().map_or(Ok(()), |cause| {
            Err(Stop::failed(format!(
                "Requests cannot be recorded: {cause}."
            )))
        })
    }

    pub(crate) fn record(&self, request: Sent) {
        if let Err(cause) = self.outside.record(request) {
            let _ = self.ledger_error.set(cause);
        }
    }

    pub(crate) fn report(&self, target: String, stop: &Stop) {
        let wanted = match stop {
            Stop::Refused(_, wanted) => wanted.clone(),
            Stop::Failed(_) => None,
        };
        self.outside.report(Refusal {
            target,
            cause: stop.cause().into(),
            wanted,
        });
    }

    /// Sends a request with a credential, records it, and takes the secret out of the reply. No
    /// redirect is followed.
    pub(crate) async fn send(
        &self,
        mut head: Head,
        body: Body,
        login: &Login,
        masking: Masking,
    ) -> Result<Response, Stop> {
        self.may_send()?;
        head.sign(login);
        if masking == Masking::All && !login.secrets.is_empty() {
            head.headers.insert(
                header::ACCEPT_ENCODING,
                HeaderValue::from_static("identity"),
            );
            head.headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
        }
        let unreachable = |error: &(dyn std::error::Error + 'static)| {
            let innermost = std::iter::successors(Some(error), |error| error.source())
                .last()
                .unwrap_or(error);
            Stop::failed(format!(
                "The connection to {} has failed: {}.",
                head.site.label(),
                innermost.to_string().trim_end_matches('.')
            ))
        };
        let client = self
            .client(&head.site, head.headers.contains_key(header::UPGRADE))
            .map_err(|error| unreachable(&*error))?;
        let mut request = hyper::Request::builder()
            .method(&head.method)
            .uri(head.url())
            .body(body)
            .map_err(|error| unreachable(&error))?;
        *request.headers_mut() = head.headers.clone();
        // The record is written also if the command hangs up first.
        let mut pending = Pending {
            exchange: self,
            head: &head,
            login,
            status: None,
        };
        let response = client
            .request(request)
            .await
            .map_err(|error| unreachable(&error))?;
        pending.status = Some(response.status().as_u16());
        masked(
            response.map(|body| body.map_err(BodyError::from).boxed_unsync()),
            &login.secrets,
            masking,
        )
    }

    /// The address that stands for this one inside.
    pub(crate) fn hide(&self, address: Hidden) -> String {
        let (first, all) = &mut *locked(&self.hidden);
        all.push_back(address);
        if all.len() > MAX_HIDDEN {
            // The first may be the service that hands the others out.
            all.swap(0, 1);
            all.pop_front();
            *first += 1;
        }
        format!("https://{OWN_HOST}/{}", *first + all.len() - 1)
    }

    pub(crate) fn hidden(&self, number: usize) -> Option<Hidden> {
        let (first, all) = &*locked(&self.hidden);
        all.get(if number == 0 {
            0
        } else {
            number.checked_sub(*first).filter(|index| *index > 0)?
        })
        .cloned()
    }

    /// A download is often at a signed address on a host that the command cannot reach.
    pub(crate) fn hide_redirect(&self, head: &Head, response: &mut Response) {
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|value| value.to_str().ok()?.parse::<Url>().ok());
        let is_elsewhere = |url: &Url| Site::of(url).is_some_and(|site| site != head.site);
        if let Some(url) = location.filter(|url| {
            response.status().is_redirection() && head.only_reads() && is_elsewhere(url)
        }) && let Ok(value) = self
            .hide(Hidden {
                url,
                login: Login::default(),
                kind: HiddenKind::One(Method::GET),
            })
            .try_into()
        {
            response.headers_mut().insert(header::LOCATION, value);
            response.headers_mut().remove(header::CONTENT_LENGTH);
            *response.body_mut() = Body::default();
        }
    }
}

struct Pending<'a> {
    exchange: &'a Exchange,
    head: &'a Head,
    login: &'a Login,
    status: Option<u16>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let (
            Head {
                method, site, path, ..
            },
            status,
        ) = (self.head, self.status);
        let credential = Some(self.login.name.clone()).filter(|name| !name.is_empty());
        self.exchange.record(Sent {
            credential,
            method: method.to_string(),
            host: site.label(),
            path: path.wire.clone(),
            status,
        });
    }
}

fn mask_headers(headers: &mut HeaderMap, secrets: &Secrets) {
    for value in headers.values_mut() {
        let mut bytes = value.as_bytes().to_vec();
        secrets.mask(&mut bytes);
        if let Ok(masked) = HeaderValue::from_bytes(&bytes) {
            *value = masked;
        }
    }
}

fn masked(response: Response, secrets: &Secrets, masking: Masking) -> Result<Response, Stop> {
    let (mut parts, body) = response.into_parts();
    if parts.status != StatusCode::SWITCHING_PROTOCOLS {
        remove_hop_headers(&mut parts.headers);
    }
    parts.version = hyper::Version::default();
    parts.extensions.remove::<hyper::ext::ReasonPhrase>();
    parts.extensions.insert(secrets.clone());
    mask_headers(&mut parts.headers, secrets);
    if secrets.is_empty()
        || (masking == Masking::Failures && parts.status.is_success())
        || hyper::body::Body::is_end_stream(&body)
    {
        return Ok(Response::from_parts(parts, body));
    }
    let decoder = match parts
        .headers
        .remove(header::CONTENT_ENCODING)
        .map(|value| value.as_bytes().to_ascii_lowercase())
        .as_deref()
    {
        None | Some(b"identity") => None,
        Some(b"gzip") => {
            parts.headers.remove(header::CONTENT_LENGTH);
            Some(flate2::write::GzDecoder::new(Vec::new()))
        }
        // What went wrong is in the status too.
        Some(_) if !parts.status.is_success() => {
            parts.headers.remove(header::CONTENT_LENGTH);
            return Ok(Response::from_parts(parts, Body::default()));
        }
        Some(_) => {
            return Err(Stop::failed(
                "The reply is compressed in a way that would hide a secret in it.",
            ));
        }
    };
    let state = MaskedBody {
        body: Some(body),
        decoder,
        unread: Bytes::new(),
        mask: StreamMask::new(secrets.clone()),
        secrets: secrets.clone(),
        trailers: None,
    };
    let frames = try_unfold(state, async |mut state| {
        Ok::<_, BodyError>(state.next().await?.map(|frame| (frame, state)))
    });
    Ok(Response::from_parts(
        parts,
        StreamBody::new(frames).boxed_unsync(),
    ))
}

struct MaskedBody {
    /// `None` once it has ended.
    body: Option<Body>,
    decoder: Option<flate2::write::GzDecoder<Vec<u8>>>,
    unread: Bytes,
    mask: StreamMask,
    secrets: Secrets,
    trailers: Option<HeaderMap>,
}

impl MaskedBody {
    async fn next(&mut self) -> Result<Option<Frame<Bytes>>, BodyError> {
        while let Some(body) = &mut self.body {
            if self.unread.is_empty() {
                match body.frame().await.transpose()?.map(Frame::into_data) {
                    Some(Ok(data)) => self.unread = data,
                    end => {
                        (self.body, self.trailers) = (
                            None,
                            end.and_then(|frame| frame.err()?.into_trailers().ok()),
                        );
                        return Ok(Some(Frame::data(self.mask.finish().into())));
                    }
                }
            }
            let ready = match &mut self.decoder {
                // In small parts, since each may grow a thousandfold.
                Some(decoder) => {
                    decoder
                        .write_all(&self.unread.split_to(self.unread.len().min(1024)))
                        .and_then(|()| decoder.flush())?;
                    self.mask.push(&std::mem::take(decoder.get_mut()))
                }
                None => self.mask.push(&std::mem::take(&mut self.unread)),
            };
            if !ready.is_empty() {
                return Ok(Some(Frame::data(ready.into())));
            }
        }
        Ok(self.trailers.take().map(|mut trailers| {
            mask_headers(&mut trailers, &self.secrets);
            Frame::trailers(trailers)
        }))
    }
}
