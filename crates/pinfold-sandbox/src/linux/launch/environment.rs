//! The variables that a confined command gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use pinfold_policy::Access;

use crate::layout::{Content, Layout};
use crate::net::dial::PROXY_VARIABLES;
use crate::unix::git_settings::git_settings;
use crate::{MARKER, Plan};

/// Variables that name a folder for temporary files.
const SCRATCH_VARIABLES: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];
/// Variables that name something of the host's that is out of reach. Programs cope better when they
/// are unset.
const HOST_VARIABLES: [&str; 4] = [
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "TMPPREFIX",
];

/// Without mounts, these variables point programs at the sandbox's scratch folder and resolver.
fn in_place_of_mounts(plan: &Plan<'_>, layout: &Layout) -> Vec<(&'static str, OsString)> {
    let mut variables: Vec<_> = SCRATCH_VARIABLES
        .map(|name| (name, layout.scratch.clone().into()))
        .into();
    // The host's search domains would be added to a name, and every name has an answer here.
    variables.extend([
        ("TMPPREFIX", layout.scratch.join("zsh").into()),
        ("RES_OPTIONS", "ndots:0".into()),
    ]);
    // Named by process, since another command of the session may need other settings. If the write
    // fails, git sees none.
    let copy = layout
        .scratch
        .join(format!(".gitconfig-{}", std::process::id()));
    let is_shown_by_the_gate = layout.gates_reads && !layout.files.is_empty();
    if !is_shown_by_the_gate && let Some(text) = git_settings(plan.policy) {
        let _ = fs::write(&copy, text);
        variables.push(("GIT_CONFIG_GLOBAL", copy.into()));
    }
    variables
}

/// The command's environment. `signing_socket` is the path of that socket, if there is one.
pub(super) fn environment(
    plan: &Plan<'_>,
    layout: &Layout,
    signing_socket: Option<&Path>,
) -> BTreeMap<OsString, OsString> {
    let is_usable = |folder: &OsStr| {
        let Some(real) = fs::canonicalize(folder).ok().filter(|real| real.is_dir()) else {
            return false;
        };
        layout.zone_of(&real).content == Content::Private
            || plan
                .policy
                .files
                .judge_real(Access::Write, &real.join("file"), None)
                .is_granted()
    };
    let inner_ring = plan
        .policy
        .context
        .ring
        .iter()
        .filter(|ring| !ring.is_outer);
    let of_ring: BTreeMap<OsString, OsString> = inner_ring
        .flat_map(|ring| &ring.line_variables)
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let variables = plan
        .policy
        .context
        .variables
        .iter()
        .chain(&of_ring)
        .filter_map(|(name, value)| match name.to_str() {
            _ if plan.policy.removes(name, value) => None,
            Some(MARKER) => None,
            Some(proxy) if PROXY_VARIABLES.contains(&proxy) => None,
            Some(host) if HOST_VARIABLES.contains(&host) && !is_usable(value) => None,
            Some(scratch) if SCRATCH_VARIABLES.contains(&scratch) && !is_usable(value) => {
                Some((name.as_os_str(), layout.scratch.as_os_str()))
            }
            Some("PWD") if !fs::canonicalize(value).is_ok_and(|real| real == plan.cwd) => {
                Some((name.as_os_str(), plan.cwd.as_os_str()))
            }
            _ => Some((name.as_os_str(), value.as_os_str())),
        });
    let added = [(MARKER, layout.features.enforcement().name())].into_iter();
    let added = added.chain(
        plan.policy
            .network
            .variables
            .iter()
            .map(|(name, value)| (*name, value.as_str())),
    );
    let all = variables.chain(added.map(|(name, value)| (name.as_ref(), value.as_ref())));
    let mut all: BTreeMap<OsString, OsString> = all
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let defaults = if layout.features.has_namespaces {
        vec![("TMPDIR", layout.scratch.clone().into())]
    } else {
        in_place_of_mounts(plan, layout)
    };
    for (name, value) in defaults {
        all.entry(name.into()).or_insert(value);
    }
    // Puppeteer leaves Chromium's own sandbox on, which needs user namespaces. Allowing those would
    // weaken this sandbox, which holds the browser already.
    all.entry("PUPPETEER_DANGEROUS_NO_SANDBOX".into())
        .or_insert("true".into());
    // Chromium keeps crash reports beside the person's profiles, even when it is given another.
    all.insert("CHROME_CONFIG_HOME".into(), layout.scratch.clone().into());
    if let Some((broker, (_, folder))) = plan.broker.as_ref().zip(layout.broker.as_ref()) {
        let in_folder = |value: &str| value.replace(broker.folder_mark, &folder.to_string_lossy());
        all.extend(
            broker
                .variables
                .iter()
                .map(|(name, value)| (name.into(), in_folder(value).into())),
        );
    }
    let of_the_client = plan.outer_ring.iter().flat_map(|ring| &ring.variables);
    all.extend(of_the_client.map(|(name, value)| (name.into(), value.clone())));
    if let Some((signing, socket)) = plan.signing.as_ref().zip(signing_socket) {
        signing.add_variables(socket, &mut all);
    }
    all
}
