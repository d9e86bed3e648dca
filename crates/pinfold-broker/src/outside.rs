//! What the broker needs of the program around it.

use std::ffi::OsString;
use std::io;
use std::net::TcpStream;

use pinfold_policy::RemoteAccess;
use serde::{Deserialize, Serialize};

/// A request that has gone out.
#[derive(Debug)]
pub struct Sent {
    /// The name of the credential that it carried, if any.
    pub credential: Option<String>,
    /// Its method. Over SSH, git's command.
    pub method: String,
    /// The host, with any port that is not the usual one.
    pub host: String,
    /// Without its query.
    pub path: String,
    /// The server's status, or the exit status of `ssh`. `None` if there was no answer.
    pub status: Option<u16>,
}

/// A request that has not gone out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    /// Its method, host and path.
    pub target: String,
    /// Why not, in a sentence or two.
    pub cause: String,
    /// What would let it through, if an approval can.
    pub wanted: Option<RemoteAccess>,
}

/// The host's network, and the ledger.
pub trait Outside: Send + Sync + 'static {
    /// Connects as the sandbox's relay does. `is_named`: the person has named this host, so it may
    /// be private.
    fn dial(&self, host: &str, port: u16, is_named: bool) -> io::Result<TcpStream>;
    /// Whether a connection to this host would go through a proxy.
    fn is_proxied(&self, host: &str, port: u16) -> bool;
    /// `PATH`, without the folders in which a confined command could put a program.
    fn search_path(&self) -> OsString;
    /// Records a request. After a failure, no other goes out.
    fn record(&self, request: Sent) -> Result<(), String>;
    /// Records and reports a block.
    fn report(&self, refusal: Refusal);
}
