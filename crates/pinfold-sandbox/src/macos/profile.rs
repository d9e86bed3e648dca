//! A policy as a Seatbelt profile.
//!
//! A rule on one operation outranks a rule on its family, and of rules on the same the last that
//! matches decides. So each family has a single allow, with its exceptions inside, and what narrows
//! one operation is a deny, after it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pinfold_policy::Policy;

use super::filter::{Filters, path_string};
use super::paths::Paths;
use crate::outcome::SandboxError;

const BASE: &str = include_str!("base.sb");

const FILE_RULES: &str = "\
(allow file-read* process-exec* file-map-executable file-clone readable)
(allow file-write* file-link writable)
(deny file-write-unlink file-link file-clone (require-not readable))
(deny file-clone (vnode-type DIRECTORY))
(deny file-write-create file-write-unlink fixed)
(deny file-write-unlink (require-all pinned (vnode-type DIRECTORY)))
(deny file-write-create (require-all granted-roots (vnode-type SYMLINK)))
";

/// The folders and the port that belong to one run.
pub(super) struct RunResources<'a> {
    pub(super) scratch: &'a Path,
    /// A folder that the command can only read, with the files below in it.
    pub(super) control: &'a Path,
    pub(super) proxy_port: u16,
}

impl RunResources<'_> {
    /// The file that the command writes to once the profile is applied.
    pub(super) fn started(&self) -> PathBuf {
        self.control.join("started")
    }

    pub(super) fn signing_socket(&self) -> PathBuf {
        self.control.join("signing-agent")
    }

    pub(super) fn git_settings(&self) -> PathBuf {
        self.control.join("gitconfig")
    }
}

/// The name of a Mach service that does not exist. A profile allows looking it up only as a tag, by
/// which the processes that use this private folder can be found.
pub(super) fn mark_of(scratch: &Path) -> String {
    let digest = pinfold_policy::hash_of(scratch.as_os_str().as_encoded_bytes());
    format!("pinfold.mark.{}", &digest[..32])
}

pub(super) fn profile(
    policy: &Policy,
    resources: &RunResources<'_>,
) -> Result<String, SandboxError> {
    let context = &policy.context;
    let filters = Filters {
        anchors: vec![&context.project, &context.home],
    };
    let Paths {
        readable,
        writable,
        fixed,
        pinned,
        granted_roots,
    } = Paths::of(policy, resources.scratch);
    let mut lines = vec![BASE.to_owned()];
    let named = [
        ("readable", readable),
        ("writable", writable),
        ("fixed", fixed),
        ("pinned", pinned),
        ("granted-roots", granted_roots),
    ];
    for (name, formula) in named {
        lines.push(format!("(define {name} {})", filters.of(&formula)?));
    }
    lines.extend([
        FILE_RULES.into(),
        format!(
            "(allow file-read* (subpath {}))",
            path_string(resources.control)?
        ),
        format!(
            "(allow file-write-data (literal {}))",
            path_string(&resources.started())?
        ),
        format!(
            "(allow mach-lookup (global-name \"{}\"))",
            mark_of(resources.scratch)
        ),
        format!(
            "(allow mach-lookup (global-name \"{}\"))",
            mark_of(resources.control)
        ),
    ]);
    lines.extend(sockets(policy, resources)?);
    lines.extend(ports(policy, resources.proxy_port));
    Ok(lines.join("\n"))
}

/// Only in the scratch folder is a socket sure to be the command's own.
fn sockets(policy: &Policy, resources: &RunResources<'_>) -> Result<Vec<String>, SandboxError> {
    let own = format!("unix-socket (subpath {})", path_string(resources.scratch)?);
    let mut rules = vec![
        format!("(allow network-bind network-inbound (local {own}))"),
        format!("(allow network-outbound (remote {own}))"),
    ];
    for socket in policy
        .network
        .unix_sockets
        .iter()
        .map(|socket| &socket.value)
        .chain([&resources.signing_socket()])
    {
        rules.push(format!(
            "(allow network-outbound (remote unix-socket (path-literal {})))",
            path_string(socket)?
        ));
    }
    Ok(rules)
}

/// A profile can name no host but `localhost`, and no range of ports. Every other host is behind
/// the proxy.
fn ports(policy: &Policy, proxy_port: u16) -> Vec<String> {
    let network = &policy.network;
    let connect = |verb: &str, port: &dyn ToString| {
        format!(
            "({verb} network-outbound (remote tcp \"localhost:{}\"))",
            port.to_string()
        )
    };
    let listen = |port: &dyn ToString| {
        format!(
            "(allow network-bind network-inbound (local tcp \"localhost:{}\"))",
            port.to_string()
        )
    };
    let (mut rules, mut open) = (Vec::new(), BTreeSet::new());
    if network.allowed().next().is_some() {
        rules.push(r#"(allow mach-lookup (global-name "com.apple.trustd.agent"))"#.into());
        open.extend((1..=u16::MAX).filter(|&port| network.judge("localhost", port).is_granted()));
    }
    if open.len() > usize::from(u16::MAX / 2) {
        rules.extend([connect("allow", &"*"), listen(&"*")]);
        rules.extend(
            (1..=u16::MAX)
                .filter(|port| !open.contains(port))
                .map(|port| connect("deny", &port)),
        );
    } else {
        rules.extend(open.iter().map(|port| connect("allow", port)));
    }
    for port in network.published.iter().map(|port| port.value) {
        rules.push(listen(&port));
        if network.judge("localhost", port).matched != pinfold_policy::MatchKind::Denied {
            rules.push(connect("allow", &port));
        }
    }
    rules.push(connect("allow", &proxy_port));
    rules
}
