//! `pinfold mcp` and `pinfold lsp`.

use std::ffi::OsString;
use std::io::{self, BufRead, PipeReader, PipeWriter, Read, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use pinfold_engine::call::MAX_CALL;
use pinfold_engine::state::random_id;
use pinfold_policy::{Access, Approval, Layer, Setting, Source, Stated};

use super::error::ServerError;
use super::serve::serve;
use super::wrap::relay;
use crate::args::{Common, SERVER_VARIABLE, load, own_context, state_folder};
use crate::clients::ServerLock;
use crate::program_code::code_of;
use crate::terminal::complain;
use crate::{Policy, RequiredAccess};

#[derive(Subcommand)]
pub(crate) enum McpCommand {
    /// Run a local server confined, and judge each call of its tools
    Wrap {
        /// The server's name in Mcp(...) rules; give it the same name in the client
        alias: String,
        /// Run it outside the sandbox; its calls are still judged
        #[arg(long)]
        on_host: bool,
        #[command(flatten)]
        server: Server,
    },
    /// Offer guarded file, search, shell and fetch tools; name it "pinfold" in the client
    Serve(Common),
}

#[derive(Subcommand)]
pub(crate) enum LspCommand {
    /// Run a language server confined
    Wrap(Server),
}

#[derive(Args)]
#[command(args_override_self = true)]
pub(crate) struct Server {
    /// Let the server connect to this host, written as in network.allow; repeatable
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Hand it this variable although it looks like a secret; repeatable
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Set this variable for it alone, from the one whose name has `PINFOLD_SERVER_` before it
    #[arg(long, hide = true)]
    set_env: Vec<String>,
    /// Start it in this folder
    #[arg(long, hide = true)]
    start_in: Option<PathBuf>,
    /// The server's program and its arguments
    #[arg(value_name = "SERVER", required = true, last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    common: Common,
}

impl McpCommand {
    pub(crate) fn run(self) -> Result<u8, ServerError> {
        match self {
            Self::Wrap {
                alias,
                on_host,
                server,
            } => {
                if alias.is_empty()
                    || alias.contains(|each: char| each.is_whitespace() || "/*?()".contains(each))
                {
                    return Err(ServerError::InvalidAlias);
                }
                let _lock = ServerLock::acquire(&own_context()?, &alias);
                let options = server.common.options();
                server.run(Setting::McpServers, on_host, |input, output| {
                    relay(&alias, options, input, output)
                })
            }
            Self::Serve(common) => {
                let mut options = common.options();
                load(options.builder())?;
                let _lock = ServerLock::acquire(&own_context()?, "pinfold");
                let mut own_session = None;
                if options.session.is_none() {
                    own_session = Some(format!("mcp-{}", random_id::<6>()?));
                    options.session.clone_from(&own_session);
                }
                serve(options.absolute()?);
                if let Some(id) = own_session {
                    pinfold_engine::session::end(&state_folder()?, &id)?;
                }
                Ok(0)
            }
        }
    }
}

impl LspCommand {
    pub(crate) fn run(self) -> Result<u8, ServerError> {
        let Self::Wrap(server) = self;
        server.run(Setting::LspServers, false, |mut input, mut output| {
            std::thread::spawn(move || {
                pass_without_process_id(&mut io::stdin().lock(), &mut input)
            });
            std::thread::spawn(move || _ = pass(&mut output, &mut io::stdout()))
        })
    }
}

/// Copies without holding anything back.
fn pass(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let size @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..size]).and_then(|()| to.flush())?;
    }
    Ok(())
}

/// A language server ends when it cannot see the process that its first message names, and a
/// confined one sees none.
fn pass_without_process_id(from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
    let headers: Vec<String> = from
        .take(4096)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = headers.iter().find_map(|header| {
        header
            .to_ascii_lowercase()
            .strip_prefix("content-length:")?
            .trim()
            .parse()
            .ok()
    });
    let mut first: serde_json::Value =
        serde_json::from_reader(from.take(length.unwrap_or(0).min(MAX_CALL as u64)))?;
    if let Some(id) = first.pointer_mut("/params/processId") {
        *id = serde_json::Value::Null;
    }
    let text = first.to_string();
    write!(to, "Content-Length: {}\r\n\r\n{text}", text.len())?;
    pass(from, to)
}

impl Server {
    /// The policy, widened by the flags and by reading the server's own code: its script, or the
    /// packages it is among.
    fn policy(&self) -> Result<Policy, crate::Error> {
        let options = self.common.options();
        let builder = match options
            .session
            .as_deref()
            .is_some_and(pinfold_engine::ring::is_id)
        {
            true => self.common.builder()?,
            false => options.builder(),
        };
        let policy = load(builder.for_command(self.command.clone()))?;
        let readable = |path| Approval {
            path,
            pattern: None,
            is_recursive: true,
            access: Access::Read,
        };
        let code = code_of(&self.command, policy.composed())
            .into_iter()
            .map(readable);
        let access = RequiredAccess::widened(code.collect(), self.allow_host.clone());
        let mut layer = Layer::new(Source::Inline);
        layer.pass_variables = self
            .pass_env
            .iter()
            .cloned()
            .chain(
                self.set_env
                    .iter()
                    .map(|name| format!("{SERVER_VARIABLE}{name}")),
            )
            .map(|name| Stated {
                value: (),
                origin: layer.origin(&name, None),
            })
            .collect();
        Ok(access.widen(&policy, true)?.with(layer)?)
    }

    /// The command, behind a shell that sets its variables. Pinfold's own process must not get
    /// them: a project could name `LD_PRELOAD`.
    fn words(&self) -> Vec<OsString> {
        let is_name = |name: &&String| {
            name.chars()
                .all(|each| each.is_ascii_alphanumeric() || each == '_')
        };
        let set = |name| {
            format!("export {name}=\"${SERVER_VARIABLE}{name}\"; unset {SERVER_VARIABLE}{name}; ")
        };
        let script: String = self.set_env.iter().filter(is_name).map(set).collect();
        let shell = [
            "/bin/sh".into(),
            "-c".into(),
            format!("{script}exec \"$@\"").into(),
            "sh".into(),
        ];
        [
            if script.is_empty() { &[][..] } else { &shell },
            &self.command,
        ]
        .concat()
    }

    /// `relay` gets the server's input and output, and returns the thread that ends with that
    /// output.
    fn run(
        &self,
        switch: Setting,
        on_host: bool,
        relay: impl FnOnce(PipeWriter, PipeReader) -> std::thread::JoinHandle<()>,
    ) -> Result<u8, ServerError> {
        let policy = self.policy()?;
        let settings = &policy.composed().settings;
        let is_forced = settings.get(switch).is_locked()
            || !policy.composed().may_use_host()
            || settings.is_on(Setting::SandboxRequired);
        if on_host && is_forced {
            return Err(ServerError::SandboxRequired);
        }
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        let relaying = relay(input, output);
        let words = self.words();
        let is_confined = is_forced || (!on_host && settings.is_on(switch));
        let status = if is_confined && (is_forced || pinfold_sandbox::is_available()) {
            let command = policy
                .command(&words[0])
                .args(&words[1..])
                .current_dir(self.start_in.clone().unwrap_or_default())
                .stdin(stdin)
                .stdout(stdout);
            let outcome = command
                .recorded_as(self.command.join(" ".as_ref()).to_string_lossy())
                .serving()
                .run()?;
            outcome.notes().iter().for_each(complain);
            outcome.status()
        } else if is_confined {
            return Err(ServerError::NoSandbox(switch));
        } else {
            let mut command = std::process::Command::new(&words[0]);
            command.args(&words[1..]).stdin(stdin).stdout(stdout);
            pinfold_sandbox::status_of({ command }.status().map_err(|cause| {
                ServerError::Spawn {
                    program: (&self.command[0]).into(),
                    cause,
                }
            })?)
        };
        let _ = relaying.join();
        Ok(status)
    }
}
