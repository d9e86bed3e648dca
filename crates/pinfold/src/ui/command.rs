//! `pinfold ui`.

use clap::Args;
use pinfold_engine::policy::Options;

use super::PageError;
use super::api::Api;
use super::server::Server;
use crate::args::Common;
use crate::terminal::{complain, say};

#[derive(Args)]
pub(crate) struct Ui {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    common: Common,
}

impl Ui {
    /// A broken policy does not keep the page from starting, since the page can mend it.
    pub(crate) fn run(self) -> Result<u8, PageError> {
        if std::env::var_os(pinfold_sandbox::MARKER).is_some() {
            return Err(PageError::InsideSandbox);
        }
        let context = self.common.options().context()?;
        let options = Options {
            project: Some(context.project.clone()),
            ..self.common.options().absolute()?
        };
        let port = self.port.unwrap_or(0);
        let server = Server::bind(port).map_err(|cause| PageError::Listen { port, cause })?;
        say(server.address())?;
        complain(
            "open that address, and keep it to yourself: it can approve calls. Ctrl-C ends the page.",
        );
        server.serve(&Api { options, context })
    }
}
