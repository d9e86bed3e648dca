//! Programs whose operands are files.

use super::run::Run;
use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Touch};
use crate::options::{Options, listed};
use crate::record::normalize;
use crate::walk::Walker;

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq)]
enum Operands {
    /// They are not files.
    Ignores,
    Reads,
    /// Reads the first, and writes the second.
    Converts,
    Writes,
    MakesFolders,
    /// Reads all but the last, and writes the last.
    Copies,
    Links,
    Moves,
    Removes,
    Overwrites,
}

pub(super) struct Program {
    pub(super) names: &'static str,
    operands: Operands,
    /// Its options that take a value.
    valued: &'static str,
    /// Its first operand is a pattern or a program, unless one of these options gives that.
    pattern_options: Option<&'static str>,
    /// Its options whose value is a file that it reads.
    reads: &'static str,
    /// Its options whose value is a file that it writes.
    writes: &'static str,
    /// Its options with which it rewrites the files that it reads.
    in_place: &'static str,
    /// Its options with which it goes into folders; `*` if it always does.
    recursive: &'static str,
    /// With no operand, it takes the working directory (if it lists, or goes into folders).
    defaults_here: bool,
    /// It only reads and prints, unless one of these options is given.
    pure_unless: Option<&'static str>,
}

const ROW: Program = Program {
    names: "",
    operands: Operands::Reads,
    valued: "",
    pattern_options: None,
    reads: "",
    writes: "",
    in_place: "",
    recursive: "",
    defaults_here: false,
    pure_unless: None,
};
const READER: Program = Program {
    pure_unless: Some(""),
    ..ROW
};
const LISTER: Program = Program {
    defaults_here: true,
    recursive: "*",
    ..READER
};

pub(super) const TABLE: &[Program] = &[
    Program {
        names: "cat tac rev realpath readlink md5sum sha1sum sha256sum sha512sum shasum cksum zcat expand",
        ..READER
    },
    Program {
        names: "head tail",
        valued: "-n -c --lines --bytes",
        ..READER
    },
    Program {
        names: "wc",
        pure_unless: Some("--files0-from"),
        ..READER
    },
    Program {
        names: "nl",
        valued: "-b -n -s -v -w -i",
        ..READER
    },
    Program {
        names: "cut",
        valued: "-b -c -d -f --delimiter --fields",
        ..READER
    },
    Program {
        names: "paste column fold fmt comm join",
        valued: "-d -w -c",
        ..READER
    },
    Program {
        names: "od hexdump strings",
        valued: "-A -j -N -t -n -s -e",
        ..READER
    },
    Program {
        names: "base64",
        valued: "-w --wrap -o",
        writes: "-o",
        pure_unless: Some("-o"),
        ..READER
    },
    Program {
        names: "stat",
        valued: "-c -f --format --printf",
        ..READER
    },
    Program {
        names: "file",
        valued: "-m -f",
        pure_unless: Some("-C -f -m --compile --files-from --magic-file"),
        ..READER
    },
    Program {
        names: "diff cmp",
        valued: "-U -x -I --label --exclude",
        recursive: "*",
        pure_unless: Some("--from-file --to-file -X --exclude-from"),
        ..READER
    },
    Program {
        names: "tr seq uname whoami id nproc which type",
        operands: Operands::Ignores,
        ..READER
    },
    Program {
        names: "uniq xxd",
        operands: Operands::Converts,
        valued: "-f -s -w -l -c -g",
        ..READER
    },
    Program {
        names: "sort",
        valued: "-k -t -o -S -T --key --output --field-separator",
        writes: "-o --output",
        pure_unless: Some(
            "-o -T --output --compress-program --files0-from --temporary-directory --random-source",
        ),
        ..READER
    },
    Program {
        names: "ls",
        valued: "-I -w --ignore",
        recursive: "-R --recursive",
        ..LISTER
    },
    Program {
        names: "du",
        valued: "-d -B -t --max-depth --exclude",
        pure_unless: Some("--files0-from -X --exclude-from"),
        ..LISTER
    },
    Program {
        names: "tree",
        valued: "-L -I -P -o",
        writes: "-o",
        pure_unless: Some("-o -R --fromfile"),
        ..LISTER
    },
    Program {
        names: "grep egrep fgrep zgrep",
        valued: "-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir --max-count --context --after-context --before-context",
        pattern_options: Some("-e -f --regexp --file"),
        reads: "-f --file --exclude-from",
        recursive: "-r -R -d --recursive --dereference-recursive --directories",
        defaults_here: true,
        ..READER
    },
    Program {
        names: "rg",
        valued: "-e -f -g -t -T -m -M -A -B -C -r -j -d -E --regexp --file --glob --iglob --type --type-not --type-add --max-count --max-depth \
            --max-columns --context --after-context --before-context --replace --sort --color --ignore-file",
        pattern_options: Some("-e -f --regexp --file --files"),
        reads: "-f --file --ignore-file",
        pure_unless: Some("--pre --hostname-bin"),
        ..LISTER
    },
    Program {
        names: "jq",
        valued: "-f --indent --from-file",
        pattern_options: Some("-f --from-file"),
        reads: "-f --from-file",
        pure_unless: Some("-f -L --from-file --rawfile --slurpfile"),
        ..READER
    },
    Program {
        names: "yq",
        valued: "-o -p",
        pattern_options: Some(""),
        in_place: "-i --inplace",
        ..ROW
    },
    Program {
        names: "less more bat",
        ..ROW
    },
    Program {
        names: "zip",
        operands: Operands::Ignores,
        ..ROW
    },
    Program {
        names: "unzip",
        valued: "-d -x",
        writes: "-d",
        ..ROW
    },
    Program {
        names: "tee",
        operands: Operands::Writes,
        ..ROW
    },
    Program {
        names: "touch",
        operands: Operands::Writes,
        valued: "-d -t -r --date --reference",
        ..ROW
    },
    Program {
        names: "rmdir mkfifo",
        operands: Operands::Writes,
        ..ROW
    },
    Program {
        names: "mkdir",
        operands: Operands::MakesFolders,
        valued: "-m --mode",
        ..ROW
    },
    Program {
        names: "cp",
        operands: Operands::Copies,
        valued: "-t -S --target-directory",
        recursive: "-r -R -a --recursive --archive",
        ..ROW
    },
    Program {
        names: "install",
        operands: Operands::Copies,
        valued: "-t -m -o -g --mode --target-directory",
        ..ROW
    },
    Program {
        names: "ln",
        operands: Operands::Links,
        valued: "-t -S --target-directory",
        ..ROW
    },
    Program {
        names: "mv",
        operands: Operands::Moves,
        valued: "-t -S --target-directory",
        recursive: "*",
        ..ROW
    },
    Program {
        names: "rm grm unlink",
        operands: Operands::Removes,
        recursive: "-r -R --recursive",
        ..ROW
    },
    Program {
        names: "rimraf srm",
        operands: Operands::Removes,
        recursive: "*",
        ..ROW
    },
    Program {
        names: "truncate shred",
        operands: Operands::Overwrites,
        valued: "-s -r -n --size --reference --iterations",
        ..ROW
    },
];

impl Program {
    pub(super) fn run(&self, walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
        let options = Options::of(run.arguments, self.valued);
        if options.has_exactly("--help --version") && options.operands.is_empty() {
            return Stream::Unknown;
        }
        let is_recursive = self.recursive == "*" || options.has(self.recursive);
        // Each `--arg NAME VALUE` of jq's would otherwise be taken for the filter and a file.
        let named_values = run
            .arguments
            .iter()
            .filter(|word| listed("--arg --argjson", &word.text))
            .count();
        let has_pattern = self
            .pattern_options
            .is_some_and(|others| !options.has_exactly(others));
        let (leading, mut files) = options
            .operands
            .split_at((usize::from(has_pattern) + 2 * named_values).min(options.operands.len()));
        let here = Argument::known(".");
        let only_here = [&here];
        if files.is_empty()
            && self.defaults_here
            && (is_recursive || run.name == "ls")
            && (run.name != "rg" || matches!(run.input, Stream::Inherited))
        {
            files = &only_here;
        }
        options
            .values(self.reads)
            .for_each(|file| walker.touch(file, Touch::Read, false));
        options
            .values(self.writes)
            .for_each(|file| walker.touch(file, Touch::Write, false));
        // On the host, jq can print the environment, and load files by itself.
        let reaches_further = run.name == "jq"
            && leading.iter().any(|filter| {
                ["env", "$ENV", "import", "include"]
                    .iter()
                    .any(|word| filter.text.contains(word))
            });
        if self.pure_unless.is_some_and(|impure| !options.has(impure))
            && !reaches_further
            && (self.operands != Operands::Converts || files.len() < 2)
        {
            walker.set_role(Role::Reader);
        }
        let operands = if options.has(self.in_place) {
            Operands::Writes
        } else {
            self.operands
        };
        self.touch_operands(walker, run, operands, files, &options, is_recursive);
        match (run.name, files) {
            ("cat", []) | ("tee", _) => run.input.clone(),
            ("cat", [file]) => Stream::File((*file).clone().into()),
            ("ls", [_, ..])
                if files
                    .iter()
                    .all(|file| file.certainty == Certainty::Pattern) =>
            {
                Stream::Paths(files.iter().copied().cloned().collect())
            }
            // These pass on some of the lines that they get.
            ("grep" | "head" | "tail" | "sort" | "uniq", [])
                if matches!(run.input, Stream::Paths(_)) && !options.has("-o -c") =>
            {
                run.input.clone()
            }
            _ => Stream::Unknown,
        }
    }

    fn touch_operands(
        &self,
        walker: &mut Walker<'_>,
        run: Run<'_>,
        operands: Operands,
        files: &[&Argument],
        options: &Options<'_>,
        is_recursive: bool,
    ) {
        for (index, file) in files.iter().enumerate() {
            match operands {
                Operands::Ignores if run.name == "zip" && index > 0 && options.has("-m --move") => {
                    walker.destroy(file, true, None)
                }
                Operands::Ignores if run.name == "zip" => walker.touch(
                    file,
                    if index == 0 {
                        Touch::Write
                    } else {
                        Touch::Read
                    },
                    true,
                ),
                Operands::Reads => walker.touch(file, Touch::Read, is_recursive),
                Operands::Converts => walker.touch(
                    file,
                    if index == 0 {
                        Touch::Read
                    } else {
                        Touch::Write
                    },
                    false,
                ),
                Operands::Writes => {
                    walker.touch(file, Touch::Write, false);
                    walker.remember_written(file, run.input);
                }
                Operands::MakesFolders => {
                    walker.touch(file, Touch::Write, false);
                    walker.set_role(Role::MakesFolders);
                    walker.created_folders.extend(walker.normalized_paths(file));
                }
                Operands::Removes => walker.destroy(
                    file,
                    is_recursive,
                    (is_recursive || options.has("-f --force")).then_some(Concern::Delete),
                ),
                Operands::Overwrites => walker.destroy(file, false, Some(Concern::Overwrite)),
                Operands::Ignores | Operands::Copies | Operands::Links | Operands::Moves => {}
            }
        }
        if !matches!(
            operands,
            Operands::Copies | Operands::Links | Operands::Moves
        ) {
            return;
        }
        let (destination, sources) = match (options.value("-t --target-directory"), files) {
            (Some(folder), sources) => (folder, sources),
            (None, [sources @ .., last]) => (*last, sources),
            (None, []) => return,
        };
        for source in sources {
            let name = source
                .text
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or_default();
            let has_name = source.certainty == Certainty::Known && !matches!(name, "." | "..");
            let places = destination
                .value()
                .map(|text| walker.locate(text))
                .unwrap_or_default();
            let is_folder = destination.text.ends_with('/')
                || places.iter().any(|place| walker.machine.is_folder(place));
            let target = if has_name && is_folder && !destination.is_unknown() {
                destination.join(name)
            } else {
                destination.clone()
            };
            walker.touch(&target, Touch::Write, is_recursive);
            walker.remember_written(&target, &Stream::File((*source).clone().into()));
            match operands {
                Operands::Copies if source.text == "/dev/null" => {
                    walker.destroy(&target, false, Some(Concern::Overwrite))
                }
                Operands::Copies => walker.touch(source, Touch::Read, is_recursive),
                Operands::Links if options.has("-f --force") => {
                    walker.destroy(&target, false, None)
                }
                Operands::Moves => move_away(walker, source, &target),
                _ => {}
            }
        }
    }
}

/// What is moved to the sandbox's own `/tmp` goes when the sandbox does.
fn move_away(walker: &mut Walker<'_>, source: &Argument, target: &Argument) {
    let places = target
        .value()
        .map(|text| walker.locate(text))
        .unwrap_or_default();
    if places
        .iter()
        .any(|place| walker.machine.is_scratch(&normalize(place)) || place.starts_with("/dev"))
    {
        return walker.destroy(source, true, None);
    }
    // `mv * folder` takes much, and loses nothing.
    walker.touch(
        source,
        if source.certainty == Certainty::Known {
            Touch::Destroy
        } else {
            Touch::Write
        },
        true,
    );
    for loss in walker.losses_of(source) {
        walker
            .moved
            .extend(places.iter().map(|place| (loss.clone(), place.clone())));
    }
}

pub(super) fn dd(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    for argument in run.arguments {
        match argument.text.get(..3) {
            Some("if=") => walker.touch(&argument.after(3), Touch::Read, false),
            Some("of=") => walker.destroy(&argument.after(3), false, Some(Concern::Overwrite)),
            _ => {}
        }
    }
    Stream::Unknown
}

pub(super) fn tar(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let mut arguments = run.arguments.to_vec();
    // `tar xf` means `tar -xf`.
    if let Some(first) = arguments.first_mut()
        && !first.text.starts_with('-')
    {
        *first = Argument::known(format!("-{}", first.text));
    }
    let options = Options::of(
        &arguments,
        "-f -C -I -T -X --file --directory --exclude --to-command --use-compress-program",
    );
    options
        .values("-I --to-command --use-compress-program")
        .for_each(|line| drop(walker.run_shell_text(line, &[], &Stream::Inherited)));
    let creates = options.has("-c -r -u --create --append --update");
    options.values("-f --file").for_each(|file| {
        walker.touch(
            file,
            if creates { Touch::Write } else { Touch::Read },
            false,
        )
    });
    walker.in_subshell(|walker| {
        if let Some(folder) = options.value("-C --directory") {
            if options.has("-x --extract") {
                walker.touch(folder, Touch::Write, true);
            }
            walker.enter(folder);
        }
        if !creates {
            return;
        }
        for member in &options.operands {
            walker.touch(member, Touch::Read, true);
            if options.has("--remove-files") {
                walker.destroy(member, true, Some(Concern::Delete));
            }
        }
    });
    Stream::Unknown
}

pub(super) fn permissions(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let options = Options::of(run.arguments, "");
    let is_recursive = options.has("-R --recursive");
    // A mode such as `-x` looks like an option.
    let has_mode = !options.has("-w -x -r -i --reference");
    let mode = options.operand(0);
    let opens_to_all = run.name == "chmod"
        && (mode.len() >= 3
            && mode.chars().all(|digit| digit.is_ascii_digit())
            && mode.ends_with(['2', '3', '6', '7'])
            || listed("a+w o+w a+rwx ugo+rwx", mode));
    if opens_to_all || (is_recursive && (run.name != "chmod" || mode.starts_with("00"))) {
        walker.note(Concern::WidePermissions);
    }
    for file in options.operands.iter().skip(usize::from(has_mode)) {
        let changes_whole_tree =
            is_recursive && (opens_to_all || run.name != "chmod" || file.text.starts_with('/'));
        walker.touch(
            file,
            if changes_whole_tree {
                Touch::Destroy
            } else {
                Touch::Write
            },
            is_recursive,
        );
    }
    Stream::Unknown
}
