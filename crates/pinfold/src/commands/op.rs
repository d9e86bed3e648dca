//! `pinfold op`.

use std::process::Command;

use clap::{Args, Subcommand};
use pinfold_engine::resolve::host_search_path;

use super::error::Exit;
use crate::args::{Common, DENIED, to_flags};
use crate::operations::{self, Journal, OperationError, Request, State};
use crate::terminal::{Person, complain, print_json, say};
use crate::{Engine, Error, Nobody};

/// The one release of XcodeBuildMCP that is started, and all of its workflows.
const XCODE_SERVER: &str = "xcodebuildmcp@2.7.0";
const XCODE_WORKFLOWS: &str = "coverage,debugging,device,doctor,macos,project-discovery,project-scaffolding,\
    session-management,simulator,simulator-management,swift-package,ui-automation,utilities,xcode-ide";
const TIMED_OUT: u8 = 124;
const CANCELLED: u8 = 130;

#[derive(Args)]
pub(crate) struct Op {
    #[command(subcommand)]
    action: Action,
}

#[derive(Args)]
struct Flags {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Action {
    /// List the operations and their choices
    List(Flags),
    /// Run an operation on the host
    Run {
        name: String,
        #[arg(value_name = "CHOICE=VALUE", value_parser = parse_choice)]
        choices: Vec<(String, String)>,
        /// End it after this many seconds [default: its own limit, or 1800]
        #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86400))]
        timeout: Option<u64>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Show the project's latest operations, also those that were interrupted
    Status(Flags),
    /// Print an operation's log
    Log {
        id: String,
        #[command(flatten)]
        common: Common,
    },
    /// End an operation, and all that it has started
    Cancel {
        id: String,
        #[command(flatten)]
        common: Common,
    },
    /// Let agents ask for operations in this project
    Enroll(Common),
    /// Take that back
    Unenroll(Common),
    /// Be XcodeBuildMCP, on the host and behind `mcp wrap`; name it "xcodebuild" in the client
    XcodeMcp(Common),
}

fn parse_choice(text: &str) -> Result<(String, String), OperationError> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.trim().into()))
        .ok_or(OperationError::ChoiceSyntax)
}

impl Op {
    pub(crate) fn run(self) -> Exit {
        if std::env::var_os(pinfold_sandbox::MARKER).is_some() {
            return Err(OperationError::InsideSandbox.into());
        }
        let journal = |common: &Common| {
            common
                .options()
                .context()
                .map(|context| Journal::of(&context))
        };
        match &self.action {
            Action::XcodeMcp(common) => return serve_xcode(&common.engine("op")?),
            Action::Run {
                name,
                choices,
                timeout,
                flags,
            } => return run(name, choices, *timeout, flags),
            Action::List(flags) => return list(flags),
            Action::Status(Flags { json, common }) => {
                let journal = journal(common)?;
                let (enrolled, entries) = (journal.is_enrolled(), journal.entries());
                if *json {
                    print_json(
                        &serde_json::json!({"version": 1, "enrolled": enrolled, "operations": entries}),
                    )?;
                } else {
                    say(if enrolled {
                        "The project is enrolled."
                    } else {
                        "The project is not enrolled."
                    })?;
                    entries.iter().try_for_each(|entry| say(entry.summary()))?;
                }
            }
            Action::Log { id, common } => {
                let journal = journal(common)?;
                let log = std::fs::read(journal.path(&journal.find(id)?.id, "log"))?;
                String::from_utf8_lossy(&log)
                    .replace('\t', "    ")
                    .lines()
                    .try_for_each(say)?;
            }
            Action::Cancel { id, common } => {
                let entry = journal(common)?.cancel(id)?;
                say(entry.summary())?;
                return Ok(u8::from(entry.state == State::Running));
            }
            Action::Enroll(common) => {
                journal(common)?.enroll(true)?;
                say(
                    "Enrolled. An agent can ask for operations here, and the policy decides each.",
                )?;
            }
            Action::Unenroll(common) => journal(common)?
                .enroll(false)
                .and_then(|()| say("The project is not enrolled."))?,
        }
        Ok(0)
    }
}

fn list(Flags { json, common }: &Flags) -> Exit {
    let engine = common.engine("op")?;
    let operations = operations::catalogue(engine.policy());
    if *json {
        print_json(&operations)?;
        return Ok(0);
    }
    for operation in operations {
        let choices = operation.choices.iter().map(|(name, values)| {
            format!(
                " {name}={}",
                values.map_or("...".into(), |all| all.join("|"))
            )
        });
        say(format_args!(
            "{}{}",
            operation.name,
            choices.collect::<String>()
        ))?;
        say(format_args!("    {}", operation.description))?;
    }
    Ok(0)
}

fn run(name: &str, choices: &[(String, String)], timeout: Option<u64>, flags: &Flags) -> Exit {
    let engine = flags.common.engine("op")?;
    let request = Request::new(&engine, name, choices.iter().cloned().collect())?;
    let authorization = match engine.authorize(&request.evaluate(true), &mut Nobody) {
        Err(Error::Denied(decision)) => {
            complain(format_args!("denied. {}", decision.explanation()));
            return Ok(DENIED);
        }
        authorized => authorized?,
    };
    let (entry, _) = request.perform(authorization, timeout, &Person)?;
    complain(entry.summary());
    if flags.json {
        print_json(&entry)?;
    } else if !entry.result.is_null() {
        serde_json::to_string_pretty(&entry.result)?
            .lines()
            .try_for_each(say)?;
    }
    Ok(match entry.state {
        State::Succeeded => 0,
        State::TimedOut => TIMED_OUT,
        State::Cancelled => CANCELLED,
        _ => 1,
    })
}

fn serve_xcode(engine: &Engine) -> Exit {
    let policy = engine.policy().composed();
    if !Journal::of(&policy.context).is_enrolled() {
        complain(pinfold_engine::request::NOT_ENROLLED);
        return Ok(DENIED);
    }
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["mcp", "wrap", "xcodebuild", "--on-host"])
        .args(to_flags(engine.options()));
    // With the project as its prefix, npx would take settings and packages that an agent can write.
    command
        .args(["--", "npx", "--yes", "--prefix"])
        .arg(policy.context.state_folder())
        .args([XCODE_SERVER, "mcp"]);
    command
        .current_dir(&policy.context.project)
        .env("PATH", host_search_path(policy));
    command
        .env("XCODEBUILDMCP_ENABLED_WORKFLOWS", XCODE_WORKFLOWS)
        .env("XCODEBUILDMCP_SENTRY_DISABLED", "true");
    Ok(pinfold_sandbox::run_unconfined(command)?)
}
