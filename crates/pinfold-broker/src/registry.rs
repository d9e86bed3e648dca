//! Downloads from a private package registry, with the token in the person's own settings.

use hyper::Method;
use hyper::header::AUTHORIZATION;
use pinfold_policy::{RegistryLogin, RegistrySecret};

use crate::exchange::{Exchange, Masking};
use crate::message::{Body, Head, Login, Response, Site, Stop};
use crate::routes::REGISTRY_PLACEHOLDER;

/// Where registries tell of the account and its tokens. That is no download.
const ACCOUNT_PATHS: [&str; 5] = [
    "/-/npm/v1/tokens",
    "/-/npm/v1/user",
    "/-/user",
    "/api/v1/me",
    "/api/security",
];

fn is_for_packages(path: &str) -> bool {
    ["/simple/", "/+simple/", "/@v/"]
        .iter()
        .any(|index| path.contains(index))
        || [
            ".whl",
            ".whl.metadata",
            ".tar.gz",
            ".tgz",
            ".jar",
            ".pom",
            "/maven-metadata.xml",
            ".gem",
        ]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// The login with the longest address that covers this request.
pub(crate) fn route<'a>(exchange: &'a Exchange, head: &Head) -> Option<&'a RegistryLogin> {
    let covers = |registry: &&RegistryLogin| {
        Site::of(&registry.address).as_ref() == Some(&head.site)
            && head.path.wire.starts_with(registry.address.path())
            && (!registry.is_guessed || is_for_packages(&head.path.decoded))
    };
    exchange
        .routes
        .registries
        .iter()
        .filter(covers)
        .max_by_key(|registry| registry.address.path().len())
}

pub(crate) async fn serve(
    exchange: &Exchange,
    registry: &RegistryLogin,
    mut head: Head,
    body: Body,
) -> Result<Response, Stop> {
    if head.headers.get(AUTHORIZATION).is_some_and(|value| {
        String::from_utf8_lossy(value.as_bytes()).contains(REGISTRY_PLACEHOLDER)
    }) {
        head.headers.remove(AUTHORIZATION);
    }
    let is_download = head.only_reads()
        && !ACCOUNT_PATHS
            .iter()
            .any(|path| head.path.decoded.to_lowercase().contains(path));
    let login = match &*registry.secret {
        // The command has a login of its own.
        _ if head.headers.contains_key(AUTHORIZATION) => Login::default(),
        RegistrySecret::Header(value) if is_download => {
            Login::new(registry.name, [("authorization", &**value)], &[])?
        }
        RegistrySecret::Password(user, password) if is_download => {
            Login::basic(registry.name, user, password)?
        }
        // Such as npm's audit, which needs none.
        _ if head.method == Method::POST || head.only_reads() => Login::default(),
        _ => {
            return Err(Stop::refused(format!(
                "The token in {} serves only downloads. Publish from your own terminal, or approve that for the host.",
                registry.name
            )));
        }
    };
    let masking = if login.secrets.has_short() {
        Masking::Failures
    } else {
        Masking::All
    };
    exchange.send(head, body, &login, masking).await
}
