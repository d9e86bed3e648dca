//! Versions, and the ranges of them that `engines` and `.nvmrc` state.

use node_semver::{Range, Version};

pub(super) fn exact(text: &str) -> Option<Version> {
    Version::parse(text.trim()).ok()
}

/// `None` if either cannot be parsed, such as the alias `lts/*`. A nightly build counts as its release.
pub(super) fn satisfies(version: &str, range: &str) -> Option<bool> {
    let release = Version { pre_release: Vec::new(), ..exact(version)? };
    Some(Range::parse(range.trim()).ok()?.satisfies(&release))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_read_as_npm_reads_it() {
        for range in ["20", "v20.11", "20.x", "*", ">= 18", "^20.1.0", "~20.11.0", "18 || 20", ">=18 <21", "18 - 20"] {
            assert_eq!(satisfies("v20.11.1\n", range), Some(true), "{range}");
        }
        for range in ["22", ">20", "<20", "^18.0.0 || >=22", "~20.10", "^20.12", "20.11.0", "16 - 18.4"] {
            assert_eq!(satisfies("v20.11.1", range), Some(false), "{range}");
        }
        assert_eq!(satisfies("v20.11.1", "lts/*"), None);
        assert_eq!(satisfies("v22.0.0-nightly2024", ">=22"), Some(true));
    }

    #[test]
    fn no_mix_of_operator_and_wildcard_panics() {
        for operator in ["", "=", ">", ">=", "<", "<=", "~", "~>", "^", "1 - "] {
            for bound in
                ["", "*", "x", "0", "0.x", "x.1", "1.x.2", "x.x.1", "0.0.0", "900719925474099", "18446744073709551615"]
            {
                let range = format!("20 || {operator}{bound}");
                assert_ne!(satisfies("v20.11.1", &range), Some(false), "{range}");
            }
        }
    }
}
