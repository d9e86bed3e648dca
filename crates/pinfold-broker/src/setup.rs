//! What a command gets in place of its credentials.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinfold_policy::git::Transport;
use pinfold_policy::{Access, HostPattern, Policy};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sha1::Digest;

use crate::authority;
use crate::routes::{GH_PLACEHOLDER, REGISTRY_PLACEHOLDER, Routes};

/// Where distributions keep the authorities that they trust.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Variables that name a file of trusted authorities.
pub(crate) const BUNDLE_VARIABLES: [&str; 11] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];
const BUNDLE: &str = "authorities.pem";
const JAVA_STORE: &str = "authorities.jks";
const NPMRC: &str = "npmrc";
pub(crate) const SHIM_VARIABLE: &str = "PINFOLD_SSH";

/// A command's side of the broker. It holds no credential.
pub struct Setup {
    /// The hosts whose connections go to the broker.
    pub hosts: Vec<HostPattern>,
    /// Variables to set. [`FOLDER`](Self::FOLDER) stands for the folder of those files.
    pub variables: Vec<(String, String)>,
    npmrc: String,
    has_java: bool,
}

/// The certificate authority of one run.
pub struct Trust {
    /// Files to show to the command, by name.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// The authority's key, for the broker alone.
    pub key: Vec<u8>,
}

impl Setup {
    /// No value can hold this otherwise.
    pub const FOLDER: &str = "\0";

    /// `None` if the command can use no credential. `helper`: the variable under which Pinfold's
    /// program runs as a helper.
    pub fn of(policy: &Policy, helper: &str) -> Result<Option<Self>, String> {
        let routes = Routes::of(policy);
        let hosts = routes.hosts(policy);
        if hosts.is_empty() {
            return Ok(None);
        }
        let mut setup = Self {
            hosts,
            variables: Vec::new(),
            npmrc: String::new(),
            has_java: has_java(policy),
        };
        setup.name_trust_files(policy);
        if routes
            .repositories
            .iter()
            .any(|repository| repository.remote.transport == Transport::Ssh)
        {
            let program = policy
                .context
                .binary
                .as_deref()
                .and_then(Path::to_str)
                .ok_or("the path of Pinfold's program is unknown")?;
            setup.set(
                "GIT_SSH_COMMAND",
                format!(
                    "env {helper}= {SHIM_VARIABLE}=1 '{}'",
                    program.replace('\'', r"'\''")
                ),
            );
            setup.set("GIT_SSH_VARIANT", "ssh");
        }
        if let Some(forge) = routes.forges.first() {
            setup.set("GH_HOST", &forge.access.host);
            for name in ["GH_TOKEN", "GH_ENTERPRISE_TOKEN"] {
                setup.set(name, GH_PLACEHOLDER);
            }
            // The person's own folder holds the token.
            setup.set("GH_CONFIG_DIR", Self::FOLDER);
            setup.set("GH_NO_UPDATE_NOTIFIER", "1");
        }
        for name in routes
            .registries
            .iter()
            .filter_map(|registry| registry.cargo_name.as_ref())
        {
            let prefix = format!("CARGO_REGISTRIES_{}", name.to_uppercase().replace('-', "_"));
            setup.set(&format!("{prefix}_TOKEN"), REGISTRY_PLACEHOLDER);
            setup.set(&format!("{prefix}_CREDENTIAL_PROVIDER"), "cargo:token");
        }
        for (name, value) in routes
            .registries
            .iter()
            .flat_map(|registry| &registry.variables)
        {
            setup.set(name, value);
        }
        setup.npmrc = routes
            .registries
            .iter()
            .flat_map(|registry| &registry.npm_settings)
            .map(|line| format!("{line}\n"))
            .collect();
        if !setup.npmrc.is_empty() {
            setup.set("npm_config_userconfig", format!("{}/{NPMRC}", Self::FOLDER));
        }
        for credential in &policy.credentials {
            if let Some(variable) = &credential.variable {
                setup.set(variable, credential.placeholder());
            }
        }
        Ok(Some(setup))
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.into(), value.into()));
    }

    /// Makes a new authority, and the files that the variables name.
    pub fn make_trust(&self, policy: &Policy) -> Result<Trust, String> {
        let (authority, key) = authority::generate(&self.hosts)
            .map_err(|error| format!("cannot make the broker's certificate: {error}"))?;
        // Most programs take one file in place of the system's, so it has to hold those too.
        let mut bundle = Vec::new();
        for file in bundles(policy) {
            let text = if file.is_file() {
                fs::read(&file).unwrap_or_default()
            } else {
                Vec::new()
            };
            if SYSTEM_BUNDLES.map(Path::new).contains(&&*file) {
                bundle.extend_from_slice(&text);
            } else {
                // A person's own file may hold a key too.
                bundle.extend(
                    CertificateDer::pem_slice_iter(&text)
                        .flatten()
                        .flat_map(|each| pem(&each)),
                );
            }
        }
        bundle.extend(pem(&authority));
        let mut files = Vec::from_iter(self.has_java.then(|| (JAVA_STORE, java_store(&bundle))));
        files.push((BUNDLE, bundle));
        if !self.npmrc.is_empty() {
            files.push((NPMRC, self.npmrc.clone().into()));
        }
        Ok(Trust { files, key })
    }

    fn name_trust_files(&mut self, policy: &Policy) {
        for name in BUNDLE_VARIABLES {
            self.set(name, format!("{}/{BUNDLE}", Self::FOLDER));
        }
        if self.has_java {
            let given = policy
                .context
                .variable("JAVA_TOOL_OPTIONS")
                .filter(|_| !policy.removes_variable("JAVA_TOOL_OPTIONS".as_ref()))
                .unwrap_or_default();
            let options = format!(
                "{} -Djavax.net.ssl.trustStore={}/{JAVA_STORE} -Djavax.net.ssl.trustStoreType=JKS",
                given.display(),
                Self::FOLDER
            );
            self.set("JAVA_TOOL_OPTIONS", options.trim_start());
        }
    }
}

/// The system's file of authorities, and those that the person's variables name.
pub(crate) fn bundles(policy: &Policy) -> Vec<PathBuf> {
    let system = SYSTEM_BUNDLES
        .into_iter()
        .map(Path::new)
        .find(|file| file.exists());
    let mut files: Vec<PathBuf> = BUNDLE_VARIABLES
        .iter()
        .filter_map(|name| policy.context.path_variable(name))
        .chain(system)
        .map(Into::into)
        .collect();
    files.sort();
    files.dedup();
    files
}

fn has_java(policy: &Policy) -> bool {
    let mut folders = policy
        .context
        .variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let is_readable = |name: &str| {
        policy
            .files
            .judge_real(Access::Read, &policy.context.home.join(name), None)
            .is_granted()
            && policy.context.home.join(name).exists()
    };
    policy.context.variable("JAVA_HOME").is_some()
        || folders.any(|folder| folder.join("java").exists())
        || is_readable(".gradle")
}

fn pem(certificate: &[u8]) -> Vec<u8> {
    let lines: Vec<String> = certificate
        .chunks(48)
        .map(|line| BASE64_STANDARD.encode(line))
        .collect();
    format!(
        "\n-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        lines.join("\n")
    )
    .into()
}

/// Java reads no PEM. Its own format is a list of entries, and a checksum that starts from the
/// store's password.
fn java_store(bundle: &[u8]) -> Vec<u8> {
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    // The PEM reader takes constant time, for the sake of keys, and so milliseconds for a bundle.
    let bundle = String::from_utf8_lossy(bundle);
    let decode = |block: &str| {
        BASE64_STANDARD
            .decode(block.split('-').next()?.lines().collect::<String>())
            .ok()
    };
    let certificates: Vec<_> = bundle
        .split("-----BEGIN CERTIFICATE-----")
        .skip(1)
        .filter_map(decode)
        .collect();
    let mut store = [0xfeed_feed, 2, certificates.len() as u32]
        .map(u32::to_be_bytes)
        .concat();
    for (index, certificate) in certificates.iter().enumerate() {
        let (kind, date, size) = (
            TRUSTED_CERTIFICATE.to_be_bytes(),
            [0; 8],
            (certificate.len() as u32).to_be_bytes(),
        );
        for part in [
            &kind[..],
            &text(&index.to_string()),
            &date,
            &text("X.509"),
            &size,
            certificate,
        ] {
            store.extend_from_slice(part);
        }
    }
    let password: Vec<u8> = "changeit"
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect();
    let checksum = sha1::Sha1::new()
        .chain_update(password)
        .chain_update("Mighty Aphrodite")
        .chain_update(&store)
        .finalize();
    store.extend(checksum);
    store
}
