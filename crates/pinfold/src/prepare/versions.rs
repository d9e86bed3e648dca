//! Versions, and the ranges of them that `engines` and `.nvmrc` state.

use node_semver::{Range, Version};
use regex::{Captures, Regex};

pub(super) fn exact(text: &str) -> Option<Version> {
    Version::parse(text.trim()).ok()
}

/// `None` if either cannot be parsed, such as the alias `lts/*`. A nightly build counts as its
/// release.
pub(super) fn satisfies(version: &str, range: &str) -> Option<bool> {
    let release = Version {
        pre_release: Vec::new(),
        ..exact(version)?
    };
    Some(Range::parse(normalise(range)?).ok()?.satisfies(&release))
}

/// Rewrites the terms that node-semver 2.2 gets wrong: it panics on `=*` and `~*`, and takes `<=20`
/// to exclude 20.1.
fn normalise(range: &str) -> Option<String> {
    let range = range.split_whitespace().collect::<Vec<_>>().join(" ");
    let term = Regex::new("([<>=~^]+)[ v]*([0-9xX*.]+)").ok()?;
    let rewrite = |found: &Captures<'_>| {
        let mut numbers: Vec<&str> = found[2]
            .split('.')
            .take_while(|part| part.parse::<u64>().is_ok())
            .collect();
        if numbers.is_empty() {
            return "*".to_owned();
        }
        if &found[1] == "<=" {
            numbers.resize(3, "999999");
        }
        format!("{}{}", &found[1], numbers.join("."))
    };
    Some(term.replace_all(&range, rewrite).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_read_as_npm_reads_it() {
        for range in [
            "20",
            "v20.11",
            "20.x",
            "*",
            ">= 18",
            "^20.1.0",
            "~20.11.0",
            "18 || 20",
            ">=18 <21",
            "18 - 20",
            ">=18 <=20",
            "<= 20.11",
            "<=20.x",
            "=*",
            "~x",
        ] {
            assert_eq!(satisfies("v20.11.1\n", range), Some(true), "{range}");
        }
        for range in [
            "22",
            ">20",
            "<20",
            "^18.0.0 || >=22",
            "~20.10",
            "^20.12",
            "20.11.0",
            "16 - 18.4",
            "<=19",
            "<=20.10",
        ] {
            assert_eq!(satisfies("v20.11.1", range), Some(false), "{range}");
        }
        assert_eq!(satisfies("v20.11.1", "lts/*"), None);
        assert_eq!(satisfies("v22.0.0-nightly2024", ">=22"), Some(true));
    }

    #[test]
    fn no_mix_of_operator_and_wildcard_panics() {
        for operator in ["", "=", ">", ">=", "<", "<=", "~", "~>", "^", "1 - "] {
            for bound in [
                "",
                "*",
                "x",
                "0",
                "0.x",
                "x.1",
                "1.x.2",
                "x.x.1",
                "0.0.0",
                "900719925474099",
                "18446744073709551615",
            ] {
                let range = format!("20 || {operator}{bound}");
                assert_ne!(satisfies("v20.11.1", &range), Some(false), "{range}");
            }
        }
    }
}
