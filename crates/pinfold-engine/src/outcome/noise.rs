//! Blocks that programs cause by themselves and do without. The note leaves them out; the ledger
//! keeps them.

use std::path::Path;

use pinfold_policy::{Access, MatchKind, Policy, RUNTIME_BASE};
use pinfold_sandbox::Attempt;

use super::block::Block;

/// Each with all that lies beneath it.
const PLACES: &[&str] = &[
    "/run/nscd",
    "/run/dbus",
    "/run/systemd",
    "/var/cache/fontconfig",
    "~/.fontconfig",
    "~/.terminfo",
];
/// As `PLACES`, beneath the folder that a variable names, or else its default in the home folder.
const MOVABLE_PLACES: &[(&str, &str, &[&str])] = &[
    (
        "XDG_CACHE_HOME",
        ".cache",
        &["fontconfig", "dconf", "ms-playwright/b"],
    ),
    (
        "XDG_CONFIG_HOME",
        ".config",
        &["fontconfig", "go/telemetry"],
    ),
    (
        "CARGO_HOME",
        ".cargo",
        &[
            ".global-cache",
            ".global-cache-journal",
            ".package-cache",
            ".package-cache-mutate",
        ],
    ),
];
/// Files directly in the home folder. Programs write them by way of a longer temporary name.
const HISTORY_FILES: &[&str] = &[
    ".bash_history",
    ".zsh_history",
    ".python_history",
    ".node_repl_history",
    ".sqlite_history",
    ".lesshs",
    ".viminfo",
    ".wget-hsts",
    ".zcompdump",
];
/// Settings that programs look for directly in the home folder.
const SETTINGS_FILES: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshenv",
    ".zshrc",
    ".inputrc",
    ".npmrc",
    ".curlrc",
];
/// Package managers and Chromium ask these for news.
const UPDATE_CHECKS: &[&str] = &[
    "registry.npmjs.org:443",
    "pypi.org:443",
    "accounts.google.com:443",
    "clients2.google.com:80",
    "update.googleapis.com:80",
    "update.googleapis.com:443",
];
/// Chromium looks for IPv6 by connecting a UDP socket to this.
const IPV6_PROBE: &str = "[2001:4860:4860::8888]:443";

/// `has_succeeded`: the command ended well, so it has done without what it was refused.
pub(crate) fn is_noise(block: &Block, has_succeeded: bool, policy: &Policy) -> bool {
    let path = Path::new(block.target());
    if is_clients_probe(block, policy) {
        return true;
    }
    let Some((access, ruling)) = block.ruling(policy) else {
        let is_update_check =
            block.0.cause.is_none() && UPDATE_CHECKS.iter().any(|host| block.target() == *host);
        let is_probe = is_update_check || block.target() == IPV6_PROBE;
        return is_known_place(path, policy) || (has_succeeded && is_probe);
    };
    if ruling.matched > MatchKind::Granted {
        // Tools lock and stamp a cache that they only read.
        return access == Access::Write
            && has_succeeded
            && path.starts_with(policy.context.cache_folder());
    }
    if is_known_place(path, policy) {
        return true;
    }
    match block.attempt() {
        Attempt::Read => {
            let is_system = RUNTIME_BASE
                .iter()
                .chain(&["/sys", "/proc", "/dev"])
                .any(|base| path.starts_with(base));
            let is_setting =
                name_in_home(path, policy).is_some_and(|name| SETTINGS_FILES.contains(&name));
            (is_system && ruling.matched != MatchKind::Credential) || (has_succeeded && is_setting)
        }
        _ => {
            // Playwright notes beside a browser that it has checked its libraries.
            path.ends_with("DEPENDENCIES_VALIDATED")
                || is_bytecode_cache(path, policy)
                || (has_succeeded && path.starts_with(policy.context.cache_folder()))
        }
    }
}

/// A client's own process looks for other tools' settings, reports to its makers, renews what it has
/// unpacked among its settings, and registers itself with the desktop.
fn is_clients_probe(block: &Block, policy: &Policy) -> bool {
    let (path, context) = (Path::new(block.target()), &policy.context);
    let Some(ring) = context
        .ring
        .as_ref()
        .filter(|_| context.is_client_with_hook())
    else {
        return false;
    };
    let is_unpacked = || {
        let mut own = ring.readable.iter().chain([&ring.folder]);
        own.any(|folder| path.starts_with(folder))
            && path
                .iter()
                .any(|name| name == "plugins" || name == ".system")
    };
    let is_hidden = || {
        path.strip_prefix(&context.home)
            .is_ok_and(|rest| rest.to_string_lossy().starts_with('.'))
    };
    match block.ruling(policy) {
        Some((Access::Read, ruling)) => ruling.matched < MatchKind::Denied,
        Some((_, ruling)) => {
            is_unpacked() || (ruling.matched == MatchKind::Uncovered && is_hidden())
        }
        None => true,
    }
}

fn name_in_home<'a>(path: &'a Path, policy: &Policy) -> Option<&'a str> {
    if path.parent()? == policy.context.home {
        path.file_name()?.to_str()
    } else {
        None
    }
}

fn is_known_place(path: &Path, policy: &Policy) -> bool {
    let context = &policy.context;
    let is_movable = |(variable, default, places): &(&str, &str, &[&str])| {
        places
            .iter()
            .any(|place| path.starts_with(context.relocatable(variable, default).join(place)))
    };
    // Fontconfig makes the folders above its cache too.
    let is_above_font_cache = path == Path::new("/var/cache");
    PLACES
        .iter()
        .any(|place| path.starts_with(context.expand_home(place.as_ref())))
        || is_above_font_cache
        || MOVABLE_PLACES.iter().any(is_movable)
        || name_in_home(path, policy)
            .is_some_and(|name| HISTORY_FILES.iter().any(|start| name.starts_with(start)))
}

/// Python caches bytecode beside the modules that it reads, if it can.
fn is_bytecode_cache(path: &Path, policy: &Policy) -> bool {
    let is_bytecode = path
        .file_name()
        .is_some_and(|name| name.to_string_lossy().contains(".pyc"));
    let cache = if is_bytecode {
        path.parent().unwrap_or(path)
    } else {
        path
    };
    let is_readable = || {
        let matched = policy.files.judge_real(Access::Read, cache, None).matched;
        matches!(matched, MatchKind::Granted | MatchKind::RuntimeBase)
    };
    cache.ends_with("__pycache__") && is_readable()
}
