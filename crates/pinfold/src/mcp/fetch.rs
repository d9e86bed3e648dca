//! The tool that fetches an address. Each redirect is a call of its own.

use std::io::Read;
use std::time::Duration;

use pinfold_policy::{Address, is_private};
use ureq::Proxy;
use url::Url;

use super::consent;
use super::files::{MAX_RESULT, cut};
use super::serve::{Effect, Task, Tool};
use crate::Call;
use crate::args::Fallible;
use pinfold_engine::request::Fact;
use pinfold_engine::web;

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) const TOOLS: &[Tool] = &[Tool {
    name: "fetch_url",
    description: "Get the text at an http or https address.",
    parameters: &[("url", "string", "The address")],
    effect: Effect::Runs,
    run,
}];

fn run(task: &Task<'_>) -> Fallible<String> {
    let mut next = task.text("url").to_owned();
    for _ in 0..=MAX_REDIRECTS {
        let url = Url::parse(&next);
        let mut response = client_for(task, &next)?.get(url.clone()?.as_str()).call()?;
        let status = response.status();
        if let Some(location) = response.headers().get("location").filter(|_| status.is_redirection()) {
            next = url?.join(location.to_str()?)?.into();
            continue;
        }
        let mut bytes = Vec::new();
        response.body_mut().as_reader().take(MAX_RESULT as u64 + 1).read_to_end(&mut bytes)?;
        let text = cut(String::from_utf8_lossy(&bytes).into_owned(), "Download it with run_command.");
        return if status.is_success() { Ok(text) } else { Err(format!("HTTP {status}\n{text}").into()) };
    }
    Err(format!("There were more than {MAX_REDIRECTS} redirects.").into())
}

/// Judges an address, and only then looks its host up. That may lead to a private network only if a rule names the
/// host, or if the person was told so and said yes.
fn client_for(task: &Task<'_>, written: &str) -> Fallible<ureq::Agent> {
    let evaluation = task.engine.evaluate(Call::url(written));
    let was_approved = consent::obtain(task.client, &task.engine, &evaluation)?.was_approved();
    let (url, address, policy) = (Url::parse(written)?, Address::parse(written)?, task.engine.policy().composed());
    let proxy = Proxy::try_from_env()
        .filter(|proxy| !address.is_private() && url.as_str().parse().is_ok_and(|uri| !proxy.is_no_proxy(&uri)));
    let found = url.socket_addrs(|| None).or_else(|error| if proxy.is_some() { Ok(Vec::new()) } else { Err(error) })?;
    let was_told = address.is_private() && was_approved;
    if found.iter().any(|each| is_private(each.ip()))
        && !was_told
        && !policy.calls.address_at(&address, true).is_granted()
    {
        let evaluation = evaluation.knowing([Fact::LeadsToPrivateNetwork(address.to_string())]);
        // That fact always denies, so this records the refusal and returns it.
        consent::obtain(task.client, &task.engine, &evaluation)?;
    }
    Ok(web::client(&url, found, proxy, TIMEOUT))
}
