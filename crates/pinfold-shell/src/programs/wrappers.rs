//! Programs that run another command.

use super::run::{Run, texts};
use crate::argument::{Argument, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Touch};
use crate::options::{Options, listed};
use crate::walk::Walker;

pub(super) struct Wrapper {
    pub(super) names: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// How many operands of its own come before the command.
    skipped: usize,
    /// Words that may come before the command.
    optional: &'static str,
    /// Its options whose value is shell code.
    code: &'static str,
    /// Its options whose value is the folder to run in.
    folder: &'static str,
    /// Its options whose value is a file that it writes.
    writes: &'static str,
    /// Its options with which it runs nothing.
    queries: &'static str,
    /// It joins the command's words, and hands them to a shell.
    uses_shell: bool,
    /// The command does the same with it as without, so an allow rule sees through it.
    is_harmless: bool,
    concern: Option<Concern>,
}

const ROW: Wrapper = Wrapper {
    names: "",
    valued: "",
    skipped: 0,
    optional: "",
    code: "",
    folder: "",
    writes: "",
    queries: "",
    uses_shell: false,
    is_harmless: false,
    concern: None,
};
const HARMLESS: Wrapper = Wrapper {
    is_harmless: true,
    ..ROW
};
const PRIVILEGED: Wrapper = Wrapper {
    concern: Some(Concern::Privilege),
    ..ROW
};

pub(super) const TABLE: &[Wrapper] = &[
    Wrapper {
        names: "builtin nohup",
        ..HARMLESS
    },
    Wrapper {
        names: "command",
        queries: "-v -V",
        ..HARMLESS
    },
    Wrapper {
        names: "nice",
        valued: "-n --adjustment",
        ..HARMLESS
    },
    Wrapper {
        names: "ionice",
        valued: "-c -n --class --classdata",
        queries: "-p -P -u",
        ..HARMLESS
    },
    Wrapper {
        names: "stdbuf",
        valued: "-i -o -e --input --output --error",
        ..HARMLESS
    },
    Wrapper {
        names: "time gtime",
        valued: "-f -o --format --output",
        writes: "-o --output",
        ..HARMLESS
    },
    Wrapper {
        names: "timeout gtimeout",
        valued: "-k -s --kill-after --signal",
        skipped: 1,
        ..HARMLESS
    },
    Wrapper {
        names: "env",
        valued: "-u -C -S --unset --chdir --split-string",
        optional: "-",
        code: "-S --split-string",
        folder: "-C --chdir",
        ..HARMLESS
    },
    Wrapper {
        names: "exec",
        valued: "-a",
        ..ROW
    },
    Wrapper {
        names: "prlimit setpriv setarch linux32 linux64 valgrind proxychains torsocks busybox toybox setsid unbuffer chronic arch noglob fakeroot xvfb-run dotenv cross-env",
        valued: "-arch -e -d",
        ..ROW
    },
    Wrapper {
        names: "direnv",
        optional: "exec",
        skipped: 1,
        ..ROW
    },
    Wrapper {
        names: "caffeinate",
        valued: "-t -w",
        ..ROW
    },
    Wrapper {
        names: "rtk",
        optional: "proxy err summary",
        ..ROW
    },
    Wrapper {
        names: "taskset chrt",
        skipped: 1,
        queries: "-p",
        ..ROW
    },
    Wrapper {
        names: "strace ltrace",
        valued: "-e -o -p -s -E -P",
        writes: "-o",
        ..ROW
    },
    Wrapper {
        names: "flock",
        valued: "-c -w -E --command --timeout",
        skipped: 1,
        code: "-c --command",
        ..ROW
    },
    Wrapper {
        names: "script",
        valued: "-c --command",
        skipped: 1,
        code: "-c --command",
        ..ROW
    },
    Wrapper {
        names: "watch",
        valued: "-n --interval",
        uses_shell: true,
        ..ROW
    },
    Wrapper {
        names: "npx bunx pnpx uvx",
        valued: "-p -c --package --call --from --with",
        code: "-c --call",
        concern: Some(Concern::MayUseNetwork),
        ..ROW
    },
    Wrapper {
        names: "sudo doas pkexec run0",
        valued: "-u -g -h -p -C -D -R -T -U --user --group --chdir",
        folder: "-D --chdir",
        ..PRIVILEGED
    },
    Wrapper {
        names: "su runuser",
        valued: "-c -s -u -g --command --shell",
        optional: "-",
        skipped: 1,
        code: "-c --command",
        ..PRIVILEGED
    },
    Wrapper {
        names: "chroot",
        skipped: 1,
        ..PRIVILEGED
    },
    Wrapper {
        names: "nsenter unshare systemd-run",
        valued: "-t --target --unit",
        ..PRIVILEGED
    },
];

impl Wrapper {
    /// `may_be_another_program`: it was named by a path, so its name proves nothing.
    pub(super) fn run(
        &self,
        walker: &mut Walker<'_>,
        run: Run<'_>,
        may_be_another_program: bool,
    ) -> Stream {
        if let Some(concern) = self.concern {
            walker.note(concern);
        }
        let (options, mut rest) = Options::leading(run.arguments, self.valued);
        if options.has_exactly(self.queries) {
            walker.set_role(if run.name == "command" {
                Role::Reader
            } else {
                Role::Other
            });
            return Stream::Unknown;
        }
        rest = &rest[rest
            .iter()
            .take_while(|word| listed(self.optional, &word.text))
            .count()..];
        let (later, after) =
            Options::leading(rest.get(self.skipped..).unwrap_or_default(), self.valued);
        options
            .values(self.writes)
            .for_each(|file| walker.touch(file, Touch::Write, false));

        let outer = walker.state.clone();
        let mut is_harmless = self.is_harmless
            && !may_be_another_program
            && !options.has_exactly(self.writes)
            && (run.name != "env" || options.has_only(""));
        rest = after;
        while let Some((name, _)) = rest
            .first()
            .and_then(|word| word.text.split_once('='))
            .filter(|(name, _)| !name.contains('/'))
        {
            is_harmless &= !walker.assign(name, rest[0].after(name.len() + 1));
            rest = &rest[1..];
        }
        if let Some(folder) = options.value(self.folder) {
            walker.enter(folder);
        }

        let code = options.value(self.code).or(later.value(self.code));
        let output = if code.is_some() || self.uses_shell {
            let words: Vec<Argument> = code.into_iter().chain(rest).cloned().collect();
            walker.run_shell_text(&Argument::joined(&words), &[], run.input)
        } else {
            let invocation = walker.invocation();
            let is_outermost = invocation.literal.len() == run.arguments.len() + 1;
            if is_harmless && is_outermost && !rest.is_empty() {
                invocation.literal = texts(rest);
            } else {
                walker.effects.is_compound = true;
            }
            walker.dispatch(rest, run.input)
        };
        // Only the shell's own wrappers run their command in the present shell.
        if !matches!(run.name, "builtin" | "command") {
            (walker.state, walker.on_failure) = (outer, None);
        }
        output
    }
}

/// Pinfold itself, which runs a line or a command, or changes its own limits.
pub(super) fn pinfold(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    const VALUED: &str = "-c --report --policy --managed --profile --mode --project --session";
    const CHANGES: &str = "set clear allow ask deny trust approve install uninstall end revoke hook ui op --approve learn";
    let Some((command, arguments)) = run.arguments.split_first() else {
        return Stream::Unknown;
    };
    let (options, rest) = Options::leading(arguments, VALUED);
    let outer = walker.state.clone();
    walker.effects.is_compound = true;
    let output = match (command.text.as_str(), options.value("-c").or(rest.get(1))) {
        ("run", _) => walker.dispatch(rest, run.input),
        ("shell" | "wrapped", Some(line)) => walker.run_shell_text(line, &[], run.input),
        ("check", _) => Stream::Unknown,
        _ => {
            let names = || {
                run.arguments
                    .iter()
                    .filter_map(|argument| argument.text.split('=').next())
            };
            let given = |words| names().any(|name| listed(words, name));
            // The journal holds the old content of files that the agent may not read.
            let uses_journal = listed("undo changes", &command.text) && !given("--help -h");
            if uses_journal || (given(CHANGES) && !given("--help -h --dry-run")) {
                walker.note(Concern::ChangePinfold);
            }
            Stream::Unknown
        }
    };
    (walker.state, walker.on_failure) = (outer, None);
    output
}
