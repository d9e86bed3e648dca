//! Finds the key that confined commands may make git signatures with.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use pinfold_policy::{Access, Policy, Setting, Target};
use pinfold_sandbox::Signing;

use crate::resolve::{Git, host_search_path, output_of};

/// Far above any public key or certificate.
const MAX_KEY: u64 = 32 << 10;
const GIT_GAVE_UP: u8 = 128;

/// The key, or why there is none; `None` while `sandbox.commit_signing` is off.
pub(crate) fn key_for(policy: &Policy) -> Option<Result<Signing, String>> {
    policy
        .settings
        .is_on(Setting::CommitSigning)
        .then(|| find(policy))
}

/// As `key_for`, and also asks the agent whether it has the key.
pub fn tested_key(policy: &Policy) -> Option<Result<Signing, String>> {
    Some(key_for(policy)?.and_then(|signing| {
        let mut command = Command::new("ssh-add");
        command.arg("-L").env("PATH", host_search_path(policy));
        // It fails if it has no key at all.
        match output_of(command).map(|(_, keys)| keys) {
            Some(keys) if !keys.contains(&signing.public_key) => {
                Err("the ssh-agent does not have the key that git's user.signingKey names: add it with ssh-add".into())
            }
            _ => Ok(signing),
        }
    }))
}

/// For a confined line that has ended as git does when it cannot sign: why it could not, if it was
/// set to.
pub(crate) fn hindrance(line: &str, status: u8, policy: &Policy) -> Option<String> {
    let has = |word| {
        line.split(|each: char| each.is_whitespace() || ";&|(".contains(each))
            .any(|own| own == word)
    };
    let is_set = || {
        let git = Git::plain(&policy.context.project, policy);
        git.ask(&["config", "--type=bool", "commit.gpgsign"])
            .is_some_and(|value| value.trim() == "true")
    };
    let is_commit = has("git") && has("commit") && !has("--no-gpg-sign");
    if status != GIT_GAVE_UP || !is_commit || !(has("-S") || is_set()) {
        return None;
    }
    match tested_key(policy) {
        Some(key) => key.err(),
        None => Some("sandbox.commit_signing is off in the policy".into()),
    }
}

#[cfg(unix)]
fn is_socket(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()))
}

#[cfg(windows)]
fn is_socket(_: &Path) -> bool {
    false
}

fn find(policy: &Policy) -> Result<Signing, String> {
    let agent = policy.context.path_variable("SSH_AUTH_SOCK");
    let agent = agent.filter(|socket| is_socket(socket));
    let agent = agent.ok_or("SSH_AUTH_SOCK does not name the socket of an ssh-agent")?;
    // Only git knows which of its conditional includes hold here.
    let settings = Git::plain(&policy.context.project, policy)
        .ask(&[
            "config",
            "-z",
            "--get-regexp",
            r"^(gpg\.format|user\.signingkey)$",
        ])
        .unwrap_or_default();
    let value = |key: &str| {
        settings
            .rsplit('\0')
            .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('\n'))
    };
    if value("gpg.format") != Some("ssh") {
        return Err(
            "git's gpg.format is not `ssh`, the one format that can be signed with inside".into(),
        );
    }
    let named = value("user.signingkey").ok_or("git's user.signingKey is not set")?;
    let public_key = public_key(named.strip_prefix("key::").unwrap_or(named))
        .map_or_else(|| from_file(named, policy), Ok)?;
    Ok(Signing {
        agent: agent.into(),
        public_key,
    })
}

/// The type and the key itself, if the text is a public key.
fn public_key(text: &str) -> Option<String> {
    let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
    let (kind, key) = (words.next()?, words.next()?);
    (["ssh-", "ecdsa-", "sk-"]
        .iter()
        .any(|start| kind.starts_with(start))
        && key.starts_with("AAAA"))
    .then(|| format!("{kind} {key}"))
}

/// A private key's file is never opened: only the `.pub` beside it.
fn from_file(named: &str, policy: &Policy) -> Result<String, String> {
    let name = format!("{}.pub", named.strip_suffix(".pub").unwrap_or(named));
    let top = policy
        .repository
        .as_ref()
        .map_or(&policy.context.project, |repository| &repository.top);
    let file = Target::resolve(top, &policy.context.expand_home(name.as_ref()))
        .map_err(|error| format!("{name}: {error}"))?;
    let is_writable = |path: &Path| {
        policy
            .files
            .judge_real(Access::Write, path, None)
            .is_granted()
    };
    if is_writable(file.real()) || file.spellings().iter().any(|path| is_writable(path)) {
        return Err(format!(
            "a confined command could put another key in {name}"
        ));
    }
    let mut text = String::new();
    if file.real().is_file()
        && let Ok(opened) = File::open(file.real())
    {
        let _ = opened.take(MAX_KEY).read_to_string(&mut text);
    }
    public_key(&text).ok_or(format!("{name} does not hold a public key"))
}
