//! Finds a command's program in the tables, and hands the command to its handler.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::run::{Run, texts, unversioned};
use super::{
    builtins, database, files, find, forge, git, git_hooks, interpreters, languages, network,
    packages, remote, sed, system, wrappers,
};
use crate::argument::{Argument, Certainty, Stream};
use crate::effects::{Invocation, Role, Touch};
use crate::options::listed;
use crate::walk::Walker;

/// Notes a program's effects, and returns what it prints.
type Handler = fn(&mut Walker<'_>, Run<'_>) -> Stream;

#[derive(Clone, Copy)]
enum Row {
    Files(&'static files::Program),
    Wrapper(&'static wrappers::Wrapper),
    Interpreter(&'static languages::Interpreter),
    Handler(Handler),
}

/// Programs that need more than a row.
const HANDLERS: &[(&str, Handler)] = &[
    (builtins::NAMES, builtins::run),
    (
        "sh bash zsh dash ksh ash fish csh tcsh mksh yash rbash",
        interpreters::shell,
    ),
    ("pwsh", interpreters::powershell),
    ("make gmake", interpreters::make),
    ("git", git::run),
    (git_hooks::NAMES, git_hooks::run),
    ("pinfold", wrappers::pinfold),
    ("gh glab", forge::run),
    ("find", find::find),
    ("fd fdfind", find::fd),
    ("xargs", find::xargs),
    ("parallel", find::parallel),
    ("sed gsed", sed::run),
    ("dd", files::dd),
    ("tar", files::tar),
    ("chmod chown chgrp chattr", files::permissions),
    ("curl wget http https xh aria2c", network::fetch),
    ("ssh mosh scp sftp rsync", network::login),
    (
        "nc ncat netcat telnet ping dig nslookup host",
        network::probe,
    ),
    (packages::NAMES, packages::run),
    (remote::NAMES, remote::run),
    (database::NAMES, database::run),
];

static PROGRAMS: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let rows = (files::TABLE.iter().map(|row| (row.names, Row::Files(row))))
        .chain(
            wrappers::TABLE
                .iter()
                .map(|row| (row.names, Row::Wrapper(row))),
        )
        .chain(
            languages::TABLE
                .iter()
                .map(|row| (row.names, Row::Interpreter(row))),
        )
        .chain(
            HANDLERS
                .iter()
                .map(|(names, handler)| (*names, Row::Handler(*handler))),
        );
    let mut programs: HashMap<_, _> = system::names()
        .map(|name| (name, Row::Handler(system::run)))
        .collect();
    programs.extend(
        rows.flat_map(|(names, row)| names.split_ascii_whitespace().map(move |name| (name, row))),
    );
    programs
});

/// Where a program named by its path is still the system's own.
const SYSTEM_FOLDERS: &str = "/bin /usr/bin /usr/local/bin /sbin /usr/sbin /opt/homebrew/bin";

/// The row for a program, whatever its version. `mkfs.ext4` is `mkfs`.
fn row_of(name: &str) -> Option<(&str, Row)> {
    let family = name.strip_prefix("mkfs.").map(|_| "mkfs");
    [name, unversioned(name)]
        .into_iter()
        .chain(family)
        .find_map(|name| Some((name, *PROGRAMS.get(name)?)))
}

impl Walker<'_> {
    /// Records and walks a new command. `is_environment_altered`: a variable set for it changes
    /// which code it runs.
    pub(crate) fn start(
        &mut self,
        words: &[Argument],
        input: &Stream,
        is_environment_altered: bool,
    ) -> Stream {
        if words.is_empty() || !self.count_step() {
            return Stream::Unknown;
        }
        self.command = Some(self.effects.commands.len());
        self.effects.commands.push(Invocation {
            literal: texts(words),
            is_allowable: !is_environment_altered && !self.is_environment_altered,
            folder: self.state.folder().map(Into::into),
            has_pattern: words
                .iter()
                .any(|word| word.certainty == Certainty::Pattern),
            in_script: self.script_depth > 0,
            ..Invocation::default()
        });
        self.dispatch(words, input)
    }

    /// Walks `words` as part of the current command: its start, or what follows a wrapper such as
    /// `env`.
    pub(super) fn dispatch(&mut self, words: &[Argument], input: &Stream) -> Stream {
        self.depth += 1;
        let output = match words.split_first() {
            Some((program, arguments)) if self.count_step() => {
                self.dispatch_program(program, arguments, input)
            }
            _ => Stream::Unknown,
        };
        self.depth -= 1;
        output
    }

    fn dispatch_program(
        &mut self,
        program: &Argument,
        arguments: &[Argument],
        input: &Stream,
    ) -> Stream {
        let (folder, name) = program
            .text
            .rsplit_once('/')
            .map_or((None, &*program.text), |(folder, name)| {
                (Some(folder), name)
            });
        let has_known_name = match program.certainty {
            Certainty::Known => true,
            Certainty::Pattern => false,
            // As in `$(go env GOPATH)/bin/tool`.
            Certainty::Unknown(known) => {
                folder.is_some_and(|folder| known <= folder.len()) && !name.is_empty()
            }
        };
        if !has_known_name {
            self.invocation().is_allowable = false;
            self.note_computed();
            return Stream::Unknown;
        }
        if let Some(command) = name.strip_prefix("git-")
            && folder.is_some_and(|folder| folder.ends_with("git-core"))
        {
            self.effects.is_compound = true;
            return self.dispatch(
                &[
                    &[Argument::known("git"), Argument::known(command)],
                    arguments,
                ]
                .concat(),
                input,
            );
        }
        self.add_spelling(name, arguments);
        // Some file systems take `RM` for `rm`, and Windows takes `rm.exe` for it.
        let folded = (name.contains(char::is_uppercase) || name.ends_with(".exe"))
            .then(|| name.to_lowercase().trim_end_matches(".exe").to_owned());
        if let Some(folded) = &folded {
            self.add_spelling(folded, arguments);
        }
        let index = self.command;
        let may_be_another_program =
            folder.is_some_and(|folder| program.is_unknown() || !listed(SYSTEM_FOLDERS, folder));
        if may_be_another_program {
            self.run_file(program, arguments, input, None);
        }
        let may_be_another_program = may_be_another_program || folded.is_some();
        let name = match folder {
            Some("/etc/init.d" | "/etc/rc.d" | "/etc/rc.d/init.d") => "service",
            _ => folded.as_deref().unwrap_or(name),
        };
        let output = match row_of(name) {
            Some((name, row)) => {
                let run = Run {
                    name,
                    arguments,
                    input,
                };
                match row {
                    Row::Files(program) => program.run(self, run),
                    Row::Wrapper(wrapper) => wrapper.run(self, run, may_be_another_program),
                    Row::Interpreter(interpreter) => interpreter.run(self, run),
                    Row::Handler(handler) => handler(self, run),
                }
            }
            None => self.mention(arguments),
        };
        self.command = index;
        if may_be_another_program {
            self.invocation().role = Role::Other;
            return Stream::Unknown;
        }
        output
    }

    /// Records one more form of the current command, for deny and ask rules to match.
    pub(super) fn add_spelling(&mut self, name: &str, arguments: &[Argument]) {
        let spelling = std::iter::once(name.to_owned())
            .chain(arguments.iter().map(|argument| argument.text.clone()))
            .collect();
        let invocation = self.invocation();
        invocation.spellings.push(spelling);
        invocation.known_words = arguments
            .iter()
            .position(Argument::is_unknown)
            .map(|at| at + 1);
    }

    /// Records the arguments of an unknown program that look like paths outside the working
    /// directory.
    pub(super) fn mention<'w>(
        &mut self,
        arguments: impl IntoIterator<Item = &'w Argument>,
    ) -> Stream {
        for argument in arguments {
            let start = if argument.text.starts_with("--") {
                argument.text.find('=').map_or(0, |at| at + 1)
            } else {
                0
            };
            let text = &argument.text[start..];
            if (text.starts_with('/') || text.starts_with("../"))
                && !text.contains(char::is_whitespace)
            {
                self.touch(&argument.after(start), Touch::Mention, true);
            }
        }
        Stream::Unknown
    }
}
