//! Git over HTTP, with the person's own credential helper.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, AUTHORIZATION};
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use pinfold_policy::netrc_login;
use url::Url;

use super::push::Push;
use super::{Repositories, lfs, not_covered, only_fetching};
use crate::exchange::{Exchange, Masking};
use crate::message::{Body, Head, Login, Response, Site, Stop, answer, collect, whole};
use crate::programs::output_of;

const NAME: &str = "git";

#[derive(Clone, PartialEq)]
pub(crate) enum Service {
    Fetch,
    /// The listing that a push starts with.
    PushListing,
    Push,
    /// The rest of the path.
    Lfs(String),
}

/// The repository's path and the service, if this is a request of git's.
fn service_of(head: &Head) -> Option<(&str, Service)> {
    let path = &head.path.wire;
    if let Some((repository, rest)) = path.split_once("/info/lfs/") {
        return Some((repository, Service::Lfs(rest.into())));
    }
    let (ending, service) = match (&head.method, head.query.as_deref()) {
        (&Method::GET, Some("service=git-upload-pack")) => ("/info/refs", Service::Fetch),
        (&Method::GET, Some("service=git-receive-pack")) => ("/info/refs", Service::PushListing),
        (&Method::POST, None) if path.ends_with("/git-upload-pack") => {
            ("/git-upload-pack", Service::Fetch)
        }
        (&Method::POST, None) => ("/git-receive-pack", Service::Push),
        _ => return None,
    };
    Some((path.strip_suffix(ending)?, service))
}

/// The index of the covered repository that this request is for, and its service.
pub(crate) fn route(exchange: &Exchange, head: &Head) -> Option<(usize, Service)> {
    let (path, service) = service_of(head)?;
    // Git LFS adds `.git` to an address that lacks it.
    let is_lfs = matches!(service, Service::Lfs(_));
    let is_it = |own: &str| own == path || (is_lfs && path.strip_suffix(".git") == Some(own));
    let on_site = || {
        exchange
            .routes
            .repositories
            .iter()
            .enumerate()
            .filter(|(_, each)| each.site.as_ref() == Some(&head.site))
    };
    let own = on_site().find(|(_, each)| is_it(each.remote.path.trim_end_matches('/')));
    let only_fetches = |access: &pinfold_policy::RepositoryAccess| {
        service == Service::Fetch || (is_lfs && !access.may_push())
    };
    let (index, _) = own.or_else(|| {
        on_site().find(|(_, each)| each.access.has_submodules && only_fetches(&each.access))
    })?;
    Some((index, service))
}

/// The refusal of a request of git's for another repository.
pub(crate) fn uncovered(head: &Head) -> Option<Stop> {
    let (path, _) = service_of(head)?;
    Some(not_covered(format!(
        "{}://{}{path}",
        head.site.scheme(),
        head.authority
    )))
}

impl Repositories {
    pub(crate) async fn serve(
        &self,
        exchange: &Exchange,
        (index, service): (usize, Service),
        mut head: Head,
        body: Body,
    ) -> Result<Response, Stop> {
        let access = &exchange.routes.repositories[index].access;
        match service {
            Service::PushListing | Service::Push if !access.may_push() => {
                Err(only_fetching(&access.address))
            }
            Service::Fetch | Service::PushListing => {
                self.send(exchange, index, head, collect(body).await?).await
            }
            Service::Push => self.push(exchange, index, head, body).await,
            Service::Lfs(rest) => {
                let request =
                    lfs::check(&mut head, &rest, collect(body).await?, access.may_push())?;
                let response = self.send(exchange, index, head.clone(), request).await?;
                lfs::hide_addresses(
                    exchange,
                    &head,
                    &rest,
                    &self.login(exchange, index).await?,
                    response,
                )
                .await
            }
        }
    }

    /// What is sent before the server has asked for more.
    async fn login(&self, exchange: &Exchange, index: usize) -> Result<Login, Stop> {
        let known = &self.0[index];
        let preset = known
            .preset
            .get_or_try_init(|| preset(exchange, index))
            .await?;
        if exchange.routes.repositories[index].access.is_anonymous {
            return Ok(Login::default());
        }
        Ok(known
            .login
            .get()
            .and_then(Option::as_ref)
            .unwrap_or(preset)
            .clone())
    }

    /// As git does, this asks the helper only when the server wants a login.
    async fn send(
        &self,
        exchange: &Exchange,
        index: usize,
        head: Head,
        body: Bytes,
    ) -> Result<Response, Stop> {
        let (known, mut login) = (&self.0[index].login, self.login(exchange, index).await?);
        let had_asked = known.initialized() || head.headers.contains_key(AUTHORIZATION);
        if head.headers.contains_key(AUTHORIZATION) {
            login = Login::default();
        }
        let mut response = exchange
            .send(head.clone(), whole(body.clone()), &login, Masking::Failures)
            .await?;
        if response.status() == StatusCode::UNAUTHORIZED && !had_asked {
            let access = &exchange.routes.repositories[index].access;
            if access.is_anonymous {
                exchange.report(
                    format!("fetch from {}", access.address),
                    &not_covered(access.address.clone()),
                );
                return Ok(response);
            }
            match known
                .get_or_try_init(|| from_helper(exchange, index))
                .await?
            {
                Some(login) => {
                    response = exchange
                        .send(head, whole(body), login, Masking::Failures)
                        .await?
                }
                None => {
                    let text = format!(
                        "Pinfold: your credential helper has no login for {}. Store one, by using git in your own terminal.\n",
                        head.site.label()
                    );
                    let asked = response
                        .headers()
                        .get_all(header::WWW_AUTHENTICATE)
                        .iter()
                        .map(|value| (header::WWW_AUTHENTICATE, value.clone()));
                    let mut explained =
                        answer(StatusCode::UNAUTHORIZED, "text/plain; charset=utf-8", text);
                    explained.headers_mut().extend(asked);
                    response = explained;
                }
            }
        }
        Ok(response)
    }

    async fn push(
        &self,
        exchange: &Exchange,
        index: usize,
        head: Head,
        mut body: Body,
    ) -> Result<Response, Stop> {
        if head.is_encoded() {
            return Err(Stop::refused("A compressed push cannot be checked."));
        }
        let mut push = Push::default();
        loop {
            let piece = body
                .frame()
                .await
                .and_then(|frame| frame.ok()?.into_data().ok());
            if push.read(&piece.ok_or_else(|| Stop::failed("The push was cut short."))?)? {
                break;
            }
        }
        if let Err(rejection) = self.check_push(exchange, index, &push).await {
            // Git reads the answer only after it has sent its pack.
            while let Some(Ok(_)) = body.frame().await {}
            return Ok(answer(
                StatusCode::OK,
                "application/x-git-receive-pack-result",
                rejection,
            ));
        }
        let login = if head.headers.contains_key(AUTHORIZATION) {
            Login::default()
        } else {
            self.login(exchange, index).await?
        };
        let frames =
            stream::iter([Ok(Frame::data(push.bytes.into()))]).chain(BodyStream::new(body));
        exchange
            .send(
                head,
                StreamBody::new(frames).boxed_unsync(),
                &login,
                Masking::All,
            )
            .await
    }
}

/// Applies the person's `http.*` settings for this repository.
async fn preset(exchange: &Exchange, index: usize) -> Result<Login, Stop> {
    let repository = &exchange.routes.repositories[index];
    let settings = exchange.programs.git(&[
        "config",
        "-z",
        "--get-urlmatch",
        "http",
        &repository.access.address,
    ]);
    // Git fails if there is none.
    let settings = output_of(settings, "").await.unwrap_or_default();
    let value = |key: &str| {
        settings
            .split('\0')
            .find_map(|setting| setting.strip_prefix(key)?.strip_prefix('\n'))
    };
    if let (Some(file), Some(site)) = (value("http.sslcainfo"), &repository.site) {
        exchange.trust_for(site, exchange.policy.context.expand_home(file.as_ref()));
    }
    match value("http.extraheader").and_then(|header| header.split_once(':')) {
        Some(header) => Login::new(NAME, [header], &[]),
        None => Ok(Login::default()),
    }
}

/// The login that the person's git would use: one in an address of their settings, or else their
/// `.netrc`'s or their helper's.
async fn from_helper(exchange: &Exchange, index: usize) -> Result<Option<Login>, Stop> {
    let repository = &exchange.routes.repositories[index];
    let settings = output_of(
        exchange.programs.git(&[
            "config",
            "-z",
            "--get-regexp",
            r"^(url\..*insteadof|remote\..*url)$",
        ]),
        "",
    )
    .await
    .unwrap_or_default();
    let with_user = settings.split('\0').filter_map(|setting| {
        let (key, value) = setting.split_once('\n')?;
        let url: Url = key
            .strip_prefix("url.")
            .map_or(Some(value), |base| Some(base.rsplit_once('.')?.0))?
            .parse()
            .ok()?;
        (!url.username().is_empty()
            && Site::of(&url) == repository.site
            && repository.remote.path.starts_with(url.path()))
        .then_some(url)
    });
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let url = with_user.max_by_key(|url| url.path().len());
    let user = url
        .as_ref()
        .map(|url| decoded(url.username()))
        .filter(|user| !user.contains('\n'));
    let in_address = user
        .clone()
        .zip(url.as_ref().and_then(Url::password).map(decoded));
    if let Some((user, password)) =
        in_address.or_else(|| netrc_login(&exchange.policy.context, &repository.remote.host))
    {
        return Login::basic(NAME, &user, &password).map(Some);
    }
    let question = format!(
        "url={}\n{}\n",
        repository.access.address,
        user.iter()
            .map(|user| format!("username={user}\n"))
            .collect::<String>()
    );
    super::check_programs(exchange).await?;
    let reply = output_of(exchange.programs.git(&["credential", "fill"]), &question)
        .await
        .unwrap_or_default();
    let field = |name: &str| reply.lines().find_map(|line| line.strip_prefix(name));
    match (field("username=").zip(field("password=")), user) {
        (Some((user, password)), _) => Login::basic(NAME, user, password).map(Some),
        (None, Some(token)) => Login::basic(NAME, &token, "").map(Some),
        // `gh repo clone` brings its own helper, which inside has only the placeholder.
        (None, None)
            if exchange
                .routes
                .forges
                .iter()
                .any(|forge| forge.access.host == repository.remote.host) =>
        {
            let token = crate::forge::token(exchange, &repository.remote.host).await?;
            Login::basic("gh", "x-access-token", &token).map(Some)
        }
        (None, None) => Ok(None),
    }
}
