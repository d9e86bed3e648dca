//! An agent's run in two rings.
//!
//! ```text
//! pinfold agent: the outer ring's launcher
//!   |- the client, confined. Its `pinfold hook`, `wrapped` and `server` only stand in for:
//!   `- the supervisor
//!        `- the real hook, or the launcher of an inner ring
//! ```

mod document;
mod error;
mod folders;
mod linked;
mod mixed;
mod servers;
mod setup;
mod summary;
pub(crate) mod supervisor;
mod table;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use pinfold_engine::policy::Options;
use pinfold_engine::ring::{RingRecords, notices_file};
use pinfold_policy::{HostContext, Ring};
use pinfold_sandbox::notices::Notices;
use pinfold_sandbox::{OuterRing, SupervisorLink};

pub(crate) use self::error::RingError;
use self::setup::Setup;
pub(crate) use self::summary::Summary;
use crate::terminal::complain;
use crate::{Engine, Outcome, Policy};

/// Runs the client to its end. `policy` is that of `options`, in no session.
pub(crate) fn run(
    words: Vec<OsString>,
    is_unattended: bool,
    mut options: Options,
    policy: &Policy,
) -> Result<(Outcome, Summary), RingError> {
    if !pinfold_sandbox::is_available() || !pinfold_sandbox::has_gate() {
        return Err(RingError::NoGate);
    }
    let (host, name) = (
        &policy.composed().context,
        Path::new(&words[0])
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
    );
    let mut setup = Setup::new(&name, words, policy)?;
    let notifier = policy.composed().notifier().unwrap_or_default();
    if let Some(file) = policy.composed().writable_file_in(notifier) {
        setup.warnings.push(format!(
            "`approvals.notify` is not run, since the agent can write {}.",
            file.display()
        ));
    }
    setup
        .warnings
        .iter()
        .for_each(|warning| complain(format_args!("WARNING: {warning}")));
    setup.ring.is_unattended = is_unattended;
    if is_unattended {
        setup.orders.login_pages.clear();
    } else if std::io::stderr().is_terminal() {
        setup.ring.terminal = std::fs::read_link("/proc/self/fd/2").ok();
    }

    let records = RingRecords::create(host, &setup.ring)?;
    setup.run_folder.claim(host, &records.id)?;
    let session = pinfold_engine::session::open(&host.state_folder(), &records.id)?;
    (options.session, options.project) = (Some(records.id.clone()), Some(host.project.clone()));
    let outer = HostContext {
        ring: Some(Box::new(Ring {
            is_outer: true,
            ..setup.ring.clone()
        })),
        ..host.clone()
    };
    let options = options.absolute()?;
    let builder = Engine::builder(outer, &options)?.for_command(setup.words.clone());
    let tmp = pinfold_policy::session_tmp(&host.state_folder(), &records.id);
    // With this, both rings have that folder under its own path too.
    std::fs::File::create(pinfold_policy::file_tool_mark(&tmp))?;
    let engine = Engine::of(options.clone(), builder.load()?, &name);

    let notices = notices_file(engine.context()).unwrap_or_default();
    let orders = supervisor::Orders {
        flags: crate::args::to_flags(&options),
        state_folder: host.state_folder(),
        session: records.id.clone(),
        project: host.project.clone(),
        tmp: tmp.clone(),
        notices: notices.clone(),
        search_path: pinfold_engine::resolve::host_search_path(policy.composed()),
        ..std::mem::take(&mut setup.orders)
    };
    let (link, other_end) = SupervisorLink::pair()?;
    let mut supervisor = supervisor::start(&orders, other_end)?;

    let mut variables = std::mem::take(&mut setup.variables);
    variables.extend(
        setup
            .ring
            .moved
            .iter()
            .map(|(name, place)| (name.clone(), place.into())),
    );
    // Claude Code has its model use a folder there from the shell.
    variables.extend((name == "claude").then(|| ("CLAUDE_CODE_TMPDIR".into(), tmp.into())));
    let ring = OuterRing {
        session: &session,
        link,
        notices: Arc::new(Notices::of(records.notices()?)),
        variables,
        files: std::mem::take(&mut setup.files),
    };
    let start = engine.ledger().end();
    let outcome = engine.run_client(setup.words.clone(), ring);
    supervisor.wait()?;
    session.end();
    for login in setup.removed_logins(host) {
        complain(format_args!(
            "your login stays in {}. To log out, run {name} by itself.",
            login.display()
        ));
    }
    setup.finish(host).unwrap_or_else(complain);
    Ok((outcome?, Summary::of(&engine, start, &notices)?))
}
