//! The command line. Not part of the library's interface.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::args::{OWN_FAILURE, USAGE};
use crate::commands::{
    CommandError, Exit, agent, approve, changes, check, completions, install, learn, log, maintain,
    op, policy_test, prepare, replay, review, run, session, shell, show, status, undo,
};
#[cfg(fuzzing)]
pub use crate::hook::fuzzing;
use crate::terminal::{self, complain};
use crate::{hook, mcp, serve, ui};

/// One policy for every tool call of a coding agent, held by the kernel.
#[derive(Parser)]
#[command(name = "pinfold", version, defer = true)]
enum Cli {
    /// Run an agent client with all of it confined
    Agent(agent::Agent),
    /// Protect an agent client: judge its tool calls, and confine its commands
    Install(install::Install),
    /// Take Pinfold out of an agent client
    Uninstall(install::Install),
    /// Answer a call that an agent could not ask you about
    Approve(approve::Approve),
    /// Run a command in the sandbox, without judging it
    Run(run::Run),
    /// Judge a command line, ask if need be, run it, and offer a wider retry
    Shell(shell::Shell),
    /// Explain the verdict on one call, or decide many; runs and records nothing
    Check(check::Check),
    /// List what commands and file tools have changed in the project
    Changes(changes::Changes),
    /// Take back what commands and file tools have changed
    Undo(undo::Undo),
    /// Show, change and examine the policy
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// List and end sessions, and grant things for their length
    #[command(subcommand)]
    Session(session::SessionCommand),
    /// Let the project's .pinfold.toml count, as it reads now
    Trust(maintain::Trust),
    /// Show, verify or export the ledger of decisions, answers and blocks
    Log(log::Log),
    /// Propose the smallest policy change that would have avoided the prompts and blocks
    Learn(learn::Learn),
    /// Open a local page with live decisions, approvals and the policy
    Ui(ui::Ui),
    /// Test the sandbox, name the policy's sources, and show which clients are protected
    Status(status::Status),
    /// Install the project's dependencies in the sandbox, or check whether it is ready
    Prepare(prepare::Prepare),
    /// Run an operation that needs the real host: Xcode, Android, or one that your policy declares
    Op(op::Op),
    /// Judge and confine an MCP server, or be one
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Decide, run and undo for another program, by JSON-RPC on standard input and output
    Serve(serve::Serve),
    /// Confine a language server
    #[command(subcommand)]
    Lsp(mcp::LspCommand),
    /// Judge the tool call on standard input; an agent client runs this
    Hook(hook::Hook),
    /// Print the script that completes these commands in a shell
    Completions(completions::Completions),
    /// Run a line that the hook has let through
    #[command(hide = true)]
    Wrapped(hook::Wrapped),
    /// Start the hooks, lines and servers of `pinfold agent`
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Supervisor,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum PolicyCommand {
    /// The effective policy, by source and level; creates nothing
    Show(show::Show),
    /// Validate a file, then make it your policy
    Set(maintain::Set),
    /// Remove your policy file
    Clear(maintain::Clear),
    /// Add an allow rule to your policy
    Allow(maintain::Add),
    /// Add an ask rule to your policy
    Ask(maintain::Add),
    /// Add a deny rule to your policy
    Deny(maintain::Add),
    /// Print a rule list, a path scope, or Copilot or Claude Code settings as a TOML policy
    Import(maintain::Import),
    /// Find rules that are shadowed or can never match
    Lint(review::Review),
    /// Check the verdicts that the policy, or a list of calls, expects
    Test(policy_test::Test),
    /// Show the recorded calls that another policy would decide differently
    Replay(replay::Replay),
    /// Print the JSON Schema of the policy file
    Schema,
}

/// Runs the `pinfold` command.
pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(status) = crate::ring::supervisor::hand_over() {
        return status.into();
    }
    pinfold_sandbox::set_up_c_library();
    start_logging();
    let passes_status_on = std::env::args_os().nth(1).is_some_and(|command| {
        ["agent", "run", "shell", "wrapped"]
            .iter()
            .any(|name| command == *name)
    });
    let failure = if passes_status_on { OWN_FAILURE } else { USAGE };
    ExitCode::from(match Cli::try_parse() {
        Ok(command) => dispatch(command).unwrap_or(failure),
        Err(usage) if usage.print().is_ok() && !usage.use_stderr() => 0,
        Err(_) => failure,
    })
}

/// The exit status, or else `None` after the error has been shown.
fn reported(result: Result<u8, impl std::fmt::Display>) -> Option<u8> {
    result.map_err(complain).ok()
}

/// `PINFOLD_LOG=debug` explains each verdict and launch on standard error.
fn start_logging() {
    match std::env::var("PINFOLD_LOG").unwrap_or_default().trim() {
        "" => {}
        name => match name.parse::<tracing::level_filters::LevelFilter>() {
            Ok(level) => tracing_subscriber::fmt()
                .with_writer(std::io::stderr)
                .with_max_level(level)
                .init(),
            Err(error) => complain(format_args!("PINFOLD_LOG: {error}")),
        },
    }
}

/// Every subcommand that a person uses, with its flags. The man pages are made from it too.
pub fn grammar() -> clap::Command {
    let all = Cli::command();
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .cloned();
    let about = all.get_about().cloned().unwrap_or_default();
    let top = clap::Command::new("pinfold")
        .version(env!("CARGO_PKG_VERSION"))
        .about(about);
    let mut grammar = top
        .subcommands(shown)
        .subcommand_required(true)
        .disable_help_subcommand(true);
    grammar.build();
    grammar
}

fn dispatch(command: Cli) -> Option<u8> {
    use pinfold_policy::Verdict;
    let exit: Exit = match command {
        Cli::Agent(agent) => agent.run(),
        #[cfg(target_os = "linux")]
        Cli::Supervisor => return reported(crate::ring::supervisor::run()),
        Cli::Install(install) => install.install(),
        Cli::Uninstall(install) => install.uninstall(),
        Cli::Approve(approve) => approve.run(),
        Cli::Mcp(mcp) => return reported(mcp.run()),
        Cli::Serve(serve) => return reported(serve.run()),
        Cli::Lsp(lsp) => return reported(lsp.run()),
        Cli::Hook(hook) => return reported(hook.run()),
        Cli::Wrapped(wrapped) => return reported(wrapped.run()),
        Cli::Run(run) => run.run(),
        Cli::Shell(shell) => shell.run(),
        Cli::Session(session) => session.run(),
        Cli::Prepare(prepare) => prepare.run(),
        Cli::Op(op) => op.run(),
        Cli::Changes(changes) => changes.run(),
        Cli::Undo(undo) => undo.run(),
        Cli::Log(log) => log.run(),
        Cli::Check(check) => check.run(),
        Cli::Trust(trust) => trust.run(),
        Cli::Status(status) => status.run(),
        Cli::Learn(learn) => learn.run(),
        Cli::Ui(ui) => return reported(ui.run()),
        Cli::Completions(completions) => completions.run(grammar()),
        Cli::Policy(PolicyCommand::Replay(replay)) => replay.run(),
        Cli::Policy(PolicyCommand::Show(show)) => show.run(),
        Cli::Policy(PolicyCommand::Set(set)) => set.run(),
        Cli::Policy(PolicyCommand::Clear(clear)) => clear.run(),
        Cli::Policy(PolicyCommand::Allow(add)) => add.run(Verdict::Allow),
        Cli::Policy(PolicyCommand::Ask(add)) => add.run(Verdict::Ask),
        Cli::Policy(PolicyCommand::Deny(add)) => add.run(Verdict::Deny),
        Cli::Policy(PolicyCommand::Import(import)) => import.run(),
        Cli::Policy(PolicyCommand::Lint(review)) => review.lint(),
        Cli::Policy(PolicyCommand::Test(test)) => test.run(),
        Cli::Policy(PolicyCommand::Schema) => {
            terminal::print_json(&pinfold_policy::formats::schema())
                .map(|()| 0)
                .map_err(Into::into)
        }
    };
    match exit {
        // Whoever has closed the pipe wants no more output.
        Err(CommandError::Io(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => None,
        exit => reported(exit),
    }
}
