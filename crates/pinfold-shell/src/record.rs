//! How the walk and the handlers of programs record effects.

use std::path::{Path, PathBuf};

use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Finding, Invocation, Loss, PathUse, Role, Touch};
use crate::options::listed;
use crate::walk::Walker;

/// Variables that change which code a program runs, or where it works.
const ALTERING_VARIABLES: &str = "PATH IFS ENV BASH_ENV CDPATH HOME SHELL SHELLOPTS PS4 PAGER EDITOR VISUAL BROWSER LESSOPEN NODE_OPTIONS PERL5OPT \
    RUBYOPT PYTHONSTARTUP RUSTC RUSTC_WRAPPER MAKEFLAGS";
const ALTERING_PREFIXES: [&str; 7] = ["LD_", "DYLD_", "GIT_", "GH_", "BASH_FUNC_", "XDG_", "SSH_"];
/// Devices that lead nowhere but to the command's own streams.
const STREAMS: &str =
    "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom -";
/// Far above the paths and concerns of a real line.
pub(crate) const MAX_RECORDS: usize = 2000;
/// How many texts that the line writes can be followed through one copy.
const MAX_COPIED: usize = 64;

/// `path` with `.` and `..` removed as text, as `cd` does.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for step in path.components() {
        if step.as_os_str() == ".." {
            normalized.pop();
        } else {
            normalized.push(step);
        }
    }
    normalized
}

impl Walker<'_> {
    pub(crate) fn invocation(&mut self) -> &mut Invocation {
        let last = self.effects.commands.len() - 1;
        &mut self.effects.commands[self.command.unwrap_or(last)]
    }

    pub(crate) fn set_role(&mut self, role: Role) {
        self.invocation().role = role;
    }

    pub(crate) fn note(&mut self, concern: Concern) {
        self.record(concern, None);
    }

    /// A command that is only known at run time. Scripts are full of `$CC` and `"$@"`, so there it
    /// is no reason to ask.
    pub(crate) fn note_computed(&mut self) {
        self.note(if self.script_depth > 0 {
            Concern::OpaqueCode
        } else {
            Concern::ComputedCommand
        });
    }

    pub(crate) fn note_about(&mut self, concern: Concern, detail: impl Into<String>) {
        self.record(concern, Some(detail.into()));
    }

    fn record(&mut self, concern: Concern, detail: Option<String>) {
        let is_full = self.effects.findings.len() >= MAX_RECORDS;
        let (concern, detail, command) = if is_full {
            (Concern::TooComplex, None, None)
        } else {
            (concern, detail, self.command)
        };
        let finding = Finding {
            concern,
            detail,
            command,
            in_script: self.script_depth > 0,
        };
        if self.effects.findings.last() != Some(&finding) {
            self.effects.findings.push(finding);
        }
    }

    pub(crate) fn note_loss(&mut self, concern: Concern, loss: Loss) {
        self.note(concern);
        self.effects.losses.push(loss);
    }

    pub(crate) fn need_host(&mut self, concern: Concern, host: &str) {
        self.note_about(concern, host);
        if self.script_depth == 0 && !self.effects.hosts.iter().any(|known| known == host) {
            self.effects.hosts.push(host.into());
        }
    }

    /// Sets a variable, and tells whether it changes which code programs run.
    pub(crate) fn assign(&mut self, name: &str, value: Argument) -> bool {
        self.effects.is_compound = true;
        self.state.set(name, value);
        listed(ALTERING_VARIABLES, name)
            || ALTERING_PREFIXES
                .iter()
                .any(|start| name.starts_with(start))
    }

    /// The absolute paths that a known text may stand for.
    pub(crate) fn locate(&self, text: &str) -> Vec<PathBuf> {
        if text.starts_with('/') {
            vec![text.into()]
        } else {
            self.state
                .folders
                .iter()
                .map(|folder| folder.join(text))
                .collect()
        }
    }

    /// The normalized paths that an argument may stand for. Empty if it is unknown.
    pub(crate) fn normalized_paths(&self, argument: &Argument) -> Vec<PathBuf> {
        argument
            .value()
            .iter()
            .flat_map(|name| self.locate(name))
            .map(|path| normalize(&path))
            .collect()
    }

    /// Each place that an argument may name: a path, or a folder and a pattern beneath it. None if
    /// it is unknown.
    fn places(&self, argument: &Argument) -> Vec<(PathBuf, Option<String>)> {
        let text = argument.text.as_str();
        let fixed = match argument.certainty {
            Certainty::Known => text.len(),
            Certainty::Pattern => text.find(['*', '?', '[']).map_or(text.len(), |at| {
                text[..at].rfind('/').map_or(0, |slash| slash + 1)
            }),
            Certainty::Unknown(known) => match text[..known].rfind('/') {
                Some(slash) if slash > 0 => {
                    return self
                        .locate(&text[..slash])
                        .into_iter()
                        .map(|path| (path, Some("**/?*".into())))
                        .collect();
                }
                _ => return Vec::new(),
            },
        };
        let pattern = Some(&text[fixed..]).filter(|pattern| !pattern.is_empty());
        self.locate(&text[..fixed])
            .into_iter()
            .map(|path| (path, pattern.map(Into::into)))
            .collect()
    }

    pub(crate) fn touch(&mut self, argument: &Argument, touch: Touch, is_recursive: bool) {
        self.record_path(argument, touch, is_recursive, false);
    }

    pub(crate) fn touch_by_redirect(&mut self, target: &Argument, touch: Touch) {
        match ["/dev/tcp/", "/dev/udp/"]
            .iter()
            .find(|start| target.text.starts_with(**start))
        {
            Some(start) => {
                self.reach_host(&target.after(start.len()).before('/'), Concern::Network)
            }
            None => self.record_path(target, touch, false, true),
        }
    }

    fn record_path(
        &mut self,
        argument: &Argument,
        touch: Touch,
        is_recursive: bool,
        is_redirect: bool,
    ) {
        if argument.value().is_some_and(|text| {
            text.is_empty() || listed(STREAMS, text) || text.starts_with("/dev/fd/")
        }) {
            return;
        }
        if self.effects.paths.len() >= MAX_RECORDS {
            return self.note_unanalysable(Concern::TooComplex);
        }
        let (command, in_script) = (self.command, self.script_depth > 0);
        for (path, pattern) in self.places(argument) {
            self.effects.paths.push(PathUse {
                path,
                pattern,
                touch,
                is_recursive,
                is_redirect,
                command,
                in_script,
            });
        }
    }

    /// What would go if this argument were deleted.
    pub(crate) fn losses_of(&self, argument: &Argument) -> Vec<Loss> {
        let places = self.places(argument);
        // An unknown part could be `..` and lead anywhere. It is accepted only if the known start
        // is in scratch space.
        let is_bounded = !places.is_empty()
            && (!argument.is_unknown()
                || places
                    .iter()
                    .all(|(path, _)| self.machine.is_scratch(&normalize(path))));
        if is_bounded {
            places
                .into_iter()
                .map(|(path, pattern)| Loss::Files { path, pattern })
                .collect()
        } else {
            vec![Loss::Unknown]
        }
    }

    /// Records that a path is deleted or overwritten. `concern` is noted too if the path is known;
    /// a plain `rm` has none.
    pub(crate) fn destroy(
        &mut self,
        argument: &Argument,
        is_recursive: bool,
        concern: Option<Concern>,
    ) {
        if argument
            .value()
            .is_some_and(|text| text.is_empty() || listed(STREAMS, text))
        {
            return;
        }
        self.touch(argument, Touch::Destroy, is_recursive);
        for loss in self.losses_of(argument) {
            match loss {
                // Scripts delete their own temporary files under names that they work out.
                Loss::Unknown if self.script_depth > 0 && !is_recursive => {
                    self.note(Concern::OpaqueCode)
                }
                Loss::Unknown if argument.text.is_empty() => self.note(Concern::UnknownTarget),
                Loss::Unknown => self.note_about(
                    Concern::UnknownTarget,
                    format!("{} if the unknown part is empty", argument.text),
                ),
                loss => {
                    if let Some(concern) = concern {
                        self.note(concern);
                    }
                    self.effects.losses.push(loss);
                }
            }
        }
    }

    pub(crate) fn remember_written(&mut self, file: &Argument, content: &Stream) {
        let Some(name) = file.value().filter(|name| !listed(STREAMS, name)) else {
            return;
        };
        // A copy may hold what is in its source now, or anything that the line has written there.
        let mut contents = vec![content.clone()];
        if let Stream::File(source) = content {
            let sources = self.normalized_paths(source);
            contents = self
                .written
                .iter()
                .filter(|(path, _)| sources.contains(path))
                .map(|(_, content)| content.clone())
                .collect();
            if contents.len() > MAX_COPIED {
                return self.note_unanalysable(Concern::TooComplex);
            }
            contents.extend(
                sources
                    .iter()
                    .map(|path| Stream::File(Argument::known(path.to_string_lossy()).into())),
            );
        }
        if self.written.len() > MAX_COPIED * MAX_RECORDS {
            return self.note_unanalysable(Concern::TooComplex);
        }
        for path in self.locate(name) {
            self.written.extend(
                contents
                    .iter()
                    .map(|content| (normalize(&path), content.clone())),
            );
        }
    }

    /// The texts that a stream may hold, as far as they can be known beforehand.
    pub(crate) fn texts_of(&self, stream: &Stream) -> Vec<String> {
        match stream {
            Stream::Text(text) => vec![text.text.clone()],
            Stream::File(file) => file
                .value()
                .iter()
                .flat_map(|name| self.locate(name))
                .flat_map(|path| self.contents(&path))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// What a file holds now, and each text that the line writes to it.
    fn contents(&self, path: &Path) -> Vec<String> {
        let normalized = normalize(path);
        let written = self
            .written
            .iter()
            .filter(|(file, _)| *file == normalized)
            .filter_map(|(_, content)| match content {
                Stream::Text(text) => Some(text.text.clone()),
                Stream::File(source) => self.machine.read(source.text.as_ref()),
                _ => None,
            });
        written.chain(self.machine.read(path)).collect()
    }
}
