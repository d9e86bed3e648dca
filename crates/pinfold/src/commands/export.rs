//! `pinfold log export`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use clap::Args;
use percent_encoding::percent_decode_str;
use pinfold_engine::ledger::{Cursor, LedgerError, Position, Record};
use pinfold_engine::web;
use ureq::Proxy;
use url::Url;

use super::error::Exit;
use crate::args::own_context;
use crate::terminal::{complain, say};
use crate::{Ledger, otlp};

/// A batch ends once it has this many bytes. Proxies often refuse a body above 1 MiB.
const BATCH: usize = 512 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(crate) struct Export {
    /// The collector, such as http://localhost:4318 [default: from OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL")]
    endpoint: Option<Url>,
    /// Go on sending new records, and try again while the collector is down
    #[arg(long, short)]
    follow: bool,
    /// Drop this collector's cursor, which keeps unsent records from being deleted
    #[arg(long, conflicts_with = "follow")]
    forget: bool,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// OpenTelemetry's form of a list: `name=value,name=value`, with `%` escapes.
fn pairs_in(name: &str) -> Vec<(String, String)> {
    let plain = |text: &str| {
        percent_decode_str(text.trim())
            .decode_utf8_lossy()
            .into_owned()
    };
    let list = variable(name).unwrap_or_default();
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs
        .map(|(name, value)| (plain(name), plain(value)))
        .collect()
}

fn resource() -> Vec<(String, String)> {
    let mut all = BTreeMap::from([
        ("service.name".to_owned(), "pinfold".to_owned()),
        ("service.version".into(), env!("CARGO_PKG_VERSION").into()),
    ]);
    #[cfg(unix)]
    all.extend([
        (
            "host.name".into(),
            rustix::system::uname().nodename().to_string_lossy().into(),
        ),
        (
            "user.id".into(),
            rustix::process::getuid().as_raw().to_string(),
        ),
    ]);
    all.extend(variable("USER").map(|name| ("user.name".into(), name)));
    all.extend(pairs_in("OTEL_RESOURCE_ATTRIBUTES"));
    all.into_iter().collect()
}

/// Tells whether the collector has taken every record.
fn send(url: &Url, records: &[Record]) -> Result<bool, Box<dyn std::error::Error>> {
    let uri = url.as_str().parse()?;
    let proxy = Proxy::try_from_env().filter(|proxy| !proxy.is_no_proxy(&uri));
    let addresses = if proxy.is_some() {
        url.socket_addrs(|| None).unwrap_or_default()
    } else {
        url.socket_addrs(|| None)?
    };
    let mut request = web::client(url, addresses, proxy, TIMEOUT)
        .post(uri)
        .content_type("application/x-protobuf");
    let headers = [
        "OTEL_EXPORTER_OTLP_HEADERS",
        "OTEL_EXPORTER_OTLP_LOGS_HEADERS",
    ]
    .map(pairs_in);
    for (name, value) in BTreeMap::from_iter(headers.concat()) {
        request = request.header(name, value);
    }
    let mut response = request.send(otlp::request(records, &resource()))?;
    if !response.status().is_success() {
        return Err(format!("it has answered {}", response.status()).into());
    }
    let mut body = Vec::new();
    response
        .body_mut()
        .as_reader()
        .take(64 << 10)
        .read_to_end(&mut body)?;
    // The protocol forbids sending these again.
    let rejected = otlp::rejected(&body);
    if let Some((count, cause)) = &rejected {
        complain(format_args!(
            "the collector has rejected {count} records, from record {} on: {cause}",
            records[0].seq
        ));
    }
    Ok(rejected.is_none())
}

/// The next records, and where the last of them ends.
fn next_batch(ledger: &Ledger, mut end: Position) -> Result<(Vec<Record>, Position), LedgerError> {
    let (mut records, mut batch, mut size) = (ledger.records_from(end)?, Vec::new(), 0);
    while size < BATCH {
        match records.next() {
            Some(Ok(record)) => {
                (size, end) = (size + record.json().len(), records.position());
                batch.push(record);
            }
            Some(Err(LedgerError::Unreadable)) => {}
            Some(Err(error)) => return Err(error),
            None => break,
        }
    }
    Ok((batch, end))
}

impl Export {
    fn url(&self) -> io::Result<Url> {
        let named = match (&self.endpoint, variable("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")) {
            (Some(url), _) => url.to_string(),
            (None, Some(whole)) => whole,
            (None, None) => {
                let base = variable("OTEL_EXPORTER_OTLP_ENDPOINT")
                    .ok_or_else(|| io::Error::other("name the collector with --endpoint"))?;
                format!("{}/v1/logs", base.trim().trim_end_matches('/'))
            }
        };
        let url = Url::parse(&named)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or_else(|| {
            io::Error::other("the collector's address must start with http:// or https://")
        })?;
        if url.path() == "/" && self.endpoint.is_some() {
            url.set_path("/v1/logs");
        }
        Ok(url)
    }

    pub(crate) fn run(self) -> Exit {
        let (context, url) = (own_context()?, self.url()?);
        let (ledger, mut cursor) = (Ledger::of(&context), Cursor::take(&context, url.as_str())?);
        if self.forget {
            return match cursor.forget() {
                true => Ok(0),
                false => Err(io::Error::other("nothing has been exported to this address").into()),
            };
        }
        let (mut sent, mut is_whole, mut pause) = (0, true, PAUSE);
        loop {
            let (batch, end) = next_batch(&ledger, cursor.position(&ledger))?;
            match batch.last().map(|last| (last, send(&url, &batch))) {
                Some((last, Ok(took_all))) => {
                    let missing = cursor.missing_before(&batch[0])
                        + (last.seq + 1).saturating_sub(batch[0].seq + batch.len() as u64);
                    if missing > 0 {
                        complain(format_args!(
                            "{missing} records before record {} are gone or unreadable, and were NOT SENT.",
                            last.seq
                        ));
                    }
                    cursor.advance(last, end)?;
                    (sent, is_whole, pause) = (
                        sent + batch.len(),
                        is_whole && took_all && missing == 0,
                        PAUSE,
                    );
                }
                Some((_, Err(cause))) => {
                    complain(format_args!(
                        "the collector has not taken record {} and later ones, which are kept: {cause}",
                        batch[0].seq
                    ));
                    if !self.follow {
                        return Ok(1);
                    }
                    std::thread::sleep(pause);
                    pause = MAX_PAUSE.min(pause * 2);
                }
                None if self.follow => std::thread::sleep(PAUSE),
                None => break,
            }
        }
        say(format_args!("Records sent: {sent}."))?;
        Ok(u8::from(!is_whole))
    }
}
