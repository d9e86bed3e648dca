//! Takes secrets out of a text before it is stored.

use std::ops::Range;

use pinfold_policy::{Policy, is_secret_name, is_secret_value};

/// The most characters that a stored text keeps.
const MAX_TEXT: usize = 2000;

const MASKED: &str = "***";
/// Shorter values would mask ordinary words.
const SHORTEST_SECRET: usize = 6;
/// Words that a secret follows, in lower case, beside those that are a secret's name.
const INTRODUCING: &[&str] = &[
    "bearer",
    "basic",
    "authorization",
    "cookie",
    "key",
    "sig",
    "signature",
    "auth",
    "pass",
];
/// Where a text has the first of these, a secret follows the second.
const CUES: &[(&str, &str)] = &[
    ("mysql", "-p"),
    ("mariadb", "-p"),
    ("sshpass", "-p"),
    ("login", "-p"),
    ("mongo", "-p"),
    ("redis-cli", "-a"),
    ("redis-cli", "AUTH"),
    ("sqlcmd", "-P"),
    ("zip", "-P"),
    ("openssl", "-k"),
    ("curl", "-b"),
    ("secret", "--body"),
    ("secret", "-b"),
    ("secret", "--from-literal"),
    ("vault", "login"),
    ("identified", "by"),
    ("IDENTIFIED", "BY"),
    ("-stdin", "echo"),
    ("--with-token", "echo"),
];

pub struct Mask {
    /// The values of this process's secret variables.
    known: Vec<String>,
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

/// The words of a text, with where each starts.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let start = text.as_ptr() as usize;
    text.split(|character| !is_word_character(character))
        .filter(|word| !word.is_empty())
        .map(move |word| (word.as_ptr() as usize - start, word))
}

/// The value that starts at `start`: a quotation, or a run up to a space or the end of the
/// enclosing quotation.
fn value_at(text: &str, start: usize) -> Range<usize> {
    let opening = text[start..]
        .strip_prefix(['$', '\\'])
        .filter(|rest| rest.starts_with(['"', '\'']))
        .map_or(start, |_| start + 1);
    let rest = &text[opening..];
    match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            opening + 1
                ..rest[1..]
                    .find(quote)
                    .map_or(text.len(), |end| opening + 1 + end)
        }
        _ => {
            start
                ..rest
                    .find(|character: char| {
                        character.is_whitespace() || "\"'&;|".contains(character)
                    })
                    .map_or(text.len(), |end| start + end)
        }
    }
}

impl Mask {
    pub fn of(policy: &Policy) -> Self {
        let variables = policy
            .context
            .variables
            .iter()
            .map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
        let secrets = variables.filter(|(name, value)| {
            value.len() >= SHORTEST_SECRET && (is_secret_name(name) || is_secret_value(value))
        });
        Self {
            known: secrets.map(|(_, value)| value.into_owned()).collect(),
        }
    }

    /// Masked before it is cut, since half a secret would not be recognised.
    pub fn apply_and_cut(&self, text: &str) -> String {
        let start = &text[..text.floor_char_boundary(5 * MAX_TEXT)];
        let masked = self.apply(start);
        let mut kept: String = masked.chars().take(MAX_TEXT).collect();
        if start.len() < text.len() || kept.len() < masked.len() {
            kept.push('…');
        }
        kept
    }

    pub fn apply(&self, text: &str) -> String {
        let mut secrets: Vec<Range<usize>> = self
            .known
            .iter()
            .flat_map(|value| {
                text.match_indices(value)
                    .map(|(at, value)| at..at + value.len())
            })
            .collect();
        secrets.extend(text.match_indices("://").filter_map(|(at, _)| {
            let address = text[at + 3..]
                .split(|character: char| character.is_whitespace() || "\"'".contains(character))
                .next()?;
            let host = address.split('/').next()?;
            // A password can hold a slash.
            let has_password = host
                .split_once(':')
                .is_some_and(|(_, rest)| rest.parse::<u16>().is_err());
            if has_password { address } else { host }
                .rfind('@')
                .filter(|&end| &address[..end] != "git")
                .map(|end| at + 3..at + 3 + end)
        }));
        secrets.extend(
            text.match_indices("PRIVATE KEY-----")
                .next()
                .map(|(at, _)| at..text.len()),
        );
        let cues: Vec<&str> = CUES
            .iter()
            .filter(|(program, _)| text.contains(program))
            .map(|(_, option)| *option)
            .collect();
        let mut found_up_to = 0;
        for (at, word) in words(text) {
            if at >= found_up_to
                && let Some(secret) = Self::secret_at(text, at, word, &cues)
            {
                found_up_to = secret.end;
                secrets.push(secret);
            }
        }
        secrets.sort_by_key(|secret| secret.start);
        let (mut masked, mut done) = (String::new(), 0);
        for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
            if secret.start >= done {
                masked.extend([&text[done..secret.start], MASKED]);
            }
            done = done.max(secret.end);
        }
        masked + &text[done..]
    }

    /// The secret that a word is, or introduces.
    fn secret_at(text: &str, at: usize, word: &str, cues: &[&str]) -> Option<Range<usize>> {
        let (end, name) = (at + word.len(), word.trim_start_matches('-'));
        let after = &text[end..];
        let past = |skipped: &[char]| text.len() - after.trim_start_matches(skipped).len();
        let introduces = is_secret_name(name)
            || INTRODUCING
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name));
        if is_secret_value(word) || (word.starts_with("eyJ") && word.len() > 15) {
            return Some(value_at(text, at));
        }
        if let Some(cue) = cues.iter().find(|cue| {
            word == **cue || (cue.len() == 2 && cue.starts_with('-') && word.starts_with(**cue))
        }) {
            return Some(value_at(
                text,
                if word == *cue {
                    past(&[' ', '='])
                } else {
                    at + cue.len()
                },
            ));
        }
        // `-u name:password`, also among other short options or glued to its value.
        let is_short = word.starts_with('-') && !word.starts_with("--");
        let takes_user = word == "--user" || (is_short && word.ends_with('u'));
        let user = if (takes_user || word.starts_with("-u")) && after.starts_with([' ', '=']) {
            Some(value_at(text, past(&[' ', '='])))
        } else if is_short {
            word.split_once('u')
                .map(|(_, glued)| value_at(text, end - glued.len()))
        } else {
            None
        };
        if let Some(user) = user.filter(|user| text[user.clone()].contains(':')) {
            return Some(user);
        }
        if introduces && after.trim_start_matches(' ').starts_with("= ") {
            return Some(value_at(text, past(&[' ', '='])));
        }
        let after_key = after.trim_start_matches(['"', '\'', '\\']);
        if !introduces {
            return None;
        }
        match after_key.chars().next()? {
            '=' => Some(value_at(text, text.len() - after_key.len() + 1)),
            // A header's value is all the rest of its quotation.
            ':' => {
                let start = text.len() - after_key[1..].trim_start_matches([' ', '\\']).len();
                let rest = text[start..]
                    .find(['"', '\'', '\n'])
                    .map_or(text.len(), |end| start + end);
                Some(if rest == start {
                    value_at(text, start)
                } else {
                    start..rest
                })
            }
            ' ' if word.starts_with('-')
                || name.contains('_')
                || ["bearer", "basic", "password"]
                    .iter()
                    .any(|known| known.eq_ignore_ascii_case(name)) =>
            {
                Some(value_at(text, past(&[' ', '\\', '\n'])))
                    .filter(|value| !text[value.clone()].starts_with('-'))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        Mask {
            known: vec!["from-the-environment".into()],
        }
        .apply(text)
    }

    proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(5000))]
    #[test]
    fn any_text_can_be_masked(pieces in proptest::collection::vec(proptest::sample::select(&PIECES[..]), 0..8)) {
        let text = pieces.concat();
        let kept = masked(&text);
        proptest::prop_assert!(kept == text || kept.contains(MASKED));
    }
    }

    const PIECES: [&str; 24] = [
        "-", "--", "u", "-u", "-p", "é", "語", "🦀", "\u{fffd}", " ", "=", ":", "'", "\"", "$",
        "\\", "://", "@", "token", "mysql", "eyJ", "\n", "/", "*",
    ];

    #[test]
    fn secrets_go_and_the_rest_stays() {
        for (text, expected) in [
            (
                "API_TOKEN=dummy123 ./report daily",
                "API_TOKEN=*** ./report daily",
            ),
            (
                "export DB_PASSWORD='a b'; ls",
                "export DB_PASSWORD='***'; ls",
            ),
            ("tool --api-key dummy --day 1", "tool --api-key *** --day 1"),
            (
                "curl -H 'Authorization: token dummy' -u me:dummy x",
                "curl -H 'Authorization: ***' -u *** x",
            ),
            (
                "curl 'https://me:dummy@a.test/?access_token=dummy&page=2'",
                "curl 'https://***@a.test/?access_token=***&page=2'",
            ),
            (
                r#"curl -d '{"password": "dummy", "a": 1}'"#,
                r#"curl -d '{"password": "***", "a": 1}'"#,
            ),
            (
                "curl -uadmin:dummy -su me:dummy -b 'session=dummy'",
                "curl -u*** -su *** -b '***'",
            ),
            (
                "password = \"dummy\"; TOKEN=$'dummy'; x --token \\\n dummy",
                "password = \"***\"; TOKEN=$'***'; x --token \\\n ***",
            ),
            (
                "echo dummy | docker login --password-stdin",
                "echo *** | docker login --password-stdin",
            ),
            (
                "psql postgres://me:du/mmy@db:5432/a https://a.test:8443/@b",
                "psql postgres://***@db:5432/a https://a.test:8443/@b",
            ),
            ("mysql -pdummy -e x", "mysql -p*** -e x"),
            ("ls *-écrou.txt", "ls *-écrou.txt"),
            (
                "echo ghp_dummydummydummydummy from-the-environment",
                "echo *** ***",
            ),
            (
                "git commit -m 'Count each token once' && mkdir -p a",
                "git commit -m 'Count each token once' && mkdir -p a",
            ),
        ] {
            assert_eq!(masked(text), expected);
        }
    }
}
