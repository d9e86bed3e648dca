//! A client's own rules on commands. It applies them to the wrapper, so the hook applies them to
//! the line inside.

use std::fmt::Display;

use pinfold_engine::request::{Fact, Request};
use pinfold_policy::wild_matches;

use crate::Verdict;

/// Of the rules that match a command, the last decides.
#[derive(Default)]
pub(crate) struct OwnRules {
    rules: Vec<Rule>,
    /// Its denies on paths, as rules of ours.
    pub(crate) path_denies: Vec<String>,
}

struct Rule {
    verdict: Verdict,
    /// With `*` and `?`; one that ends in ` *` also matches without that.
    pattern: String,
    expression: Option<regex::bytes::Regex>,
    source: String,
}

impl Rule {
    fn matches(&self, command: &str) -> bool {
        let fits = |pattern: &str| wild_matches(pattern.as_bytes(), command.as_bytes());
        match &self.expression {
            Some(expression) => expression.is_match(command.as_bytes()),
            None => fits(&self.pattern) || self.pattern.strip_suffix(" *").is_some_and(fits),
        }
    }
}

impl OwnRules {
    pub(super) fn add(&mut self, verdict: Verdict, pattern: &str, source: impl Display) {
        let pattern = pattern
            .strip_suffix(":*")
            .map_or_else(|| pattern.trim().to_owned(), |start| format!("{start} *"));
        self.rules.push(Rule {
            verdict,
            pattern,
            expression: None,
            source: source.to_string(),
        });
    }

    /// A rule for the commands that start with these words.
    pub(super) fn add_prefix(&mut self, verdict: Verdict, words: &str, source: impl Display) {
        self.add(
            verdict,
            &format!("{} *", words.trim().trim_end_matches(":*")),
            source,
        );
    }

    /// An expression that cannot be read here is taken to match whatever starts with its plain
    /// beginning. If it has alternatives, it may match any other command too.
    pub(super) fn add_expression(&mut self, verdict: Verdict, text: &str, source: impl Display) {
        let expression = regex::bytes::RegexBuilder::new(&format!("^(?:{text})"))
            .unicode(false)
            .build()
            .ok();
        let mut start: String = text
            .chars()
            .take_while(|each| each.is_alphanumeric() || " -_".contains(*each))
            .collect();
        if text[start.len()..].starts_with(['?', '*', '{']) {
            start.pop();
        }
        if expression.is_none() && text.contains('|') {
            self.add_unreadable(&source);
        }
        let pattern = if expression.is_some() {
            text.into()
        } else {
            format!("{start}*")
        };
        self.rules.push(Rule {
            verdict,
            pattern,
            expression,
            source: source.to_string(),
        });
    }

    /// A deny or an ask that cannot be read may be about any command, so each one asks.
    pub(super) fn add_unreadable(&mut self, source: impl Display) {
        self.add(
            Verdict::Ask,
            "*",
            format_args!("it stands for a rule in {source} that Pinfold cannot read"),
        );
    }

    /// For a client under which a deny beats an ask, in any order.
    pub(super) fn strictest_last(mut self) -> Self {
        self.rules.sort_by_key(|rule| rule.verdict);
        self
    }

    /// The strictest of its denies and asks that a command line meets.
    pub(crate) fn matching(&self, request: &Request) -> Option<Fact> {
        let Request::Shell(line) = request else {
            return None;
        };
        let commands = line
            .effects
            .commands
            .iter()
            .filter(|command| !command.in_script && !self.rules.is_empty());
        let spellings = commands
            .flat_map(|command| command.spellings.iter().chain([&command.literal]))
            .map(|words| words.join(" "));
        let deciding = spellings
            .chain([line.text.trim().into()])
            .filter_map(|command| self.rules.iter().rfind(|rule| rule.matches(&command)));
        let rule = deciding
            .filter(|rule| rule.verdict > Verdict::Allow)
            .max_by_key(|rule| rule.verdict)?;
        Some(Fact::ClientRule {
            verdict: rule.verdict,
            pattern: rule.pattern.clone(),
            source: rule.source.clone(),
        })
    }
}

/// The arguments of each `tool(argument)` in a text that may list several.
pub(super) fn arguments<'a>(text: &'a str, tool: &'a str) -> impl Iterator<Item = &'a str> {
    let mut depth = 0_u32;
    let items = text.split(move |each: char| {
        depth = match each {
            '(' => depth + 1,
            ')' => depth.saturating_sub(1),
            _ => depth,
        };
        depth == 0 && (each == ',' || each.is_whitespace())
    });
    items.filter_map(move |item| {
        item.strip_prefix(tool)?
            .strip_prefix('(')?
            .strip_suffix(')')
    })
}
