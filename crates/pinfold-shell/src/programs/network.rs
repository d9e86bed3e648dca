//! Programs that talk to other machines.

use super::run::Run;
use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Loss, Touch};
use crate::options::{Options, listed};
use crate::walk::Walker;

const CURL_VALUED: &str = "-o -d -F -H -X -u -A -e -b -c -m -w -x -T -K -D -r -E --output --data --data-raw --data-binary --data-urlencode --json --form \
    --header --request --user --user-agent --referer --cookie --cookie-jar --max-time --connect-timeout --write-out --proxy --upload-file --config \
    --dump-header --retry --retry-delay --url --cacert --cert --key --resolve --output-dir --unix-socket";
const WGET_VALUED: &str = "-O -o -P -T -t -U -i --output-document --directory-prefix --header --post-data --post-file --timeout --tries --user-agent";
const SENDING: &str = "-d -F -T --data --data-raw --data-binary --data-urlencode --json --form --upload-file --post-data --post-file";
/// Options with which the hosts are not the ones in the addresses, or stored credentials are used.
const INDIRECT: &str =
    "-K -x -n --config --proxy --resolve --connect-to --netrc --unix-socket --input-file";

/// The host in an address such as `https://user@host:8443/path`.
fn host_in(address: &str) -> &str {
    let authority = address
        .split_once("://")
        .map_or(address, |(_, rest)| rest)
        .split(['/', '?', '#'])
        .next()
        .unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

fn is_loopback(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or(host, |(name, _)| name);
    listed("localhost 0.0.0.0 [::1]", name)
        || name
            .parse::<std::net::Ipv4Addr>()
            .is_ok_and(|address| address.is_loopback())
}

/// Whether a text is the web address of another machine.
pub(super) fn is_remote_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && !is_loopback(host_in(text))
}

impl Walker<'_> {
    /// The sandbox has a loopback of its own, so a local address may well be reachable there.
    pub(crate) fn reach_host(&mut self, address: &Argument, concern: Concern) {
        let host = host_in(&address.text);
        let is_known = match address.certainty {
            Certainty::Unknown(known) => {
                is_loopback(host_in(&address.text[..known]))
                    || address.text[..known].contains(&format!("{host}/"))
            }
            _ => true,
        };
        match host {
            _ if !is_known || host.is_empty() => self.note(Concern::UnknownHost),
            _ if is_loopback(host) => self.note(Concern::MayUseNetwork),
            _ => self.need_host(concern, &host.to_ascii_lowercase()),
        }
    }
}

pub(super) fn fetch(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let is_curl = run.name == "curl";
    let options = Options::of(
        run.arguments,
        if is_curl { CURL_VALUED } else { WGET_VALUED },
    );
    let sends = options.has_exactly(SENDING) && (is_curl || !options.has_only("-T -q -O"));
    let addresses = options
        .operands
        .iter()
        .copied()
        .chain(options.values("--url"));
    for address in addresses.filter(|word| !listed("GET POST PUT PATCH DELETE", &word.text)) {
        match address.text.strip_prefix("file://") {
            Some(_) => walker.touch(&address.after("file://".len()), Touch::Read, false),
            None => walker.reach_host(
                address,
                if sends {
                    Concern::Upload
                } else {
                    Concern::Network
                },
            ),
        }
    }
    if options.has_exactly(INDIRECT) {
        walker.note(Concern::UnknownHost);
    }
    let is_remote = options
        .operands
        .iter()
        .any(|address| !is_loopback(host_in(&address.text)));
    if is_remote
        && options
            .values("-X --request --method")
            .any(|method| method.text.eq_ignore_ascii_case("delete"))
    {
        walker.note(Concern::DestroyRemote);
    }
    if sends {
        // `-d @file` and `-F name=@file` send a file.
        for data in options.values(SENDING) {
            if let Some(at) = data.text.find('@')
                && (at == 0 || data.text[..at].ends_with('='))
            {
                walker.touch(&data.after(at + 1), Touch::Read, false);
            }
        }
    }
    options
        .values("--upload-file --post-file")
        .for_each(|file| walker.touch(file, Touch::Read, false));
    if is_curl {
        options
            .values("-T")
            .for_each(|file| walker.touch(file, Touch::Read, false));
    }
    for file in options.values(if is_curl {
        "-o -c -D --output --cookie-jar --dump-header --output-dir"
    } else {
        "-O -o -P --output-document --directory-prefix"
    }) {
        walker.touch(file, Touch::Write, false);
        walker.remember_written(file, &Stream::Unknown);
    }
    Stream::Unknown
}

pub(super) fn login(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    if matches!(run.name, "ssh" | "mosh") {
        let (options, rest) = Options::leading(
            run.arguments,
            "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W",
        );
        if let Some((host, command)) = rest.split_first()
            && !options.has_exactly("-G -V")
        {
            walker.note_about(Concern::RemoteLogin, host_in(&host.text));
            let (_, command) = Options::leading(command, "-o -p -i -l");
            walker.run_remotely(|walker| {
                drop(walker.run_text(&Argument::joined(command).text, run.input))
            });
        }
        return Stream::Unknown;
    }
    let valued = if run.name == "rsync" {
        "-e -f --rsh --exclude --include --filter --exclude-from --files-from"
    } else {
        "-c -F -i -J -l -o -P -S -b"
    };
    let options = Options::of(run.arguments, valued);
    let deletes = options
        .has_exactly("--del --delete --delete-before --delete-after --delete-during --delete-delay --delete-excluded")
        && !options.has("-n --dry-run");
    for (index, place) in options.operands.iter().enumerate() {
        let is_last = index > 0 && index == options.operands.len() - 1;
        let host = match place.text.split_once(':') {
            Some((host, _)) if !host.contains('/') => Some(host),
            _ if run.name == "sftp" => Some(place.text.as_str()),
            _ => None,
        };
        match host {
            Some(host) => {
                walker.note_about(Concern::RemoteLogin, host_in(host));
                if is_last && deletes {
                    walker.note_loss(Concern::Delete, Loss::Unknown);
                }
            }
            None if is_last && deletes => walker.destroy(place, true, Some(Concern::Delete)),
            None if !is_last && options.has("--remove-source-files") => {
                walker.destroy(place, false, Some(Concern::Delete))
            }
            None => walker.touch(
                place,
                if is_last { Touch::Write } else { Touch::Read },
                true,
            ),
        }
    }
    Stream::Unknown
}

/// Programs that are mostly used to try a local port.
pub(super) fn probe(walker: &mut Walker<'_>, _: Run<'_>) -> Stream {
    walker.note(Concern::MayUseNetwork);
    Stream::Unknown
}
