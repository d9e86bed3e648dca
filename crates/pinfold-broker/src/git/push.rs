//! The reference updates at the start of a push, and whether the line may make them.

use pinfold_policy::RepositoryAccess;

use super::{Repositories, wanting};
use crate::exchange::Exchange;
use crate::message::Stop;
use crate::programs::output_of;

/// Room for some hundred thousand references.
const MAX_COMMANDS: usize = 16 << 20;
const MAX_PACKET: usize = 65_520;

#[derive(Debug, PartialEq)]
struct Update {
    name: String,
    is_new: bool,
    is_deletion: bool,
}

/// Reads the commands of a push, piece by piece.
#[derive(Default)]
pub(super) struct Push {
    /// All that has been read, which may go on into the pack.
    pub(super) bytes: Vec<u8>,
    parsed: usize,
    updates: Vec<Update>,
    capabilities: String,
}

fn packet(content: &[u8]) -> Vec<u8> {
    [format!("{:04x}", content.len() + 4).as_bytes(), content].concat()
}

impl Push {
    /// Whether the commands are complete with this piece.
    pub(super) fn read(&mut self, piece: &[u8]) -> Result<bool, Stop> {
        let malformed = || {
            Stop::refused(
                "The push cannot be checked: it is signed, malformed, or has over 16 MiB of references.",
            )
        };
        self.bytes.extend_from_slice(piece);
        while let Some(digits) = self.bytes.get(self.parsed..self.parsed + 4) {
            let digits = str::from_utf8(digits)
                .ok()
                .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
            let size = match digits.and_then(|digits| usize::from_str_radix(digits, 16).ok()) {
                Some(0) => return Ok(true),
                Some(size @ 5..=MAX_PACKET) if self.parsed < MAX_COMMANDS => size,
                _ => return Err(malformed()),
            };
            let Some(line) = self.bytes.get(self.parsed + 4..self.parsed + size) else {
                break;
            };
            let line = str::from_utf8(line).map_err(|_| malformed())?;
            let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            let is_object = |name: &str| {
                matches!(name.len(), 40 | 64) && name.bytes().all(|digit| digit.is_ascii_hexdigit())
            };
            let is_zero = |name: &str| name.bytes().all(|digit| digit == b'0');
            match command
                .strip_suffix('\n')
                .unwrap_or(command)
                .split(' ')
                .collect::<Vec<_>>()[..]
            {
                ["shallow", object] if is_object(object) => {}
                [old, new, name]
                    if is_object(old)
                        && is_object(new)
                        && !name.contains(char::is_control)
                        && !name.contains("..")
                        && !name.contains("//") =>
                {
                    self.updates.push(Update {
                        name: name.into(),
                        is_new: is_zero(old) && !is_zero(new),
                        is_deletion: is_zero(new),
                    });
                }
                _ => return Err(malformed()),
            }
            self.capabilities += capabilities;
            self.parsed += size;
        }
        Ok(false)
    }

    /// The references, for the ledger and for messages.
    fn names(&self) -> String {
        let names: Vec<&str> = self
            .updates
            .iter()
            .take(5)
            .map(|update| &*update.name)
            .collect();
        names.join(" ") + if self.updates.len() > 5 { " ..." } else { "" }
    }

    /// The server's answer that turns every update down, which git shows as its own error.
    fn rejection(&self, cause: &str) -> Vec<u8> {
        let mut report = packet(b"unpack ok\n");
        for update in &self.updates {
            report.extend(packet(
                format!("ng {:.4000} Pinfold: {cause:.1000}\n", update.name).as_bytes(),
            ));
        }
        report.extend(b"0000");
        if !self
            .capabilities
            .split_whitespace()
            .any(|name| name == "side-band-64k")
        {
            return report;
        }
        let bands = report
            .chunks(MAX_PACKET - 5)
            .flat_map(|part| packet(&[b"\x01", part].concat()));
        bands.chain(*b"0000").collect()
    }
}

impl Repositories {
    /// Refuses the whole push if one update is beyond the verdict, or moves a protected branch that
    /// the person has not said yes to. The error is the answer for git.
    pub(super) async fn check_push(
        &self,
        exchange: &Exchange,
        index: usize,
        push: &Push,
    ) -> Result<(), Vec<u8>> {
        let access = &exchange.routes.repositories[index].access;
        let mut wanted = RepositoryAccess::fetching(access.address.clone());
        let mut cause = None;
        for Update {
            name,
            is_new,
            is_deletion,
        } in &push.updates
        {
            let verb = if *is_deletion { "delete" } else { "push" };
            let refusal = if !access.covers(name, *is_deletion) {
                Some(format!("This line may not {verb} {name}."))
            } else if !is_new && !access.is_approved_for(name, *is_deletion) {
                self.protection(exchange, index, name).await
            } else {
                None
            };
            if refusal.is_some() {
                if *is_deletion {
                    &mut wanted.deletes
                } else {
                    &mut wanted.pushes
                }
                .push(name.clone());
            }
            cause = cause.or(refusal);
        }
        // A name with a wildcard would widen the retry by more than was tried.
        let is_plain = !wanted
            .pushes
            .iter()
            .chain(&wanted.deletes)
            .any(|name| name.contains(['*', '?']));
        let Some(cause) = cause else { return Ok(()) };
        let rejection = push.rejection(&cause);
        exchange.report(
            format!("push {} to {}", push.names(), access.address),
            &Stop::Refused(cause, wanting(wanted).filter(|_| is_plain)),
        );
        Err(rejection)
    }

    /// Why this reference may not be moved unasked, if it may not.
    async fn protection(&self, exchange: &Exchange, index: usize, name: &str) -> Option<String> {
        let protected = Some(format!(
            "{name} is a protected branch, so changing it needs the person's approval."
        ));
        if exchange.policy.protects_branch(name) {
            return protected;
        }
        if !exchange.policy.protects_default_branch() || !name.starts_with("refs/heads/") {
            return None;
        }
        // The repository's own record of it is the agent's to write.
        let ask = async || {
            if super::check_programs(exchange).await.is_err() {
                return Err("would run a program that the agent can change".into());
            }
            let listing = exchange.programs.git(&[
                "ls-remote",
                "--symref",
                "--",
                &exchange.routes.repositories[index].access.address,
                "HEAD",
            ]);
            let listing = output_of(listing, "").await?;
            Ok(listing.lines().find_map(|line| {
                Some(
                    line.strip_prefix("ref: ")?
                        .strip_suffix("\tHEAD")?
                        .to_owned(),
                )
            }))
        };
        match self.0[index].default_branch.get_or_init(ask).await {
            Ok(Some(default)) => protected.filter(|_| default.eq_ignore_ascii_case(name)),
            // It names none that exists, so the usual names stand for it.
            Ok(None) => {
                protected.filter(|_| ["refs/heads/main", "refs/heads/master"].contains(&name))
            }
            Err(cause) => Some(format!(
                "Whether {name} is the default branch is unknown, since `git ls-remote` {cause}."
            )),
        }
    }
}

/// How a push is cut into pieces does not change what is read.
#[cfg(fuzzing)]
pub(crate) fn fuzz(bytes: &[u8]) {
    let updates = |size: usize| {
        let mut push = Push::default();
        for piece in bytes.chunks(size) {
            if push.read(piece).ok()? {
                push.rejection("no");
                return Some(push.updates);
            }
        }
        None
    };
    assert_eq!(updates(3), updates(usize::MAX));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_in_any_pieces_and_nothing_else_passes_for_one() {
        let (zero, one) = ("0".repeat(40), "1".repeat(40));
        let lines = [
            format!("shallow {one}"),
            format!("{zero} {one} refs/heads/a\0report-status"),
            format!("{one} {zero} refs/heads/b\n"),
        ];
        let stream = [
            lines.map(|line| packet(line.as_bytes())).concat(),
            b"0000".into(),
        ]
        .concat();
        let mut push = Push::default();
        let ends: Vec<bool> = stream
            .chunks(1)
            .map(|byte| push.read(byte).unwrap())
            .collect();
        assert_eq!(ends.iter().position(|end| *end), Some(stream.len() - 1));
        let kinds: Vec<_> = push
            .updates
            .iter()
            .map(|update| (&*update.name, update.is_new, update.is_deletion))
            .collect();
        assert_eq!(
            kinds,
            [("refs/heads/a", true, false), ("refs/heads/b", false, true)]
        );
        for bad in [
            packet(b"push-cert\0"),
            b"0001".into(),
            b"+004".into(),
            packet(format!("{one} {one} refs/heads/a b").as_bytes()),
        ] {
            assert!(Push::default().read(&bad).is_err());
        }
    }
}
