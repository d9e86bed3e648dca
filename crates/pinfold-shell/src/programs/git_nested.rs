//! The git commands that run another command.

use crate::argument::{Argument, Stream};
use crate::options::Options;
use crate::walk::Walker;

/// The options whose value is a shell line, by command.
fn line_options(command: &str) -> &'static str {
    match command {
        "rebase" => "-x --exec",
        "difftool" => "-x --extcmd",
        "filter-branch" => {
            "--setup --env-filter --tree-filter --index-filter --parent-filter --msg-filter --commit-filter --tag-name-filter"
        }
        _ => "",
    }
}

pub(super) fn run(walker: &mut Walker<'_>, command: &str, arguments: &[Argument]) {
    let names = line_options(command);
    for line in Options::of(arguments, names).values(names) {
        walker.run_shell_text(line, &[], &Stream::Inherited);
    }
    let (_, rest) = Options::leading(arguments, "--config");
    let git = [Argument::known("git")];
    let words = match (command, rest.first().map(|verb| verb.text.as_str())) {
        ("submodule" | "submodule--helper", Some("foreach")) | ("bisect", Some("run")) => {
            Options::leading(&rest[1..], "").1.to_vec()
        }
        ("for-each-repo", Some(_)) => [&git, rest].concat(),
        _ => return,
    };
    // The first word is shell code. Any others reach it as they are.
    let (line, others) = match &words[..] {
        [] => return,
        [line] => (line.clone(), &[][..]),
        [first, others @ ..] => (
            Argument::joined(&[first.clone(), Argument::known("\"$@\"")]),
            others,
        ),
    };
    walker.in_subshell(|walker| {
        walker.state.folders = [].into();
        walker.run_shell_text(&line, &[&git, others].concat(), &Stream::Inherited)
    });
}
