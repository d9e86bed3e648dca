//! Package managers and task runners.

use super::run::Run;
use super::{git_hooks, system};
use crate::argument::{Argument, Stream};
use crate::concern::Concern;
use crate::options::{Options, listed};
use crate::walk::Walker;

pub(super) const NAMES: &str = "npm pnpm yarn bun corepack pip pipx uv poetry conda cargo go gem bundle composer twine mvn gradle gradlew mise deno";

struct Manager {
    names: &'static str,
    /// The commands that download packages. A `/` joins a command and its verb.
    installs: &'static str,
    /// Those of them that install outside the project.
    installs_globally: &'static str,
    /// The commands that change a registry.
    publishes: &'static str,
    /// The commands whose arguments are another command.
    runs: &'static str,
    /// The name of the preset that has its registries.
    hosts: &'static str,
}

const ROW: Manager = Manager {
    names: "",
    installs: "",
    installs_globally: "",
    publishes: "",
    runs: "",
    hosts: "",
};
const PYTHON: Manager = Manager {
    hosts: "@pypi",
    ..ROW
};

const TABLE: &[Manager] = &[
    Manager {
        names: "npm pnpm yarn bun",
        installs: "i in install ci clean-install add update up upgrade create",
        publishes: "publish unpublish deprecate npm/publish owner/rm token/revoke",
        runs: "exec x dlx",
        hosts: "@npm",
        ..ROW
    },
    Manager {
        names: "corepack",
        installs: "install prepare use up",
        installs_globally: "enable",
        hosts: "@npm",
        ..ROW
    },
    Manager {
        names: "pip",
        installs: "install download wheel",
        ..PYTHON
    },
    Manager {
        names: "pipx",
        installs_globally: "install upgrade",
        runs: "run",
        ..PYTHON
    },
    Manager {
        names: "uv",
        installs: "add sync lock pip/install pip/sync pip/compile",
        installs_globally: "tool/install python/install self/update",
        publishes: "publish",
        runs: "run",
        ..PYTHON
    },
    Manager {
        names: "poetry",
        installs: "add install update lock",
        publishes: "publish",
        runs: "run",
        ..PYTHON
    },
    Manager {
        names: "twine",
        publishes: "upload",
        ..ROW
    },
    Manager {
        names: "conda",
        installs_globally: "install create update remove env/create env/remove",
        ..ROW
    },
    Manager {
        names: "cargo",
        installs: "fetch update add vendor",
        installs_globally: "install uninstall",
        publishes: "publish yank",
        hosts: "@cargo",
        ..ROW
    },
    Manager {
        names: "go",
        installs: "get mod/download",
        installs_globally: "install",
        hosts: "@go",
        ..ROW
    },
    Manager {
        names: "gem",
        installs_globally: "install update uninstall",
        publishes: "push yank",
        ..ROW
    },
    Manager {
        names: "bundle",
        installs: "install update add",
        runs: "exec",
        hosts: "@rubygems",
        ..ROW
    },
    Manager {
        names: "composer",
        installs: "install update require",
        hosts: "@composer",
        ..ROW
    },
    Manager {
        names: "mvn gradle gradlew deno",
        publishes: "deploy publish release:perform",
        ..ROW
    },
    Manager {
        names: "mise",
        installs_globally: "install use upgrade",
        runs: "exec x",
        ..ROW
    },
];

const VALUED: &str = "-C -w -F -p -i -r -e -c --prefix --cwd --dir --filter --workspace --with --python --project --directory --registry --index-url --extra-index-url";
const REGISTRIES: &str = "--registry --index-url --extra-index-url --git";

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let Some(manager) = TABLE.iter().find(|row| listed(row.names, run.name)) else {
        return Stream::Unknown;
    };
    if super::interpreters::run_as_interpreter(walker, run) {
        return Stream::Unknown;
    }
    let options = Options::of(run.arguments, VALUED);
    let is_toolchain = |word: &&&Argument| word.text.starts_with('+');
    let words: Vec<&str> = options
        .operands
        .iter()
        .skip_while(is_toolchain)
        .map(|word| word.text.as_str())
        .collect();
    let command = words.first().copied().unwrap_or(
        if run.name == "yarn" && options.has_only("--frozen-lockfile --immutable") {
            "install"
        } else {
            ""
        },
    );
    let pair = format!("{command}/{}", words.get(1).copied().unwrap_or_default());
    let is = |commands: &str| listed(commands, command) || listed(commands, &pair);
    if options.has_exactly("--help -h") && !is(manager.runs) {
        return Stream::Unknown;
    }
    if is(manager.runs) {
        walker.note(Concern::MayUseNetwork);
        let after = |text: &str| {
            run.arguments
                .iter()
                .position(|word| word.text == text)
                .map(|at| at + 1)
        };
        let start = match after("--") {
            Some(start) if run.name == "mise" => start,
            _ => after(command).unwrap_or(0),
        };
        return walker.in_subshell(|walker| {
            walker.dispatch(
                Options::leading(&run.arguments[start..], VALUED).1,
                run.input,
            )
        });
    }
    if listed("npm pnpm yarn bun", run.name) && !options.has_exactly("--ignore-scripts -g --global")
    {
        match words[..] {
            [] | ["i" | "install" | "ci"] if is(manager.installs) => {
                git_hooks::note_scripts(walker, "prepare postinstall")
            }
            ["run", script @ ("prepare" | "postinstall")] | [script @ "prepare"] => {
                git_hooks::note_scripts(walker, script)
            }
            _ => {}
        }
    }
    if is(manager.publishes) && !options.has_exactly("--dry-run") {
        walker.note(Concern::Publish);
    } else if is(manager.installs_globally)
        || (is(manager.installs) && options.has_exactly("-g --global --user --system"))
        || command == "global"
    {
        walker.note(Concern::HostInstall);
    } else if is(manager.installs) && !options.has_exactly("--offline --no-index") {
        let named = options
            .values(REGISTRIES)
            .chain(options.values(if run.name == "pip" { "-i" } else { "" }));
        let addresses: Vec<&Argument> = named
            .chain(
                options
                    .operands
                    .iter()
                    .copied()
                    .filter(|word| word.text.contains("://")),
            )
            .collect();
        addresses
            .iter()
            .for_each(|address| walker.reach_host(address, Concern::PackageInstall));
        manager
            .hosts
            .split(' ')
            .for_each(|host| walker.need_host(Concern::PackageInstall, host));
    } else if listed("cargo mvn gradle gradlew deno", run.name)
        && listed(
            "build check test run bench doc clippy compile package install verify assemble",
            command,
        )
    {
        walker.note(Concern::MayUseNetwork);
    }
    // `yarn prisma migrate reset` and `bun rimraf x` run the package's program.
    if let Some(at) = run.arguments.iter().position(|word| {
        word.text == command
            && (system::names().any(|name| name == command)
                || command == "rimraf"
                || listed(git_hooks::NAMES, command))
    }) && listed("yarn pnpm bun", run.name)
    {
        return walker.in_subshell(|walker| walker.dispatch(&run.arguments[at..], run.input));
    }
    walker.mention(run.arguments)
}
