//! What a policy says of a command, an address or a tool.

use std::sync::Arc;

use crate::address::Address;
use crate::glob::Segment;
use crate::matcher::Matcher;
use crate::origin::{Origin, Stated};
use crate::rule::{Kind, Rule, Subject};
use crate::ruling::{MatchKind, Ruling, Verdict};

/// The `Shell`, `Url`, `Mcp` and `Tool` rules of every source.
#[derive(Debug, Default)]
pub struct CallRules {
    rules: Vec<Stated<Rule>>,
    commands: Matcher,
    addresses: Matcher,
    mcp_tools: Matcher,
    tools: Matcher,
}

impl CallRules {
    pub(crate) fn new<'a>(rules: impl Iterator<Item = &'a Stated<Rule>>) -> Self {
        let mut all = Self::default();
        for rule in rules {
            if let Subject::Steps(steps) = &rule.value.subject {
                let matcher = match rule.value.kind {
                    Kind::Shell => &mut all.commands,
                    Kind::Url => &mut all.addresses,
                    Kind::Mcp => &mut all.mcp_tools,
                    Kind::Tool => &mut all.tools,
                    Kind::Read | Kind::Write => continue,
                };
                matcher.insert([], steps, all.rules.len());
                if rule.value.verdict != Verdict::Allow
                    && steps.iter().any(|step| step.as_bytes().ends_with(b":*"))
                {
                    matcher.insert(
                        [],
                        &steps.iter().map(without_open_end).collect::<Vec<_>>(),
                        all.rules.len(),
                    );
                }
                all.rules.push(rule.clone());
            }
        }
        all
    }

    fn judge<'a>(
        &self,
        matcher: &Matcher,
        steps: impl IntoIterator<Item = &'a [u8]>,
    ) -> Ruling<'_> {
        self.judge_by(matcher, steps, |_| true)
    }

    fn judge_by<'a>(
        &self,
        matcher: &Matcher,
        steps: impl IntoIterator<Item = &'a [u8]>,
        counts: impl Fn(&Rule) -> bool,
    ) -> Ruling<'_> {
        let mut ruling = Ruling::UNCOVERED;
        let states = matcher.walk(steps);
        for Stated {
            value: rule,
            origin,
        } in matcher
            .matches(&states)
            .map(|index| &self.rules[index])
            .filter(|rule| counts(&rule.value))
        {
            ruling.covered |= !origin.source.is_managed();
            let matched = match rule.verdict {
                Verdict::Allow => MatchKind::Granted,
                Verdict::Ask => MatchKind::Asked,
                Verdict::Deny => MatchKind::Denied,
            };
            ruling.raise(matched, origin);
            if matched == MatchKind::Granted {
                ruling.shadowed = ruling.shadowed.into_iter().chain([origin]).min();
            }
        }
        if ruling.is_granted() {
            ruling.shadowed = None;
        }
        ruling
    }

    /// The ruling on one command, by its leading words.
    pub fn command<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Ruling<'_> {
        self.judge(&self.commands, words.into_iter().map(str::as_bytes))
    }

    /// A deny or ask rule that starts with these words and goes on, and so may match once the rest
    /// of the command is known.
    pub fn stop_beyond(&self, words: &[String]) -> Option<&Arc<Origin>> {
        let goes_on = |steps: &[Segment]| {
            matches!(
                steps.get(words.len()),
                Some(Segment::Literal(_) | Segment::Wild(_))
            ) && steps
                .iter()
                .zip(words)
                .all(|(step, word)| step.as_bytes() == word.as_bytes())
        };
        let stops = self
            .rules
            .iter()
            .filter(|rule| rule.value.kind == Kind::Shell && rule.value.verdict != Verdict::Allow);
        stops
            .filter(|rule| matches!(&rule.value.subject, Subject::Steps(steps) if goes_on(steps)))
            .map(|rule| &rule.origin)
            .min()
    }

    /// The ruling on an address. A private one is allowed only by a rule that names its host
    /// exactly.
    pub fn address(&self, address: &Address) -> Ruling<'_> {
        self.address_at(address, address.is_private())
    }

    /// As [`address`](Self::address), where it is known whether the host leads to a private
    /// network.
    pub fn address_at(&self, address: &Address, is_private: bool) -> Ruling<'_> {
        self.judge_by(&self.addresses, address.steps(), |rule| {
            let has_wild_host = matches!(&rule.subject, Subject::Steps(steps) if matches!(steps[1], Segment::Wild(_)));
            !(rule.verdict == Verdict::Allow && has_wild_host && is_private)
        })
    }

    /// The ruling on a server's tool. Both names are in lower case.
    pub fn mcp(&self, server: &str, tool: &str) -> Ruling<'_> {
        self.judge(&self.mcp_tools, [server.as_bytes(), tool.as_bytes()])
    }

    /// The ruling on any other tool. The name is in lower case.
    pub fn tool(&self, name: &str) -> Ruling<'_> {
        self.judge(&self.tools, [name.as_bytes()])
    }
}

/// Other tools write `name:*` for the name and whatever follows it. So it stops `name`, as well as
/// `name:more`.
fn without_open_end(step: &Segment) -> Segment {
    match (step, step.as_bytes().strip_suffix(b":*")) {
        (Segment::Wild(_), Some(name)) => Segment::name(&String::from_utf8_lossy(name)),
        _ => step.clone(),
    }
}
