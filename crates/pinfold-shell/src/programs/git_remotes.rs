//! The git commands that reach another repository.

use crate::argument::{Argument, Certainty};
use crate::concern::Concern;
use crate::effects::Touch;
use crate::options::{Options, listed};
use crate::remotes::{Branch, RemoteRequest, RemoteUse};
use crate::walk::Walker;

/// With one of these set, a command means another repository or another login than the usual.
const OTHER_LOGIN: &str = "GIT_DIR GIT_SSH GIT_SSH_COMMAND GIT_SSL_NO_VERIFY GIT_CONFIG_COUNT GIT_CONFIG_GLOBAL GH_HOST GH_TOKEN GITHUB_TOKEN \
    GH_ENTERPRISE_TOKEN GH_CONFIG_DIR HOME";
/// The settings that do so, by their start.
const OTHER_ROUTE: [&str; 8] = [
    "core.sshcommand",
    "credential",
    "http.",
    "url.",
    "remote.",
    "push.",
    "branch.",
    "include",
];

impl Walker<'_> {
    /// Records a use that the broker could serve. A need for a credential that has none takes the
    /// host.
    pub(super) fn use_remote(&mut self, request: RemoteRequest) {
        let has_other_login = OTHER_LOGIN
            .split_whitespace()
            .any(|name| self.state.variable(name).is_some());
        if !has_other_login && self.effects.remotes.len() < crate::record::MAX_RECORDS {
            let (folder, branch) = (self.state.folder().map(Into::into), self.branch.clone());
            self.effects.remotes.push(RemoteUse {
                request,
                folder,
                branch,
                command: self.command,
                in_script: self.script_depth > 0,
            });
        }
    }

    fn fetch(&mut self, request: Option<RemoteRequest>) {
        self.note(Concern::GitFetch);
        if let Some(request) = request {
            self.use_remote(request);
        }
    }

    /// The address of a remote that the line itself adds, or else the name. `None` if it is unknown.
    fn remote_named(&self, name: Option<&Argument>) -> Option<Option<String>> {
        let text = match name {
            Some(name) => name.value()?,
            None => "origin",
        };
        let added = self.added_remotes.iter().rfind(|(known, _)| known == text);
        Some(
            added
                .map(|(_, address)| address.clone())
                .or(name.map(|_| text.into())),
        )
    }
}

/// Whether git's own options send it another way than the repository's settings would.
pub(super) fn is_rerouted(global: &Options<'_>) -> bool {
    let reroutes = |setting: &Argument| {
        OTHER_ROUTE
            .iter()
            .any(|start| setting.text.to_lowercase().starts_with(start))
    };
    global.has_exactly("--git-dir --config-env --namespace") || global.values("-c").any(reroutes)
}

/// Keeps track of what a later push depends on.
pub(super) fn follow(walker: &mut Walker<'_>, command: &str, options: &Options<'_>) {
    let named = |name: &Argument| match name.value() {
        Some(name) if name != "-" && !name.starts_with('@') => Branch::Named(name.into()),
        _ => Branch::Unknown,
    };
    walker.branch = match (
        command,
        &options.operands[..],
        options.value("-b -B -c -C --orphan"),
    ) {
        ("checkout" | "switch", _, Some(new)) => named(new),
        ("checkout" | "switch", _, None) if options.has_exactly("-t --track --create") => {
            Branch::Unknown
        }
        ("switch", [name], None) => named(name),
        ("checkout", [name], None) if options.before_dashes.is_none() => match named(name) {
            Branch::Named(name) if walker.branch == Branch::Unchanged => Branch::Perhaps(name),
            _ => Branch::Unknown,
        },
        ("branch", [name], _) if options.has_exactly("-m -M --move") => named(name),
        ("branch", ..) if options.has_exactly("-m -M --move") => Branch::Unknown,
        ("worktree", [verb, ..], _) if verb.text == "add" => Branch::Unknown,
        ("remote", [verb, name, address], _) if verb.text == "add" && !address.is_unknown() => {
            return walker
                .added_remotes
                .push((name.text.clone(), address.text.clone()));
        }
        _ => return,
    };
}

fn push(walker: &mut Walker<'_>, options: &Options<'_>) {
    let written = options
        .operands
        .iter()
        .skip(1)
        .filter(|word| word.text != "tag");
    let rewrites = written
        .clone()
        .any(|reference| reference.text.starts_with(['+', ':']));
    let forces = options.has_exactly("-f -d --force") || options.has("--delete --mirror --prune");
    walker.note(Concern::GitPush);
    if (rewrites || forces) && !options.has("-n --dry-run") {
        walker.note(Concern::ForcePush);
    }
    let refspec = |word: &&Argument| match word.certainty {
        Certainty::Unknown(_) if word.text.starts_with(':') => ":refs/*".into(),
        Certainty::Unknown(_) => "refs/*".into(),
        _ => word.text.clone(),
    };
    let mut refspecs: Vec<String> = written.map(refspec).collect();
    if options.has_exactly("-d") || options.has("--delete") {
        refspecs
            .iter_mut()
            .for_each(|refspec| refspec.insert(0, ':'));
    }
    refspecs.extend(
        options
            .has("--all --branches")
            .then(|| "refs/heads/*".into()),
    );
    refspecs.extend(options.has("--tags").then(|| "refs/tags/*".into()));
    refspecs.extend(options.has("--mirror").then(|| "refs/*".into()));
    refspecs.extend(options.has("--mirror --prune").then(|| ":refs/*".into()));
    let remote = walker.remote_named(
        options
            .operands
            .first()
            .copied()
            .or(options.value("--repo")),
    );
    if let Some(remote) = remote.filter(|_| !options.has("--receive-pack --exec --signed")) {
        walker.use_remote(RemoteRequest::Push {
            remote,
            refspecs,
            has_tags: options.has("--follow-tags"),
        });
    }
}

/// Notes what a command needs, if it fetches or pushes.
pub(super) fn run(walker: &mut Walker<'_>, command: &str, options: &Options<'_>) {
    let is_local =
        |address: &str| address.starts_with(['/', '.']) || address.starts_with("file://");
    let from = |walker: &Walker<'_>, index: usize| {
        let remote = walker.remote_named(options.operands.get(index).copied());
        remote
            .filter(|_| !options.has("--upload-pack"))
            .map(RemoteRequest::Fetch)
    };
    match (command, options.operand(0)) {
        ("push", _) => push(walker, options),
        ("fetch" | "pull" | "ls-remote", address) if is_local(address) => {
            walker.touch(options.operands[0], Touch::Read, true)
        }
        ("ls-remote", address) if address.contains("://") => {
            walker.fetch_from(options.operands[0], false)
        }
        ("fetch" | "pull", _) if options.has_exactly("--all --multiple") => {
            walker.fetch(Some(RemoteRequest::FetchAll))
        }
        ("fetch" | "pull" | "ls-remote", _) => walker.fetch(from(walker, 0)),
        ("remote", "update" | "prune") | ("submodule", "sync") => {
            walker.fetch(Some(RemoteRequest::FetchAll))
        }
        ("remote", "show") if options.operands.len() > 1 && !options.has("-n") => {
            walker.fetch(from(walker, 1))
        }
        ("lfs", verb) if listed("fetch pull", verb) => walker.fetch(from(walker, 1)),
        ("archive", _) if options.has("--remote") => walker.fetch(None),
        ("lfs", "push") => {
            walker.note(Concern::GitPush);
            if let Some(remote) = walker.remote_named(options.operands.get(1).copied()) {
                walker.use_remote(RemoteRequest::Push {
                    remote,
                    refspecs: Vec::new(),
                    has_tags: false,
                });
            }
        }
        ("send-email", _) | ("subtree", "push") => walker.note(Concern::GitPush),
        _ => {}
    }
}
