//! Git LFS. Its server hands out addresses and headers that are credentials themselves, so the
//! command gets addresses of the broker's in their place.

use bytes::Bytes;
use hyper::Method;
use hyper::header::{self, AUTHORIZATION};
use serde_json::{Map, Value, json};
use url::Url;

use crate::exchange::{Exchange, Hidden, HiddenKind, Masking};
use crate::message::{Body, Head, Login, Response, Site, Stop, collect, whole};

const BATCH: &str = "objects/batch";
const NAME: &str = "git-lfs";

/// The body to send, if the line may make this request. `rest` follows the service's address.
pub(super) fn check(
    head: &mut Head,
    rest: &str,
    body: Bytes,
    may_upload: bool,
) -> Result<Bytes, Stop> {
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::ACCEPT_ENCODING);
    match (&head.method, rest) {
        (&Method::GET, "locks") | (&Method::POST, "locks/verify") => Ok(body),
        (&Method::POST, BATCH) => {
            let mut request: Map<String, Value> = serde_json::from_slice(&body)
                .map_err(|_| Stop::refused("The LFS request cannot be checked."))?;
            // Go's servers take a key in any letter case.
            request.retain(|key, _| {
                ["operation", "objects", "ref", "hash_algo"].contains(&key.as_str())
            });
            if request.get("operation") != Some(&json!("download")) && !may_upload {
                return Err(Stop::refused(
                    "This line may download from Git LFS, and not upload.",
                ));
            }
            Ok(Value::from(request).to_string().into())
        }
        _ => Err(Stop::refused(
            "Only Git LFS's transfers are brokered, and not its locks.",
        )),
    }
}

/// The address of an action such as `download`, and the headers that go with it.
pub(super) fn address_of(action: &Value) -> Result<(Url, Login), Stop> {
    let url = action["href"]
        .as_str()
        .and_then(|href| href.parse().ok())
        .ok_or_else(|| Stop::failed("The LFS server has given no usable address."))?;
    let headers = action["header"].as_object().into_iter().flatten();
    let headers = headers.filter(|(name, _)| !name.eq_ignore_ascii_case("transfer-encoding"));
    Ok((
        url,
        Login::new(
            NAME,
            headers.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))),
            &[],
        )?,
    ))
}

/// `login` is the one that the request went with.
pub(super) async fn hide_addresses(
    exchange: &Exchange,
    head: &Head,
    rest: &str,
    login: &Login,
    response: Response,
) -> Result<Response, Stop> {
    if rest != BATCH || !response.status().is_success() {
        return Ok(response);
    }
    let (mut parts, body) = response.into_parts();
    let reply: Value = serde_json::from_slice(&collect(body).await?)
        .map_err(|_| Stop::failed("The LFS server's reply is no JSON."))?;
    let mut objects = Vec::new();
    for object in reply["objects"].as_array().into_iter().flatten() {
        let mut shown = json!({"oid": object["oid"], "size": object["size"], "authenticated": true, "error": object["error"], "actions": {}});
        for (name, method) in [
            ("download", Method::GET),
            ("upload", Method::PUT),
            ("verify", Method::POST),
        ] {
            let Some(action) = object["actions"].get(name).or(object["_links"].get(name)) else {
                continue;
            };
            let (url, mut own) = address_of(action)?;
            if Site::of(&url).as_ref() == Some(&head.site)
                && !own.headers.contains_key(AUTHORIZATION)
                && object["authenticated"] != true
            {
                own.headers.extend(login.headers.clone());
                own.secrets = login.secrets.clone();
            }
            let href = exchange.hide(Hidden {
                url,
                login: own,
                kind: HiddenKind::One(method),
            });
            shown["actions"][name] = json!({"href": href, "expires_in": action["expires_in"], "expires_at": action["expires_at"]});
        }
        objects.push(shown);
    }
    parts.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(
        parts,
        whole(json!({"objects": objects}).to_string()),
    ))
}

/// A request to one of the broker's own addresses.
pub(crate) async fn serve_hidden(
    exchange: &Exchange,
    mut inside: Head,
    body: Body,
) -> Result<Response, Stop> {
    let (number, rest) = inside.path.wire[1..]
        .split_once('/')
        .unwrap_or((&inside.path.wire[1..], ""));
    let Hidden { url, login, kind } = number
        .parse()
        .ok()
        .and_then(|number| exchange.hidden(number))
        .ok_or_else(|| Stop::refused("The broker has handed out no such address."))?;
    inside.headers.remove(AUTHORIZATION);
    let mut head = Head::to(&url, inside.method.clone(), inside.headers.clone())?;
    match kind {
        HiddenKind::One(method) if method == head.method => {
            let mut response = exchange
                .send(head.clone(), body, &login, Masking::Failures)
                .await?;
            exchange.hide_redirect(&head, &mut response);
            Ok(response)
        }
        HiddenKind::One(method) => {
            Err(Stop::refused(format!("This address is only for {method}.")))
        }
        HiddenKind::Lfs { may_upload } => {
            let request = check(&mut head, rest, collect(body).await?, may_upload)?;
            head.path.wire = format!("{}/{rest}", head.path.wire.trim_end_matches('/'));
            let response = exchange
                .send(head.clone(), whole(request), &login, Masking::Failures)
                .await?;
            hide_addresses(exchange, &head, rest, &login, response).await
        }
    }
}
