//! What git's commands lose, and what they need.

use std::path::PathBuf;

use super::run::{Run, texts};
use super::{git_remotes, git_setup, git_shapes};
use crate::argument::{Argument, Stream};
use crate::concern::Concern;
use crate::effects::{Loss, Role, Touch};
use crate::options::{Options, listed};
use crate::walk::Walker;

/// The options of git's commands that take a value, where it matters that the value is not an
/// operand.
pub(super) fn valued(command: &str) -> &'static str {
    match command {
        "commit" | "tag" | "merge" | "stash" | "notes" => {
            "-m -F -C -c --message --file --author --date --trailer --reuse-message"
        }
        "checkout" | "switch" | "worktree" => {
            "-b -B -c -C --orphan --conflict --pathspec-from-file --reason"
        }
        "restore" => "-s --source --pathspec-from-file",
        "clean" => "-e --exclude",
        "rebase" => "-x --exec --onto",
        "push" | "fetch" | "pull" | "clone" => {
            "-o -b -j --push-option --repo --depth --branch --filter"
        }
        "submodule" => "-b -j --branch --name --depth --jobs --reference",
        "config" => "-f --file --type --default",
        "branch" => "-u --contains --no-contains --merged --no-merged --points-at --sort --format",
        "grep" => "-e -f -A -B -C -m",
        _ => "",
    }
}

/// Settings, by a part of their key, that can run code or redirect git.
const UNSAFE_KEYS: &str = "hookspath fsmonitor alias. command helper editor pager program filter. textconv driver include insteadof uploadpack \
    receivepack askpass proxy external worktree templatedir .url .pushurl";

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let (global, rest) = Options::leading(
        run.arguments,
        "-C -c --git-dir --work-tree --namespace --config-env",
    );
    let Some((command, arguments)) = rest.split_first() else {
        return Stream::Unknown;
    };
    if rest.len() < run.arguments.len() {
        walker.add_spelling("git", rest);
    }
    let invocation = walker.invocation();
    let is_as_written = invocation.literal.len() == run.arguments.len() + 1;
    if is_as_written
        && global.has_only("-C")
        && global.values("-C").all(|folder| folder.value().is_some())
    {
        invocation.without_folder = Some([&invocation.literal[..1], &texts(rest)].concat());
    }
    walker.in_subshell(|walker| {
        global
            .values("-C")
            .for_each(|folder| _ = walker.enter(folder));
        global
            .values("--git-dir --work-tree")
            .for_each(|folder| walker.touch(folder, Touch::Read, true));
        if expand_alias(walker, &global, command, arguments, run.input) {
            return Stream::Unknown;
        }
        if command.is_unknown() && walker.script_depth == 0 {
            walker.note(Concern::ComputedCommand);
        }
        let (command, options) = (
            command.text.as_str(),
            Options::of(arguments, valued(command.text.as_str())),
        );
        if options.has_exactly("--help") || (arguments.len() == 1 && options.has_exactly("-h")) {
            return Stream::Unknown;
        }
        let is_redirected = global.has_exactly("--git-dir --work-tree")
            || ["GIT_DIR", "GIT_WORK_TREE"]
                .iter()
                .any(|name| walker.state.variable(name).is_some());
        let folders = if is_redirected {
            Vec::new()
        } else {
            walker
                .state
                .folders
                .iter()
                .map(|folder| folder.to_path_buf())
                .collect()
        };
        let mut git = Git {
            walker,
            command,
            options: &options,
            folders,
        };
        git.note_discarded_changes();
        git.note_dropped_commits();
        let earlier_uses = git.walker.effects.remotes.len();
        git.note_external_needs();
        git.note_paths();
        git_remotes::run(walker, command, &options);
        git_remotes::follow(walker, command, &options);
        if git_remotes::is_rerouted(&global) {
            walker.effects.remotes.truncate(earlier_uses);
        }
        super::git_nested::run(walker, command, arguments);
        walker.has_staged |= command == "add"
            || (command == "stash"
                && listed(
                    "- push save",
                    options.operands.first().map_or("-", |verb| &verb.text),
                ));
        if command == "push"
            && global
                .values("-c")
                .any(|setting| setting.text.contains("mirror"))
        {
            walker.note(Concern::ForcePush);
        }
        let role = git_shapes::role(walker.machine, command, &options);
        // Several of git's readers take any file of the host for an option or an operand.
        let names_outside = role == Role::GitReader
            && command != "diff"
            && arguments
                .iter()
                .any(|word| leads_outside(word.text.rsplit('=').next().unwrap_or_default()));
        let role = if names_outside { Role::Other } else { role };
        // Git follows a link that stands before a `..`, which `cd` does not.
        let climbs = global
            .values("-C")
            .any(|folder| folder.text.split('/').any(|step| step == ".."));
        let is_elsewhere = !global.has_only("--no-pager --no-optional-locks -P -C")
            || (climbs && role != Role::GitReader);
        walker.set_role(if is_elsewhere { Role::Other } else { role });
        walker.invocation().folder = walker.state.folder().map(Into::into);
        if role != Role::GitReader && global.value("-C").is_some() {
            walker.touch(&Argument::known("."), Touch::Write, true);
        }
        if command == "rev-parse"
            && options.has_exactly("--show-toplevel")
            && let Some(folder) = walker.state.folder()
            && let Some(top) = walker.machine.checkout_top(folder)
        {
            return Stream::text(top.to_string_lossy());
        }
        Stream::Unknown
    })
}

/// For where no repository can be asked, as in each submodule: `a.c` and `*` are no branches.
fn looks_like_file(word: &str) -> bool {
    let has_ending = word
        .rsplit_once('.')
        .is_some_and(|(_, ending)| ending != "x" && ending.chars().all(char::is_alphabetic));
    has_ending || word.contains('*') || word.ends_with('/')
}

fn leads_outside(path: &str) -> bool {
    path.starts_with('/') || path.split('/').any(|step| step == "..")
}

/// `git -c alias.x=... x`.
fn expand_alias(
    walker: &mut Walker<'_>,
    global: &Options<'_>,
    command: &Argument,
    arguments: &[Argument],
    input: &Stream,
) -> bool {
    let key = format!("alias.{}", command.text);
    let mut settings = global
        .values("-c")
        .filter_map(|setting| setting.text.split_once('='));
    let Some((_, alias)) = settings.find(|(name, _)| name.eq_ignore_ascii_case(&key)) else {
        return false;
    };
    let line = alias
        .strip_prefix('!')
        .map_or_else(|| format!("git {alias}"), Into::into);
    walker.run_shell_text(
        &Argument::known(format!("{line} \"$@\"")),
        &[&[Argument::known("git")], arguments].concat(),
        input,
    );
    true
}

struct Git<'a, 'w> {
    walker: &'a mut Walker<'w>,
    command: &'a str,
    options: &'a Options<'a>,
    /// Where it may run; none if that is unknown.
    folders: Vec<PathBuf>,
}

impl Git<'_, '_> {
    fn note_loss(&mut self, concern: Concern, loss: impl Fn(PathBuf) -> Loss) {
        let is_known = !self
            .options
            .operands
            .iter()
            .any(|operand| operand.is_unknown())
            && !self.options.has_exactly("--pathspec-from-file");
        let losses = if is_known && !self.folders.is_empty() {
            self.folders.iter().cloned().map(loss).collect()
        } else {
            vec![Loss::Unknown]
        };
        losses
            .into_iter()
            .for_each(|loss| self.walker.note_loss(concern, loss));
    }

    fn operands_from(&self, start: usize) -> Vec<String> {
        self.options
            .operands
            .iter()
            .skip(start)
            .map(|operand| operand.text.clone())
            .collect()
    }

    fn discard(&mut self, paths: Vec<String>, staged: bool) {
        self.note_loss(Concern::DiscardChanges, |folder| Loss::Changes {
            folder,
            paths: paths.clone(),
            staged,
        });
        if self.walker.has_staged && staged {
            self.note_loss(Concern::DiscardChanges, |folder| Loss::Untracked {
                folder,
                paths: paths.clone(),
                ignored: false,
            });
        }
    }

    /// The commands that lose uncommitted work.
    fn note_discarded_changes(&mut self) {
        let options = self.options;
        match self.command {
            "reset" if options.has("--hard --merge") => {
                self.discard(Vec::new(), true);
                if let Some(kept) = options.operands.first()
                    && kept.text != "HEAD"
                {
                    self.note_loss(Concern::DiscardChanges, |folder| Loss::Commits {
                        folder,
                        branch: "HEAD".into(),
                        kept: Some(kept.text.clone()),
                    });
                }
            }
            "checkout" | "switch"
                if options.has("-f --force --discard-changes")
                    && options
                        .before_dashes
                        .is_none_or(|before| before == options.operands.len()) =>
            {
                self.discard(Vec::new(), true)
            }
            "checkout" if options.has("-p --patch") || options.has_exactly("-b -B --orphan") => {}
            "checkout" => {
                let revisions = options
                    .before_dashes
                    .unwrap_or(usize::from(options.operands.len() > 1));
                let is_plainly_paths = options
                    .before_dashes
                    .is_some_and(|before| before < options.operands.len())
                    || options.operands.len() > 1;
                let paths = self.operands_from(if options.before_dashes.is_some() {
                    revisions
                } else {
                    0
                });
                if is_plainly_paths
                    || options.has("--pathspec-from-file --ours --theirs")
                    || options.operand(0) == "."
                    || (self.folders.is_empty() && looks_like_file(options.operand(0)))
                {
                    self.discard(paths, revisions > 0);
                } else if paths.len() == 1 {
                    let paths = if options.operands[0].is_unknown() {
                        Vec::new()
                    } else {
                        paths
                    };
                    // One word may be a branch or a file. If it is a file with changes, the
                    // repository will say so.
                    let changes = self.folders.iter().map(|folder| Loss::Changes {
                        folder: folder.clone(),
                        paths: paths.clone(),
                        staged: false,
                    });
                    self.walker.effects.losses.extend(changes);
                }
            }
            "restore" if options.has("-W --worktree") || !options.has("-S --staged") => {
                self.discard(self.operands_from(0), options.has("-S --staged"))
            }
            "clean" if !options.has("-n --dry-run") => {
                let (paths, ignored) = (self.operands_from(0), options.has("-x -X"));
                self.note_loss(Concern::DiscardChanges, |folder| Loss::Untracked {
                    folder,
                    paths: paths.clone(),
                    ignored,
                });
            }
            "rm" if options.has("-f --force") && !options.has("--cached -n --dry-run") => {
                self.discard(self.operands_from(0), true)
            }
            "mv" if options.has("-f --force") => {
                if let Some(file) = options.operands.last() {
                    self.walker.destroy(file, false, None);
                }
            }
            "apply"
                if options.has("-R --reverse")
                    && options.operands.is_empty()
                    && !options.has("--check --cached") =>
            {
                self.discard(Vec::new(), false)
            }
            "checkout-index" if options.has("-f --force") => self.discard(Vec::new(), false),
            "read-tree" if options.has("--reset") && options.has("-u") => {
                self.discard(Vec::new(), true)
            }
            "worktree" | "submodule"
                if listed("remove deinit", options.operand(0)) && options.has("-f --force") =>
            {
                self.walker
                    .note_loss(Concern::DiscardChanges, Loss::Unknown);
            }
            _ => {}
        }
    }

    /// The commands that lose commits, or the way back to them.
    fn note_dropped_commits(&mut self) {
        let options = self.options;
        let is_forced = options.has("-f --force");
        match (self.command, options.operand(0)) {
            ("branch", _) if options.has("-D") || (options.has("-d --delete") && is_forced) => {
                for branch in self.operands_from(0) {
                    self.note_loss(Concern::DropCommits, |folder| Loss::Commits {
                        folder,
                        branch: branch.clone(),
                        kept: None,
                    });
                }
            }
            ("branch", branch) if is_forced && !options.has("-m -c") => {
                self.move_branch(branch, options.operand(1))
            }
            ("checkout" | "switch", start) => {
                if let Some(branch) = options.value("-B -C") {
                    self.move_branch(&branch.text, start);
                }
            }
            ("stash", "drop" | "clear") => {
                self.note_loss(Concern::DropCommits, |folder| Loss::Stashes { folder });
                if self.walker.has_staged {
                    self.discard(Vec::new(), true);
                }
            }
            ("reflog", "expire" | "delete") | ("filter-branch" | "filter-repo", _) => {
                self.walker.note(Concern::RewriteHistory)
            }
            ("prune", _) if !options.has("-n --dry-run") => {
                self.walker.note(Concern::RewriteHistory)
            }
            ("update-ref", _) if options.has("-d") => self.walker.note(Concern::RewriteHistory),
            ("gc", _)
                if options
                    .values("--prune")
                    .any(|age| listed("now all", &age.text)) =>
            {
                self.walker.note(Concern::RewriteHistory)
            }
            _ => {}
        }
    }

    /// A branch that is set anew loses commits only if it exists, and has some of its own.
    fn move_branch(&mut self, branch: &str, start: &str) {
        let kept = Some(if start.is_empty() { "HEAD" } else { start }.to_owned());
        let losses = self.folders.iter().map(|folder| Loss::Commits {
            folder: folder.clone(),
            branch: branch.into(),
            kept: kept.clone(),
        });
        self.walker.effects.losses.extend(losses);
    }

    /// The commands that make checkouts, or need what the sandbox protects.
    fn note_external_needs(&mut self) {
        let (walker, options) = (&mut *self.walker, self.options);
        match (self.command, options.operand(0)) {
            ("clone", _) => git_setup::clone(walker, options),
            ("submodule", "update" | "add") => git_setup::submodule(walker, options),
            ("worktree", "add" | "remove") => git_setup::worktree(walker, options),
            ("worktree", "move" | "repair") => walker.note(Concern::GitWorktree),
            ("credential", "fill") => walker.note(Concern::ShowCredential),
            ("remote", "set-url") => walker.note(Concern::GitSettings),
            ("config", first) => {
                let key = if listed("set unset", first) {
                    options.operand(1)
                } else {
                    first
                }
                .to_ascii_lowercase();
                let reads = options
                    .has_exactly("--get --get-all --get-regexp --get-urlmatch -l --list")
                    || listed("get list", first);
                let writes = !reads
                    && (options.operands.len() > 1
                        || options.has("--unset --unset-all --remove-section -e --edit"));
                if key == "core.hookspath"
                    && options.operands.len() == 2
                    && options.has_only("--local")
                    && let Some(repository) = walker.repository()
                    && options.operands[1].value().is_some()
                    && repository.hooks_path.as_deref() == Some(options.operand(1))
                {
                    // It only repeats the setting.
                } else if writes
                    && (options.has("--global --system")
                        || UNSAFE_KEYS
                            .split_ascii_whitespace()
                            .any(|part| key.contains(part)))
                {
                    walker.note_about(Concern::GitSettings, key);
                }
            }
            _ => {}
        }
    }

    fn note_paths(&mut self) {
        let (walker, options) = (&mut *self.walker, self.options);
        options
            .values("--output")
            .for_each(|file| walker.touch(file, Touch::Write, false));
        match self.command {
            "commit" | "tag" => options
                .values("-F --file")
                .for_each(|file| walker.touch(file, Touch::Read, false)),
            "init" => options
                .operands
                .iter()
                .for_each(|folder| walker.touch(folder, Touch::Write, true)),
            // Given a path outside the repository, it compares any two files.
            "diff" => {
                let files = options
                    .operands
                    .iter()
                    .filter(|file| options.has("--no-index") || leads_outside(&file.text));
                files.for_each(|file| walker.touch(file, Touch::Read, true));
            }
            "apply" | "am" => options
                .operands
                .iter()
                .for_each(|file| walker.touch(file, Touch::Read, false)),
            _ => {}
        }
    }
}
