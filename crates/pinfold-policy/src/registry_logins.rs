//! The logins that the person's own settings hold for package registries. A project's files are the
//! agent's, so they are never read.

use std::path::Path;

use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::context::HostContext;
use crate::git::without_login;
use crate::host::normal_host;
use crate::npmrc;
use crate::policy::Policy;
use crate::presets;
use crate::secret::Secret;

/// What proves the login.
#[derive(Clone)]
pub enum RegistrySecret {
    /// The value of the `Authorization` header.
    Header(String),
    /// A user name and a password.
    Password(String, String),
}

/// A login for the downloads beneath one address.
#[derive(Debug)]
pub struct RegistryLogin {
    /// The settings that hold it.
    pub name: &'static str,
    /// Its path ends with a slash.
    pub address: Url,
    /// What proves it.
    pub secret: Secret<RegistrySecret>,
    /// No setting says that the host is a registry, so only paths that look like a registry's count.
    pub is_guessed: bool,
    /// What Cargo calls the registry.
    pub cargo_name: Option<String>,
    /// The lines of `.npmrc` that lead npm to it.
    pub npm_settings: Vec<String>,
    /// Variables that lead pip or uv to it.
    pub variables: Vec<(&'static str, String)>,
}

impl RegistryLogin {
    fn new(name: &'static str, address: Url, secret: RegistrySecret) -> Self {
        Self {
            name,
            address,
            secret: Secret(secret),
            is_guessed: false,
            cargo_name: None,
            npm_settings: Vec::new(),
            variables: Vec::new(),
        }
    }
}

fn endpoint(address: &Url) -> Option<(String, u16)> {
    Some((
        normal_host(address.host_str()?)?,
        address.port_or_known_default()?,
    ))
}

fn text_of(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.trim_start_matches('\u{feff}').into()
}

/// Packages lie beside an index, as `/packages/` does beside `/simple/`.
fn above_index(index: &Url) -> Option<Url> {
    Url::parse(without_login(index.as_str()).trim_end_matches('/'))
        .ok()?
        .join("./")
        .ok()
}

/// The logins for the registries that the policy lets a command reach.
pub fn registry_logins(policy: &Policy) -> Vec<RegistryLogin> {
    if policy.network.allowed().next().is_none() {
        return Vec::new();
    }
    let mut logins = npm(policy.host_context());
    logins.extend(pip(policy.host_context()));
    logins.extend(cargo(policy.host_context()));
    let mut others = in_netrc(policy);
    others.retain(|other| {
        logins
            .iter()
            .all(|login| login.address.origin() != other.address.origin())
    });
    logins.extend(others);
    logins.retain(|login| {
        endpoint(&login.address)
            .is_some_and(|(host, port)| policy.network.judge(&host, port).is_granted())
    });
    logins
}

/// npm's `${NAME}`.
fn expanded(value: &str, context: &HostContext) -> Option<String> {
    let mut parts = value.split("${");
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}')?;
        text.extend([
            context.variable(name.trim_end_matches('?'))?.to_str()?,
            rest,
        ]);
    }
    Some(text)
}

fn npm(context: &HostContext) -> Vec<RegistryLogin> {
    let text = npmrc::text(context);
    let settings: Vec<(&str, String)> = presets::settings_in(&text)
        .into_iter()
        .filter_map(|(key, value)| Some((key, expanded(&value, context)?)))
        .collect();
    let value = |key: String| {
        settings
            .iter()
            .rfind(|(known, value)| *known == key && !value.is_empty())
            .map(|(_, value)| value)
    };
    let mut places: Vec<&str> = settings
        .iter()
        .filter(|(key, _)| key.starts_with("//"))
        .filter_map(|(key, _)| Some(key.rsplit_once(':')?.0))
        .collect();
    places.sort_unstable();
    places.dedup();
    let login = |place: &str| {
        let secret = if let Some(token) = value(format!("{place}:_authToken")) {
            RegistrySecret::Header(format!("Bearer {token}"))
        } else if let Some(encoded) = value(format!("{place}:_auth")) {
            RegistrySecret::Header(format!("Basic {encoded}"))
        } else {
            let password = base64::prelude::BASE64_STANDARD
                .decode(value(format!("{place}:_password"))?)
                .ok()?;
            RegistrySecret::Password(
                value(format!("{place}:username"))?.clone(),
                String::from_utf8(password).ok()?,
            )
        };
        let place = format!("{}/", place.trim_end_matches('/'));
        let is_beneath = |address: &str| {
            address
                .split_once(':')
                .is_some_and(|(_, rest)| format!("{rest}/").starts_with(&place))
        };
        // The key names no scheme. It is plain HTTP only where the person's settings say so.
        let is_plain = presets::addresses("npm", context)
            .iter()
            .any(|address| address.scheme() == "http" && is_beneath(address.as_str()));
        let address = Url::parse(&format!(
            "{}:{place}",
            if is_plain { "http" } else { "https" }
        ))
        .ok()?;
        let leading = settings
            .iter()
            .filter(|(key, value)| key.ends_with("registry") && is_beneath(value));
        let npm_settings = leading
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        Some(RegistryLogin {
            npm_settings,
            ..RegistryLogin::new(".npmrc", address, secret)
        })
    };
    places.into_iter().filter_map(login).collect()
}

fn pip(context: &HostContext) -> Vec<RegistryLogin> {
    let in_files = presets::settings_of("pypi", context);
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let settings = [
        ("PIP_INDEX_URL", "index-url"),
        ("PIP_EXTRA_INDEX_URL", "extra-index-url"),
        ("UV_INDEX_URL", ""),
        ("UV_DEFAULT_INDEX", ""),
    ]
    .map(|(variable, key)| {
        let in_file = in_files
            .iter()
            .find(|(known, _)| known.replace('_', "-") == key)
            .map(|(_, value)| value.as_str());
        (
            variable,
            context
                .variable(variable)
                .and_then(|value| value.to_str())
                .or(in_file)
                .unwrap_or_default(),
        )
    });
    let plain = |list: &str| {
        list.split_whitespace()
            .map(without_login)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let variables: Vec<_> = settings
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(variable, list)| (*variable, plain(list)))
        .collect();
    let login = |address: &str| {
        let index = Url::parse(address)
            .ok()
            .filter(|index| !index.username().is_empty())?;
        let secret = RegistrySecret::Password(
            decoded(index.username()),
            decoded(index.password().unwrap_or_default()),
        );
        Some(RegistryLogin {
            variables: variables.clone(),
            ..RegistryLogin::new("pip.conf", above_index(&index)?, secret)
        })
    };
    settings
        .iter()
        .flat_map(|(_, list)| list.split_whitespace())
        .filter_map(login)
        .collect()
}

fn cargo(context: &HostContext) -> Vec<RegistryLogin> {
    let folder = context.relocatable("CARGO_HOME", ".cargo");
    let registries = |file: &str| {
        text_of(&folder.join(file))
            .parse::<toml::Table>()
            .ok()?
            .remove("registries")
    };
    let Some(toml::Value::Table(declared)) = registries("config.toml") else {
        return Vec::new();
    };
    let tokens = registries("credentials.toml").or_else(|| registries("credentials"));
    let login = |(name, table): (&String, &toml::Value)| {
        let index = Url::parse(table.get("index")?.as_str()?.strip_prefix("sparse+")?).ok()?;
        let variable = format!(
            "CARGO_REGISTRIES_{}_TOKEN",
            name.to_uppercase().replace('-', "_")
        );
        let stored = || tokens.as_ref()?.get(name)?.get("token")?.as_str();
        let token = context
            .variable(&variable)
            .and_then(|value| value.to_str())
            .or_else(stored)?;
        let secret = RegistrySecret::Header(token.trim().into());
        Some(RegistryLogin {
            cargo_name: Some(name.clone()),
            ..RegistryLogin::new("Cargo's credentials", above_index(&index)?, secret)
        })
    };
    declared.iter().filter_map(login).collect()
}

/// Each `machine` of `.netrc`, with its user name and password.
fn machines(context: &HostContext) -> Vec<(String, String, String)> {
    let text = text_of(
        &context
            .path_variable("NETRC")
            .map_or(context.home.join(".netrc"), Into::into),
    );
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches('"').to_owned());
    let mut machines: Vec<(String, String, String)> = Vec::new();
    while let Some(word) = words.next() {
        match (word.to_lowercase().as_str(), machines.last_mut()) {
            ("machine", _) => machines.push((
                words
                    .next()
                    .and_then(|name| normal_host(&name))
                    .unwrap_or_default(),
                String::new(),
                String::new(),
            )),
            // It stands for every host, and so names none.
            ("default" | "macdef", _) => machines.push(Default::default()),
            ("login", Some(machine)) => machine.1 = words.next().unwrap_or_default(),
            ("password", Some(machine)) => machine.2 = words.next().unwrap_or_default(),
            _ => {}
        }
    }
    machines.retain(|(host, _, password)| !host.is_empty() && !password.is_empty());
    machines
}

/// The user name and password that `.netrc` has for a host.
pub fn netrc_login(context: &HostContext, host: &str) -> Option<(String, String)> {
    machines(context)
        .into_iter()
        .find(|machine| machine.0 == host)
        .map(|(_, user, password)| (user, password))
}

/// `.netrc` also holds the keys of services that are no registries, so allowing a host must not be
/// enough to use one.
fn in_netrc(policy: &Policy) -> Vec<RegistryLogin> {
    let mut logins = Vec::new();
    for (host, user, password) in machines(policy.host_context()) {
        let login = |address| {
            RegistryLogin::new(
                ".netrc",
                address,
                RegistrySecret::Password(user.clone(), password.clone()),
            )
        };
        let configured = ["pypi", "go", "npm", "cargo"]
            .into_iter()
            .flat_map(|preset| presets::addresses(preset, policy.host_context()));
        let configured =
            configured.filter(|address| endpoint(address).is_some_and(|(name, _)| name == host));
        let before = logins.len();
        logins.extend(
            configured
                .filter_map(|address| above_index(&address))
                .map(login),
        );
        if logins.len() == before
            && !presets::usual_hosts("github")
                .iter()
                .any(|forge| forge.allows(&host, 443))
        {
            let named = policy
                .network
                .allowed()
                .filter(|allowed| allowed.value.name() == host);
            let named =
                named.filter_map(|allowed| Url::parse(&format!("https://{}/", allowed.value)).ok());
            logins.extend(named.map(|address| RegistryLogin {
                is_guessed: true,
                ..login(address)
            }));
        }
    }
    logins
}
