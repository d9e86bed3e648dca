//! Joins a confined command to its broker, which is a helper process of its own.

use std::ffi::OsString;
use std::io;
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, PoisonError};

use pinfold_broker::{Broker, Outside, Refusal, Sent, Setup};
use pinfold_policy::{Policy, Snapshot};
use pinfold_sandbox::{Attempt, Block, BrokerLink, Brokering};
use serde::{Deserialize, Serialize};

use super::error::Failure;
use crate::ledger::{Entry, RequestEvent};
use crate::resolve::host_search_path;

/// What a broker is started with.
#[derive(Serialize, Deserialize)]
pub(crate) struct BrokerJob {
    policy: Box<Snapshot>,
    /// That of the run's certificate authority.
    key: Vec<u8>,
    subject: String,
}

/// `None` if the command can use no credential. `subject` is what the ledger calls it.
pub(super) fn for_command<'a>(
    policy: &'a Policy,
    subject: &'a str,
) -> io::Result<Option<Brokering<'a>>> {
    let setup = Setup::of(policy, pinfold_sandbox::helper::MARKER).map_err(io::Error::other)?;
    let Some(setup) = setup else {
        return Ok(None);
    };
    let (hosts, variables) = (setup.hosts.clone(), setup.variables.clone());
    // A launch that falls back to another mode makes a new authority, and the last one counts.
    let key = Arc::new(Mutex::new(Vec::new()));
    let made_key = key.clone();
    let files = move || {
        let trust = setup.make_trust(policy).map_err(io::Error::other)?;
        *made_key.lock().unwrap_or_else(PoisonError::into_inner) = trust.key;
        Ok(trust.files)
    };
    let start = move |link| {
        let job = BrokerJob {
            policy: policy.snapshot().into(),
            key: key.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            subject: subject.into(),
        };
        super::start_broker(job, link)
    };
    Ok(Some(Brokering {
        hosts,
        files: Box::new(files),
        variables,
        folder_mark: Setup::FOLDER,
        start: Box::new(start),
    }))
}

struct Host {
    link: BrokerLink,
    policy: Policy,
    subject: String,
}

impl Outside for Host {
    fn dial(&self, host: &str, port: u16, is_named: bool) -> io::Result<TcpStream> {
        self.link.dial(host, port, is_named)
    }

    fn is_proxied(&self, host: &str, port: u16) -> bool {
        self.link.is_proxied(host, port)
    }

    fn search_path(&self) -> OsString {
        host_search_path(&self.policy)
    }

    fn record(
        &self,
        Sent {
            credential,
            method,
            host,
            path,
            status,
        }: Sent,
    ) -> Result<(), String> {
        let entry = Entry::request(RequestEvent {
            credential,
            method,
            host,
            path,
            status,
        });
        Entry::record(vec![entry], &self.subject, None, &self.policy)
            .map(drop)
            .map_err(|error| error.to_string())
    }

    fn report(
        &self,
        Refusal {
            target,
            cause,
            wanted,
        }: Refusal,
    ) {
        self.link.report(&Block {
            wanted,
            ..Block::new(Attempt::Request, target, Some(cause))
        });
    }
}

/// Serves the connections that arrive on standard input, until the command has ended.
pub(super) fn serve(
    BrokerJob {
        policy,
        key,
        subject,
    }: BrokerJob,
) -> Result<(), Failure> {
    // The terminal is the command's: neither its signals nor a prompt of `ssh` belong here.
    rustix::process::setsid().map_err(io::Error::from)?;
    let compose = || -> Result<Policy, Failure> {
        let mut policy = policy.clone().compose()?;
        policy.context = policy.host_context().clone();
        Ok(policy)
    };
    let own = compose()?;
    let link = BrokerLink::new(io::stdin().as_fd().try_clone_to_owned()?, &own);
    let host = Arc::new(Host {
        link,
        policy: own,
        subject,
    });
    let broker = Broker::start(compose()?, key, host.clone())?;
    while let Some((connection, name, port)) = host.link.accept() {
        broker.accept(connection, name, port);
    }
    broker.finish();
    Ok(())
}
