//! Shells, other interpreters, and the script files that they run.

use super::languages::{Interpreter, TABLE};
use super::run::{Run, unversioned};
use super::{code, evaluation, system};
use crate::argument::{Argument, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Touch};
use crate::expand::PROCESS_FILE;
use crate::limits::{MAX_SCRIPT_DEPTH, MAX_SCRIPT_SIZE};
use crate::machine::is_binary;
use crate::options::{Options, listed};
use crate::walk::Walker;

/// The names under which a program takes its own input for a file.
pub(super) const STANDARD_INPUT: &str = "- /dev/stdin /dev/fd/0 /proc/self/fd/0 php://stdin";

impl Interpreter {
    pub(super) fn run(&self, walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
        // What follows a module's name is the module's own.
        let module = run
            .arguments
            .iter()
            .take_while(|word| word.text.starts_with('-'))
            .position(|word| listed(self.module, &word.text));
        if let Some(at) = module {
            walker.note(Concern::OpaqueCode);
            return walker
                .in_subshell(|walker| walker.dispatch(&run.arguments[at + 1..], run.input));
        }
        let (options, rest) = Options::leading(run.arguments, self.valued);
        if self.inline.is_empty() {
            return self.awk(walker, &options, rest, run.input);
        }
        if options.has_exactly("-V -v -h --version --help") && rest.is_empty() {
            return Stream::Unknown;
        }
        walker.note(Concern::OpaqueCode);
        for text in options.values(self.inline) {
            // In `node -p -e CODE`, the code follows both options.
            let text = match rest.first() {
                Some(next) if listed(self.inline, &text.text) => next,
                _ => text,
            };
            self.run_inline(walker, text, run.input);
        }
        match rest
            .split_first()
            .filter(|(script, _)| !listed(STANDARD_INPUT, &script.text))
        {
            _ if options.has_exactly(self.inline) && options.has_exactly("-i") => rest
                .iter()
                .for_each(|file| walker.touch(file, Touch::Write, false)),
            _ if options.has_exactly(self.inline) => drop(walker.mention(rest)),
            Some((script, arguments)) => {
                walker.run_file(script, arguments, run.input, Some(self));
                // As in `python manage.py flush`.
                let name = script.text.rsplit('/').next().unwrap_or_default();
                system::run(
                    walker,
                    Run {
                        name,
                        arguments,
                        ..run
                    },
                );
                walker.mention(arguments);
            }
            None => {
                for text in walker.code_from(run.input) {
                    self.run_inline(walker, &Argument::known(text), &Stream::Inherited);
                }
            }
        }
        Stream::Unknown
    }

    /// Code that stands in the line. If it evaluates a text, then its input counts as code too.
    fn run_inline(&self, walker: &mut Walker<'_>, text: &Argument, input: &Stream) {
        if text.is_unknown() && text.text.trim().is_empty() {
            walker.note_computed();
        }
        code::scan(walker, &text.text, self, true);
        let found = evaluation::of(&text.text, self);
        if found.runs_code && found.downloads {
            walker.note(Concern::PipedCode);
        }
        if found.runs_code || found.runs_commands {
            for text in walker.code_from(input) {
                if found.runs_code {
                    code::scan(walker, &text, self, true);
                } else {
                    code::run_line(walker, &text);
                }
            }
        }
    }

    fn awk(
        &self,
        walker: &mut Walker<'_>,
        options: &Options<'_>,
        mut rest: &[Argument],
        input: &Stream,
    ) -> Stream {
        let program = if options.has_exactly("-f") {
            None
        } else {
            rest.split_off_first()
        };
        let in_place = options.has_exactly("-i");
        for file in rest
            .iter()
            .filter(|file| !file.text.contains('='))
            .chain(options.values("-f"))
        {
            walker.touch(
                file,
                if in_place { Touch::Write } else { Touch::Read },
                false,
            );
        }
        let Some(program) = program else {
            for text in walker.code_in(options.values("-f"), input) {
                code::scan(walker, &text, self, false);
            }
            return Stream::Unknown;
        };
        self.run_inline(walker, program, input);
        let after_printing = program
            .text
            .split_once("print")
            .map_or("", |(_, rest)| rest);
        let reaches_further = ["system", "getline", "ENVIRON", "ARGV", "@"]
            .iter()
            .any(|word| program.text.contains(word))
            || after_printing.replace("||", "").contains(['>', '|']);
        if options.has_only("-v -F") && !reaches_further {
            walker.set_role(Role::Reader);
        }
        Stream::Unknown
    }
}

pub(super) fn shell(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    // `+x` turns an option off.
    let as_option = |word: &Argument| {
        word.text
            .strip_prefix('+')
            .filter(|rest| rest.len() <= 2 && !rest.contains('n'))
            .map(|rest| Argument::known(format!("-{rest}")))
    };
    let arguments: Vec<Argument> = run
        .arguments
        .iter()
        .map(|word| as_option(word).unwrap_or_else(|| word.clone()))
        .collect();
    let (options, rest) = Options::leading(&arguments, "-o -O --rcfile --init-file");
    match rest.split_first().filter(|(script, _)| script.text != "-") {
        _ if options.has_exactly("-n --version --help") => {}
        Some((text, arguments)) if options.has_exactly("-c --command") => {
            return walker.run_shell_text(text, arguments, run.input);
        }
        Some((script, _)) if !options.has_exactly("-s") => walker.in_subshell(|walker| {
            walker.state.positional = Some(rest.into());
            walker.run_shell_file(script, run.input);
        }),
        _ => {
            for text in walker.code_from(run.input) {
                walker.run_shell_text(&Argument::known(text), &[], &Stream::Inherited);
            }
        }
    }
    Stream::Unknown
}

/// PowerShell's own commands are in the table of `system`, so its code is walked as a line.
pub(super) fn powershell(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    walker.note(Concern::OpaqueCode);
    let is_command = |word: &Argument| listed("-c -command", &word.text.to_lowercase());
    let is_option =
        |word: &Argument| word.text.starts_with('-') && !word.text.to_lowercase().starts_with("-v");
    let texts = match run.arguments.iter().position(is_command) {
        _ if run.arguments.iter().all(is_option) => walker.code_from(run.input),
        Some(at) => vec![Argument::joined(&run.arguments[at + 1..]).text],
        None => Vec::new(),
    };
    texts.iter().for_each(|text| code::run_line(walker, text));
    Stream::Unknown
}

/// A makefile is not read, but one that comes down a pipe is code like any other.
pub(super) fn make(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    const FILE: &str = "-f --file --makefile";
    walker.code_in(Options::of(run.arguments, FILE).values(FILE), run.input);
    walker.mention(run.arguments)
}

/// Walks the forms in which a package manager is an interpreter, and tells whether this is one.
pub(super) fn run_as_interpreter(walker: &mut Walker<'_>, run: Run<'_>) -> bool {
    let name = match run.name {
        "deno" | "bun" => "node",
        "uv" => "python",
        _ => return false,
    };
    let Some(language) = TABLE.iter().find(|row| listed(row.names, name)) else {
        return false;
    };
    let options = Options::of(
        run.arguments,
        if run.name == "bun" {
            language.valued
        } else {
            "--with --python -p --ext"
        },
    );
    let inline = match (run.name, options.operand(0)) {
        ("deno", "eval") => options.operands.get(1).copied(),
        ("bun", "") => options.value(language.inline),
        _ => None,
    };
    let reads_input = match (options.operand(0), options.operand(1)) {
        ("run", script) | (script, "") if listed(STANDARD_INPUT, script) => true,
        ("" | "repl", "") => run.name == "deno" && !matches!(run.input, Stream::Inherited),
        _ => false,
    };
    match inline {
        Some(text) => {
            walker.note(Concern::OpaqueCode);
            language.run_inline(walker, text, run.input);
        }
        None if reads_input => drop(language.run(
            walker,
            Run {
                arguments: &[],
                ..run
            },
        )),
        None => return false,
    }
    true
}

impl Walker<'_> {
    /// The code in those of `files` that stand for a pipe.
    pub(super) fn code_in<'f>(
        &mut self,
        files: impl Iterator<Item = &'f Argument>,
        input: &Stream,
    ) -> Vec<String> {
        let mut texts = Vec::new();
        for file in files {
            if file.text == PROCESS_FILE {
                self.note(Concern::PipedCode);
            } else if listed(STANDARD_INPUT, &file.text) {
                texts.extend(self.code_from(input));
            }
        }
        texts
    }

    /// The code that an interpreter would read from its input.
    pub(super) fn code_from(&mut self, input: &Stream) -> Vec<String> {
        let texts = self.texts_of(input);
        let is_computed =
            matches!(input, Stream::Text(text) if text.is_unknown() && text.text.trim().is_empty());
        if is_computed || (texts.is_empty() && !matches!(input, Stream::Inherited)) {
            self.note(Concern::PipedCode);
        }
        texts
    }

    /// Walks `sh -c TEXT ARGUMENTS`.
    pub(super) fn run_shell_text(
        &mut self,
        text: &Argument,
        arguments: &[Argument],
        input: &Stream,
    ) -> Stream {
        if text.is_unknown() {
            self.note_computed();
        }
        self.in_subshell(|walker| {
            walker.state.positional = Some(arguments.into());
            walker.run_text(&text.text, input)
        })
    }

    /// Hands `read` each text that a script file may have when it runs.
    fn read_script(&mut self, file: &Argument, mut read: impl FnMut(&mut Self, &str)) {
        self.note(Concern::OpaqueCode);
        self.touch(file, Touch::Read, false);
        let places = self.normalized_paths(file);
        let is_computed = self.written.iter().any(|(path, content)| {
            places.contains(path) && !matches!(content, Stream::Text(_) | Stream::File(_))
        });
        if file.text == PROCESS_FILE || is_computed {
            self.note(Concern::PipedCode);
        }
        for text in self
            .texts_of(&Stream::File(file.clone().into()))
            .iter()
            .filter(|text| !is_binary(text.as_bytes()))
        {
            // A script that calls itself has been read already.
            if self.open_scripts.contains(text) {
                continue;
            }
            self.open_scripts.push(text.clone());
            self.script_depth += 1;
            if self.script_depth > MAX_SCRIPT_DEPTH || text.len() > MAX_SCRIPT_SIZE {
                self.note(Concern::UnreadScript)
            } else {
                read(
                    self,
                    &text
                        .trim_start_matches('\u{feff}')
                        .replace("\r\n", "\n")
                        .replace('\0', ""),
                )
            }
            self.script_depth -= 1;
            self.open_scripts.pop();
        }
    }

    /// Walks a script in the present shell.
    pub(super) fn run_shell_file(&mut self, file: &Argument, input: &Stream) {
        if listed(STANDARD_INPUT, &file.text) {
            return self
                .code_from(input)
                .iter()
                .for_each(|text| drop(self.run_text(text, &Stream::Inherited)));
        }
        let (command, has_exited) = (self.command, self.state.has_exited);
        self.read_script(file, |walker, text| drop(walker.run_text(text, input)));
        (self.command, self.state.has_exited) = (command, has_exited);
    }

    /// A file run as a program. Its language is that of the `interpreter`, of its first line, or of
    /// its ending.
    pub(super) fn run_file(
        &mut self,
        file: &Argument,
        arguments: &[Argument],
        input: &Stream,
        interpreter: Option<&Interpreter>,
    ) {
        self.read_script(file, |walker, text| {
            let named = text
                .strip_prefix("#!")
                .and_then(|rest| rest.lines().next())
                .unwrap_or_default();
            let mut named = named.split([' ', '/']).map(unversioned);
            let ending = file.text.rsplit('.').next().unwrap_or_default();
            let is_shell = named
                .clone()
                .any(|word| listed("sh bash zsh dash ksh", word));
            let by_first_line =
                named.find_map(|word| TABLE.iter().find(|row| listed(row.names, word)));
            match interpreter.or(by_first_line).or(TABLE
                .iter()
                .find(|row| !is_shell && listed(row.endings, ending)))
            {
                Some(language) => code::scan(walker, text, language, false),
                None if is_shell || !text.starts_with("#!") => walker.in_subshell(|walker| {
                    walker.state.positional =
                        Some(std::iter::once(file).chain(arguments).cloned().collect());
                    walker.run_text(text, input);
                }),
                None => {}
            }
        });
    }
}
