//! `pinfold ui`.

use clap::Args;

use super::api::Api;
use super::server::Server;
use crate::args::{Common, Exit};
use crate::terminal::{complain, say};
use pinfold_engine::policy::Options;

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
    pub(crate) fn run(self) -> Exit {
        crate::args::only_on_the_host(
            "the page approves calls and edits the policy, so start it from your own terminal",
        )?;
        let context = self.common.options().context()?;
        let options = Options { project: Some(context.project.clone()), ..self.common.options().absolute()? };
        let port = self.port.unwrap_or(0);
        let server = Server::bind(port).map_err(|error| format!("cannot listen on 127.0.0.1:{port}: {error}"))?;
        say(server.address())?;
        complain("open that address, and keep it to yourself: it can approve calls. Ctrl-C ends the page.");
        server.serve(&Api { options, context })
    }
}
