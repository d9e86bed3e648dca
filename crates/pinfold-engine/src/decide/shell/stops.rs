//! The deny and ask rules that a line meets. They see through every wrapper, script and spelling.

use pinfold_policy::{Access, Kind, MatchKind, Policy, Profile, Ruling, Verdict};
use pinfold_shell::{Invocation, Touch};

use crate::decide::combine::ruled;
use crate::decision::{Code, Decision, Reason, ReasonId};
use crate::request::{Line, Place};

pub(super) fn access_of(place: &Place) -> Access {
    if matches!(place.usage.touch, Touch::Write | Touch::Destroy) {
        Access::Write
    } else {
        Access::Read
    }
}

/// The strictest deny or ask among the rules, if any applies.
pub(super) fn by_rules(policy: &Policy, line: &Line) -> Option<Decision> {
    // The profiles that do not parse a line keep their own meaning of the user's rules.
    let is_literal = !policy.profiles.has(Profile::Standard) && !policy.profiles.has(Profile::Open);
    let counts = |ruling: &Ruling<'_>| {
        ruling.matched > MatchKind::Granted
            && (!is_literal
                || ruling
                    .origin
                    .is_some_and(|origin| origin.source.is_managed()))
    };
    let stop = |kind, name, ruling: Ruling<'_>| {
        counts(&ruling).then(|| ruled(kind, &name, &ruling, Verdict::Allow))
    };

    let commands = line.effects.commands.iter().flat_map(|command| {
        let matching = spellings(command).filter_map(move |words| {
            stop(
                Kind::Shell,
                short(&words).into(),
                policy.calls.command(words.iter().copied()),
            )
        });
        matching.chain(might_match(policy, command).filter(|_| !is_literal))
    });
    let named = line.places.iter().filter(|place| {
        place.usage.touch != Touch::Mention && !place.usage.in_script && !place.is_scratch
    });
    let paths = named.filter_map(|place| {
        let access = access_of(place);
        let kind = Kind::from(access);
        stop(
            kind,
            place.target.name.clone(),
            policy.files.judge(access, &place.target.subject),
        )
    });
    let hosts = line
        .effects
        .hosts
        .iter()
        .filter(|host| !host.starts_with('@'))
        .flat_map(|host| {
            policy
                .network
                .judge_entry(host, &line.registries)
                .into_iter()
                .filter_map(move |ruling| stop(Kind::Url, host.as_str().into(), ruling))
        });
    commands.chain(paths).chain(hosts).reduce(|best, next| {
        if next.verdict > best.verdict {
            next
        } else {
            best
        }
    })
}

/// A command's first words, to name it in a message. Options are left out, since their values may
/// be secrets.
pub(super) fn short(words: &[impl AsRef<str>]) -> String {
    let is_plain = |word: &&str| {
        word.len() <= 60
            && !word.starts_with('-')
            && !word.contains(|each: char| each.is_whitespace() || "=\0".contains(each))
    };
    let plain = words.iter().map(AsRef::as_ref).take(3).take_while(is_plain);
    format!("`{}`", plain.collect::<Vec<_>>().join(" "))
}

/// Each way to read a command: as written, behind each wrapper, and without the options before its
/// subcommand.
fn spellings(command: &Invocation) -> impl Iterator<Item = Vec<&str>> {
    command
        .spellings
        .iter()
        .chain([&command.literal])
        .flat_map(|words| {
            let is_option = |at: usize| at > 0 && words[at].starts_with(['-', '+']);
            let is_value =
                move |at: usize| at > 1 && is_option(at - 1) && !words[at - 1].contains('=');
            let keeping = |keeps: &dyn Fn(usize) -> bool| {
                (0..words.len())
                    .filter(|&at| keeps(at))
                    .map(|at| words[at].as_str())
                    .collect()
            };
            let others = (words.len() > 2 && (1..words.len()).any(is_option)).then(|| {
                [
                    keeping(&|at| !is_option(at)),
                    keeping(&|at| !is_option(at) && !is_value(at)),
                ]
            });
            [keeping(&|_| true)]
                .into_iter()
                .chain(others.into_iter().flatten())
        })
}

/// A word that is only known at run time may be the one that a rule names.
fn might_match(policy: &Policy, command: &Invocation) -> Option<Decision> {
    let known = &command.spellings.last()?[..command.known_words.filter(|_| !command.in_script)?];
    let origin = policy.calls.stop_beyond(known)?;
    let text = format!(
        "A word after {} is only known once the line runs, so {origin} may apply.",
        short(known)
    );
    Some(Decision {
        origin: Some(origin.clone()),
        ..Decision::new(
            Verdict::Ask,
            Code::RuleAsk,
            Reason::stated(ReasonId::RuleMayApply, text),
        )
    })
}
