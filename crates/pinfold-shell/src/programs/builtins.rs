//! The shell's own commands, and the small programs whose output is worth following.

use std::path::Path;

use super::run::Run;
use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Touch};
use crate::options::Options;
use crate::record::normalize;
use crate::walk::Walker;

pub(super) const NAMES: &str = "cd pushd popd pwd echo printf true false : test [ sleep basename dirname mktemp exit eval source . trap \
    alias read mapfile readarray getopts unset shift set export declare local typeset readonly hash enable shopt";

/// Stands for the name that `mktemp` makes up.
const TEMPORARY: &str = "tmp.XXXXXXXXXX";

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let Run {
        name,
        arguments,
        input,
    } = run;
    match name {
        "cd" | "pushd" | "popd" => return change_folder(walker, run),
        "eval" => match Argument::joined(arguments).value() {
            Some(code) => return walker.run_text(code, input),
            None => walker.note_computed(),
        },
        "source" | "." => {
            walker.is_environment_altered = true;
            if let Some(file) = arguments.first() {
                walker.run_shell_file(file, input);
            }
        }
        "trap" => {
            if let Some(action) = arguments.first()
                && !action.text.starts_with('-')
            {
                walker.in_subshell(|walker| walker.run_text(&action.text, input));
            }
        }
        "alias" => {
            walker.is_environment_altered = true;
            for (_, code) in arguments
                .iter()
                .filter_map(|argument| argument.text.split_once('='))
            {
                walker.in_subshell(|walker| walker.run_text(code, input));
            }
        }
        "exit" => {
            walker.set_role(Role::Reader);
            walker.state.has_exited = true;
        }
        "shift" => walker.state.positional = None,
        "set"
            if arguments.iter().all(|argument| {
                argument.text != "--"
                    && (argument.text.starts_with(['-', '+']) || argument.text == "pipefail")
            }) => {}
        "set" => walker.state.positional = None,
        "hash" | "enable"
            if arguments
                .iter()
                .any(|word| word.text == "-p" || word.text == "-f") =>
        {
            walker.note(Concern::ComputedCommand)
        }
        "hash" | "enable" | "shopt" => walker.is_environment_altered = true,
        "read" | "mapfile" | "readarray" | "getopts" | "unset" | "export" | "declare" | "local"
        | "typeset" | "readonly" => assign_names(walker, run),
        "mktemp" => {
            let options = Options::of(arguments, "-p --suffix");
            let is_scratch = !options.has("-p --tmpdir")
                && options
                    .operands
                    .iter()
                    .all(|template| template.text.starts_with("/tmp/"));
            if is_scratch || options.has("-t") {
                let path = format!(
                    "{}/{TEMPORARY}",
                    walker.machine.variable("TMPDIR").unwrap_or("/tmp")
                );
                walker.created_folders.push(path.as_str().into());
                return Stream::text(path);
            }
        }
        _ => return printed(walker, run),
    }
    Stream::Unknown
}

fn assign_names(walker: &mut Walker<'_>, run: Run<'_>) {
    let options = Options::of(run.arguments, "-d -n -N -p -t -u");
    // `find ... | while read name` gives the variable each path that was found.
    let value = match (run.input, run.name, &options.operands[..]) {
        (Stream::Paths(paths), "read", [_]) if paths.len() == 1 => paths[0].clone(),
        _ => Argument::unknown(),
    };
    walker.are_functions_certain &= run.name != "unset";
    for operand in &options.operands {
        walker.is_environment_altered |= walker.assign(
            operand.text.split('=').next().unwrap_or_default(),
            value.clone(),
        );
    }
}

fn printed(
    walker: &mut Walker<'_>,
    Run {
        name, arguments, ..
    }: Run<'_>,
) -> Stream {
    // A subscript after `-v` is evaluated, with any substitution in it.
    if matches!(name, "printf" | "test" | "[")
        && arguments
            .iter()
            .any(|argument| argument.text.starts_with("-v"))
    {
        if let [_, variable, ..] = arguments {
            walker.is_environment_altered |= walker.assign(&variable.text, Argument::unknown());
        }
        if arguments.iter().any(|argument| argument.text.contains('[')) {
            walker.note(Concern::ComputedCommand);
        }
        return Stream::Unknown;
    }
    // `%n` assigns to the variable that its argument names.
    let assigns = |format: &Argument| {
        format.text.split('%').skip(1).any(|rest| {
            rest.trim_start_matches(|c: char| !c.is_ascii_alphabetic() || "hjlLtz".contains(c))
                .starts_with('n')
        })
    };
    if name == "printf" && arguments.iter().take(2).any(assigns) {
        arguments.iter().for_each(|variable| {
            walker.is_environment_altered |= walker.assign(&variable.text, Argument::unknown())
        });
        return Stream::Unknown;
    }
    walker.set_role(Role::Reader);
    let unescaped = |text: &str| text.replace("\\n", "\n").replace("\\t", "\t");
    let output = match (name, arguments) {
        ("pwd", _) => walker
            .state
            .folder()
            .map(|folder| Argument::known(folder.to_string_lossy())),
        ("echo", _) => {
            let flags = arguments
                .iter()
                .take_while(|word| ["-n", "-e", "-E", "-ne", "-en"].contains(&&*word.text))
                .count();
            let text = Argument::joined(&arguments[flags..]);
            match &arguments[flags..] {
                [only] if only.certainty == Certainty::Pattern => {
                    return Stream::Paths([only.clone()].into());
                }
                _ if flags > 0 && !text.is_unknown() => {
                    Some(Argument::known(unescaped(&text.text)))
                }
                _ => Some(text),
            }
        }
        ("printf", [format]) => format
            .value()
            .map(|format| Argument::known(unescaped(format))),
        ("printf", [format, rest @ ..]) if ["%s", "%s\\n", "%s\\0"].contains(&&*format.text) => {
            let lines: Option<Vec<&str>> = rest.iter().map(Argument::value).collect();
            lines.map(|lines| {
                Argument::known(lines.join(if format.text == "%s" { "" } else { "\n" }))
            })
        }
        ("dirname", [.., path]) if path.certainty == Certainty::Known => {
            let parent = Path::new(&path.text)
                .parent()
                .map(Path::to_string_lossy)
                .filter(|parent| !parent.is_empty());
            Some(Argument::known(
                parent.unwrap_or(if path.text == "/" { "/" } else { "." }.into()),
            ))
        }
        ("true" | "false" | ":" | "test" | "[" | "sleep", _) => Some(Argument::known("")),
        _ => None,
    };
    output.map_or(Stream::Unknown, |output| Stream::Text(output.into()))
}

fn change_folder(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let options = Options::of(run.arguments, "");
    let before = walker.state.clone();
    let target = match options.operands.first() {
        _ if run.name == "popd" || options.operand(0) == "-" => walker
            .state
            .variable("OLDPWD")
            .cloned()
            .unwrap_or_else(Argument::unknown),
        Some(target) => (*target).clone(),
        None => walker.home(),
    };
    let is_certain = walker.enter(&target);
    let previous = match before.folder() {
        Some(folder) if run.name != "popd" => Argument::known(folder.to_string_lossy()),
        _ => Argument::unknown(),
    };
    walker.state.set("OLDPWD", previous);
    walker.on_failure = (!is_certain).then_some(before);
    walker.set_role(if target.certainty == Certainty::Known {
        Role::ChangesFolder
    } else {
        Role::Other
    });
    Stream::text("")
}

impl Walker<'_> {
    /// Moves to a folder, and tells whether it is sure to be there.
    pub(super) fn enter(&mut self, target: &Argument) -> bool {
        let folders = if target.certainty == Certainty::Known {
            self.locate(&target.text)
        } else {
            Vec::new()
        };
        self.state.folders = folders
            .iter()
            .map(|folder| normalize(folder).into())
            .collect();
        for folder in self.state.folders.clone().iter() {
            self.touch(
                &Argument::known(folder.to_string_lossy()),
                Touch::Enter,
                true,
            );
        }
        let exists = |folder: &Path| {
            self.created_folders
                .iter()
                .any(|created| created.starts_with(folder))
                || self.machine.is_folder(folder)
        };
        !folders.is_empty() && self.state.folders.iter().all(|folder| exists(folder))
    }
}
