//! The credentials that the policy declares. A placeholder in a request's headers is replaced by
//! the secret.

use std::net::ToSocketAddrs;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::HeaderValue;
use pinfold_policy::{Credential, CredentialSource, Policy};
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;

use crate::exchange::{Exchange, Masking};
use crate::mask::Secrets;
use crate::message::{Body, Head, Login, Response, Site, Stop};
use crate::programs::{MAX_OUTPUT, output_of};

/// A command may give a token that expires, so it is asked again after this time.
const LIFE: Duration = Duration::from_secs(300);

/// The secret of each of the policy's credentials, once it has been needed.
pub(crate) struct Declared(Vec<Mutex<Option<(Instant, String)>>>);

/// The text of a header, or what its Basic credentials decode to, and whether it is those.
fn plain_text(value: &HeaderValue) -> Option<(String, bool)> {
    let text = value.to_str().ok()?;
    let basic = text
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    match basic.and_then(|(_, encoded)| {
        String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()
    }) {
        Some(decoded) => Some((decoded, true)),
        None => Some((text.into(), false)),
    }
}

fn carries(head: &Head, credential: &Credential) -> bool {
    let placeholder = credential.placeholder();
    head.headers
        .values()
        .filter_map(plain_text)
        .any(|(text, _)| text.contains(&placeholder))
}

/// The policy's credentials for this site, each with its index.
fn of_site<'a>(policy: &'a Policy, site: &Site) -> Vec<(usize, &'a Credential)> {
    let serves = |(_, credential): &(usize, &Credential)| {
        credential
            .hosts
            .iter()
            .any(|host| host.allows(&site.host, site.port))
    };
    policy
        .credentials
        .iter()
        .enumerate()
        .filter(serves)
        .collect()
}

pub(crate) fn has_site(policy: &Policy, head: &Head) -> bool {
    !of_site(policy, &head.site).is_empty()
}

pub(crate) fn has_placeholder(policy: &Policy, head: &Head) -> bool {
    of_site(policy, &head.site)
        .iter()
        .any(|(_, credential)| carries(head, credential))
}

/// Whether what is sent to this site in the clear stays on this machine.
async fn is_local(exchange: &Exchange, site: &Site) -> bool {
    let Site { host, port, .. } = site.clone();
    if host == "localhost" {
        return true;
    }
    let is_direct = !exchange.outside.is_proxied(&host, port);
    let look_up = move || {
        (host, port)
            .to_socket_addrs()
            .is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()))
    };
    is_direct && tokio::task::spawn_blocking(look_up).await.unwrap_or(false)
}

impl Declared {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self(
            policy
                .credentials
                .iter()
                .map(|_| Mutex::default())
                .collect(),
        )
    }

    pub(crate) async fn serve(
        &self,
        exchange: &Exchange,
        mut head: Head,
        body: Body,
    ) -> Result<Response, Stop> {
        let all = of_site(&exchange.policy, &head.site);
        let used: Vec<_> = all
            .iter()
            .filter(|(_, credential)| carries(&head, credential))
            .collect();
        let covers = |credential: &Credential| {
            head.path.satisfies(|path| {
                credential.allows(&head.site.host, head.site.port, head.method.as_str(), path)
            })
        };
        let uncovered = match used.is_empty() {
            true => all
                .first()
                .filter(|_| !all.iter().any(|(_, credential)| covers(credential))),
            false => used
                .iter()
                .copied()
                .find(|(_, credential)| !covers(credential)),
        };
        if let Some((_, credential)) = uncovered {
            let rule = format!("{} {}", head.method, head.path.decoded);
            return Err(Stop::refused(format!(
                "The credential {} does not allow this request. To allow it, add {rule:?} to its `allow` list, within any managed one.",
                credential.origin
            )));
        }
        if !used.is_empty() && !head.site.is_secure && !is_local(exchange, &head.site).await {
            return Err(Stop::refused(
                "A credential is sent to another machine only over HTTPS.",
            ));
        }
        let mut secrets = Vec::new();
        for (index, credential) in &used {
            let secret = self.secret(exchange, *index, credential).await?;
            for value in head.headers.values_mut() {
                let Some((text, is_basic)) =
                    plain_text(value).filter(|(text, _)| text.contains(&credential.placeholder()))
                else {
                    continue;
                };
                let mut text = text.replace(&credential.placeholder(), &secret);
                if is_basic {
                    secrets.push(BASE64_STANDARD.encode(&text));
                    text = format!("Basic {}", secrets[secrets.len() - 1]);
                }
                *value = text.try_into().map_err(|_| {
                    Stop::failed(format!(
                        "The credential {} holds what no HTTP header can.",
                        credential.origin
                    ))
                })?;
                value.set_sensitive(true);
            }
            secrets.push(secret);
        }
        // A later request may get back what an earlier one has left with the server.
        for (index, _) in &all {
            secrets.extend(
                self.0[*index]
                    .lock()
                    .await
                    .iter()
                    .map(|(_, secret)| secret.clone()),
            );
        }
        let names: Vec<&str> = used
            .iter()
            .map(|(_, credential)| &*credential.name)
            .collect();
        let login = Login {
            name: names.join(", "),
            secrets: Secrets::of(secrets.iter().map(String::as_str)),
            ..Login::default()
        };
        exchange.send(head, body, &login, Masking::All).await
    }

    async fn secret(
        &self,
        exchange: &Exchange,
        index: usize,
        credential: &Credential,
    ) -> Result<String, Stop> {
        let mut known = self.0[index].lock().await;
        if let Some((_, secret)) = known.as_ref().filter(|(since, _)| since.elapsed() < LIFE) {
            return Ok(secret.clone());
        }
        let text = read_source(exchange, &credential.source).await;
        let secret = text.and_then(|text| match text.trim_start_matches('\u{feff}').trim() {
            "" => Err("its source gives nothing".into()),
            secret if secret.contains('\n') => Err("its source gives more than one line".into()),
            secret => Ok(secret.to_owned()),
        });
        let secret = secret.map_err(|cause: String| {
            Stop::failed(format!(
                "The credential {} cannot be had: {cause}. The request was not sent.",
                credential.origin
            ))
        })?;
        Ok(known.insert((Instant::now(), secret)).1.clone())
    }
}

async fn read_source(exchange: &Exchange, source: &CredentialSource) -> Result<String, String> {
    let context = &exchange.policy.context;
    match source {
        CredentialSource::Env(name) => context
            .variable(name)
            .map(|value| value.to_string_lossy().into())
            .ok_or(format!("the variable {name} is not set")),
        CredentialSource::File(file) => {
            let (path, mut text) = (
                context.project.join(context.expand_home(file.as_ref())),
                String::new(),
            );
            let read = async {
                tokio::fs::File::open(&path)
                    .await?
                    .take(MAX_OUTPUT)
                    .read_to_string(&mut text)
                    .await
            };
            let read = read.await;
            read.map(|_| text)
                .map_err(|error| format!("{file} cannot be read ({error})"))
        }
        CredentialSource::Command(words) => {
            let expanded: Vec<_> = words
                .iter()
                .map(|word| {
                    if word.starts_with("~/") {
                        context.expand_home(word.as_ref())
                    } else {
                        word.into()
                    }
                })
                .collect();
            if let Some(file) = exchange
                .policy
                .writable_file_in(words.iter().map(String::as_str))
            {
                return Err(format!(
                    "its command names {}, which the agent can change",
                    file.display()
                ));
            }
            let mut command = exchange.programs.command(&expanded[0]);
            command.args(&expanded[1..]);
            output_of(command, "")
                .await
                .map_err(|cause| format!("`{}` {cause}", words[0]))
        }
    }
}
