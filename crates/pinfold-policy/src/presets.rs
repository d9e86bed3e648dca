//! The registries of the package ecosystems. Only the user's own configuration is read: a project's
//! is the agent's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::context::HostContext;
use crate::glob::wild_matches;
use crate::host::HostPattern;

struct Preset {
    name: &'static str,
    usual: &'static str,
    /// Variables that name a registry.
    variables: &'static [&'static str],
    /// How many of `variables`, from the first, are set for a confined command when only a file
    /// names the registry.
    passing: usize,
    /// Files that name one: a variable that moves the file's folder, the usual folder in the home,
    /// and the name.
    files: &'static [(&'static str, &'static str, &'static str)],
    /// The keys that do so in those files, with any wildcard. The first names the main registry.
    keys: &'static [&'static str],
    /// None of its hosts is a forge.
    is_only_packages: bool,
}

const ROW: Preset = Preset {
    name: "",
    usual: "",
    variables: &[],
    passing: 1,
    files: &[],
    keys: &[],
    is_only_packages: true,
};

const TABLE: &[Preset] = &[
    Preset {
        name: "npm",
        usual: "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com",
        variables: &[
            "npm_config_registry",
            "pnpm_config_registry",
            "NPM_CONFIG_REGISTRY",
            "YARN_NPM_REGISTRY_SERVER",
        ],
        passing: 2,
        files: &[("", "", ".npmrc")],
        keys: &["registry", "@*:registry"],
        ..ROW
    },
    Preset {
        name: "pypi",
        usual: "pypi.org files.pythonhosted.org",
        variables: &[
            "PIP_INDEX_URL",
            "PIP_EXTRA_INDEX_URL",
            "UV_INDEX_URL",
            "UV_DEFAULT_INDEX",
        ],
        files: &[
            ("XDG_CONFIG_HOME", ".config", "pip/pip.conf"),
            ("", ".pip", "pip.conf"),
            ("", "/etc", "pip.conf"),
        ],
        keys: &["index-url", "extra-index-url"],
        ..ROW
    },
    Preset {
        name: "cargo",
        usual: "index.crates.io static.crates.io crates.io",
        files: &[("CARGO_HOME", ".cargo", "config.toml")],
        keys: &["registry", "index"],
        ..ROW
    },
    Preset {
        name: "go",
        usual: "proxy.golang.org sum.golang.org",
        variables: &["GOPROXY"],
        files: &[("XDG_CONFIG_HOME", ".config", "go/env")],
        keys: &["GOPROXY"],
        ..ROW
    },
    Preset {
        name: "maven",
        usual: "repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org",
        ..ROW
    },
    Preset {
        name: "rubygems",
        usual: "rubygems.org index.rubygems.org",
        ..ROW
    },
    Preset {
        name: "composer",
        is_only_packages: false,
        usual: "repo.packagist.org api.github.com codeload.github.com",
        ..ROW
    },
    Preset {
        name: "github",
        is_only_packages: false,
        usual: "github.com api.github.com codeload.github.com *.githubusercontent.com",
        ..ROW
    },
];

pub(crate) fn named(name: &str) -> Result<&'static str, String> {
    let names = || TABLE.iter().map(|preset| preset.name);
    names()
        .find(|known| known.eq_ignore_ascii_case(name))
        .ok_or_else(|| {
            format!(
                "the presets are @{}",
                names().collect::<Vec<_>>().join(", @")
            )
        })
}

fn presets(name: &str) -> impl Iterator<Item = &'static Preset> {
    TABLE.iter().filter(move |preset| preset.name == name)
}

pub(crate) fn usual_hosts(name: &str) -> Vec<HostPattern> {
    presets(name)
        .flat_map(|preset| preset.usual.split(' '))
        .filter_map(|host| HostPattern::parse(host).ok())
        .collect()
}

/// The `key = value` lines of a settings file. An indented line continues a list, as in pip's.
pub(crate) fn settings_in(text: &str) -> Vec<(&str, String)> {
    let mut settings: Vec<(&str, String)> = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        match (line.split_once('='), settings.last_mut()) {
            (_, Some((_, list)))
                if line.starts_with([' ', '\t']) && line.trim_start().starts_with("http") =>
            {
                *list = format!("{list} {}", line.trim()).trim_start().into();
            }
            (Some((key, value)), _) => {
                settings.push((key.trim(), value.trim().trim_matches(['"', '\'']).into()))
            }
            (None, _) => {}
        }
    }
    settings
}

/// The settings that name a registry, in the user's files.
pub(crate) fn settings_of(name: &str, context: &HostContext) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for preset in presets(name) {
        for (variable, folder, file) in preset.files {
            let text = std::fs::read_to_string(context.relocatable(variable, folder).join(file))
                .unwrap_or_default();
            let is_wanted = |key: &str| {
                preset
                    .keys
                    .iter()
                    .any(|wanted| wild_matches(wanted.as_bytes(), key.as_bytes()))
            };
            found.extend(
                settings_in(&text)
                    .into_iter()
                    .filter(|(key, _)| is_wanted(key))
                    .map(|(key, value)| (key.into(), value)),
            );
        }
    }
    found
}

fn in_variables<'a>(preset: &Preset, context: &'a HostContext) -> impl Iterator<Item = &'a str> {
    preset
        .variables
        .iter()
        .filter_map(|variable| context.variable(variable)?.to_str())
}

fn addresses_among(name: &str, context: &HostContext, settings: &[(String, String)]) -> Vec<Url> {
    let lists = presets(name)
        .flat_map(|preset| in_variables(preset, context))
        .chain(settings.iter().map(|(_, value)| value.as_str()));
    lists
        .flat_map(|list| list.split([',', '|', ' ']))
        .filter_map(|address| Url::parse(address.trim_start_matches("sparse+")).ok())
        .collect()
}

/// The registries that the user has configured.
pub(crate) fn addresses(name: &str, context: &HostContext) -> Vec<Url> {
    addresses_among(name, context, &settings_of(name, context))
}

/// The usual hosts, and those of the registries that the user has configured.
pub(crate) fn hosts(
    name: &str,
    context: &HostContext,
    passed: &mut Vec<(&'static str, String)>,
) -> Vec<HostPattern> {
    let settings = settings_of(name, context);
    for preset in presets(name).filter(|preset| in_variables(preset, context).next().is_none()) {
        if let Some((_, address)) = settings
            .iter()
            .find(|(key, _)| key == preset.keys[0])
            .filter(|(_, address)| !address.contains('@'))
        {
            passed.extend(
                preset
                    .variables
                    .iter()
                    .take(preset.passing)
                    .map(|name| (*name, address.clone())),
            );
        }
    }
    let configured = addresses_among(name, context, &settings)
        .into_iter()
        .filter_map(|url| {
            HostPattern::parse(&format!(
                "{}:{}",
                url.host_str()?,
                url.port_or_known_default()?
            ))
            .ok()
        });
    usual_hosts(name).into_iter().chain(configured).collect()
}

/// One entry of `network.allow`, as it is written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum AllowedHost {
    /// Hosts, and perhaps a port.
    Hosts(HostPattern),
    /// The registries of a package ecosystem, such as `@npm`.
    Preset(String),
}

impl AllowedHost {
    /// Parses an entry. The error is the cause alone.
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.strip_prefix('@') {
            Some(name) => Ok(Self::Preset(named(name)?.to_owned())),
            None => HostPattern::parse(text).map(Self::Hosts),
        }
    }
}

/// The hosts that presets such as `@npm` stand for under the user's own configuration. Looking them
/// up reads files, so it is done before anything is decided.
#[derive(Debug, Clone, Default)]
pub struct Registries(pub(crate) BTreeMap<&'static str, Vec<HostPattern>>);

impl Registries {
    /// The preset, such as `@npm`, that a `host:port` is a package registry of. `None` if several
    /// have it, as a mirror may.
    pub fn preset_of(target: &str, context: &HostContext) -> Option<String> {
        let pattern = HostPattern::parse(target).ok()?;
        let (host, port) = pattern.sample();
        let mut having = TABLE.iter().filter(|preset| {
            hosts(preset.name, context, &mut Vec::new())
                .iter()
                .any(|each| each.allows(host, port))
        });
        match (having.next(), having.next()) {
            (Some(preset), None) if preset.is_only_packages => Some(format!("@{}", preset.name)),
            _ => None,
        }
    }

    /// Whether an entry is a preset whose hosts are all package registries.
    pub fn is_for_packages(entry: &str) -> bool {
        entry
            .strip_prefix('@')
            .is_some_and(|name| presets(name).any(|preset| preset.is_only_packages))
    }

    /// Looks up the presets among these entries.
    pub fn find<'a>(entries: impl IntoIterator<Item = &'a str>, context: &HostContext) -> Self {
        let mut found = BTreeMap::new();
        for entry in entries {
            if let Some(Ok(name)) = entry.strip_prefix('@').map(named) {
                found
                    .entry(name)
                    .or_insert_with(|| hosts(name, context, &mut Vec::new()));
            }
        }
        Self(found)
    }
}
