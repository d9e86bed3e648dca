//! The tool that fetches an address. Each redirect is a call of its own.

use std::io::Read;
use std::time::Duration;

use pinfold_engine::request::Fact;
use pinfold_engine::web;
use pinfold_policy::{Address, is_private};
use ureq::Proxy;
use url::Url;

use super::consent;
use super::error::ToolError;
use super::files::{MAX_RESULT, cut};
use super::tool::{Effect, Task, Tool};
use crate::Call;

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) const TOOLS: &[Tool] = &[Tool {
    name: "fetch_url",
    description: "Get the text at an http or https address.",
    parameters: &[("url", "string", "The address")],
    effect: Effect::Runs,
    run,
}];

fn run(task: &Task<'_>) -> Result<String, ToolError> {
    let mut next = task.text("url").to_owned();
    for _ in 0..=MAX_REDIRECTS {
        let client = client_for(task, &next)?;
        let url = Url::parse(&next)?;
        let mut response = client.get(url.as_str()).call()?;
        let status = response.status();
        if status.is_redirection()
            && let Some(location) = response.headers().get("location")
        {
            next = url.join(location.to_str()?)?.into();
            continue;
        }
        let mut bytes = Vec::new();
        response
            .body_mut()
            .as_reader()
            .take(MAX_RESULT as u64 + 1)
            .read_to_end(&mut bytes)?;
        let text = cut(
            String::from_utf8_lossy(&bytes).into_owned(),
            "Download it with run_command.",
        );
        return if status.is_success() {
            Ok(text)
        } else {
            Err(ToolError::HttpStatus { status, body: text })
        };
    }
    Err(ToolError::TooManyRedirects(MAX_REDIRECTS))
}

/// Judges an address, and only then looks its host up. That may lead to a private network only if a
/// rule names the host, or if the person was told so and said yes.
fn client_for(task: &Task<'_>, written: &str) -> Result<ureq::Agent, ToolError> {
    let evaluation = task.engine.evaluate(Call::url(written));
    let was_approved = consent::authorize(task.client, &task.engine, &evaluation)?.was_approved();
    let (url, address, policy) = (
        Url::parse(written)?,
        Address::parse(written).map_err(ToolError::MalformedAddress)?,
        task.engine.policy().composed(),
    );
    let proxy = Proxy::try_from_env().filter(|proxy| {
        !address.is_private()
            && url
                .as_str()
                .parse()
                .is_ok_and(|uri| !proxy.is_no_proxy(&uri))
    });
    let found = url.socket_addrs(|| None).or_else(|error| {
        if proxy.is_some() {
            Ok(Vec::new())
        } else {
            Err(error)
        }
    })?;
    let was_told = address.is_private() && was_approved;
    if found.iter().any(|each| is_private(each.ip()))
        && !was_told
        && !policy.calls.address_at(&address, true).is_granted()
    {
        let evaluation = evaluation.knowing([Fact::LeadsToPrivateNetwork(address.to_string())]);
        // That fact always denies, so this records the refusal and returns it.
        consent::authorize(task.client, &task.engine, &evaluation)?;
    }
    Ok(web::client(&url, found, proxy, TIMEOUT))
}
