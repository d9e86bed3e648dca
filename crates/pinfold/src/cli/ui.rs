//! `pinfold ui`.

use clap::Args;

use super::{Common, Exit, review, show};
use crate::terminal::{complain, say};
use crate::ui::{Api, Server};

#[derive(Args)]
pub(super) struct Ui {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    common: Common,
}

impl Ui {
    /// A broken policy does not keep the page from starting, since the page can mend it.
    pub(super) fn run(self) -> Exit {
        super::only_on_the_host("the page approves calls and edits the policy, so start it from your own terminal")?;
        let context = self.common.context()?;
        let flags = Common { project: Some(context.project.clone()), ..self.common.anchored()? };
        let port = self.port.unwrap_or(0);
        let server = Server::bind(port).map_err(|error| format!("cannot listen on 127.0.0.1:{port}: {error}"))?;
        say(server.address())?;
        complain("open that address, and keep it to yourself: it can approve calls. Ctrl-C ends the page.");
        server.serve(&Api { flags, context, describe: show::describe, findings: review::findings })
    }
}
