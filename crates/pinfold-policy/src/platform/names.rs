//! Names that a file system takes for the same.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

fn composed(text: &str) -> String {
    ComposingNormalizerBorrowed::new_nfc()
        .normalize(text)
        .into_owned()
}

fn decomposed(text: &str) -> String {
    DecomposingNormalizerBorrowed::new_nfd()
        .normalize(text)
        .into_owned()
}

/// One spelling for all that differ in letter case or in how their accents are stored.
pub fn fold(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // By way of the capitals, since `ſ`, `ß` and `ﬁ` are small letters that stand for others.
    let capitals = decomposed(name).to_lowercase().to_uppercase();
    composed(
        &capitals
            .chars()
            .flat_map(char::to_lowercase)
            .collect::<String>(),
    )
}

/// The usual ways to store one letter: in either case, with its accents joined or apart.
pub fn forms_of(letter: char) -> Vec<String> {
    let cases = [
        letter.to_string(),
        letter.to_lowercase().collect(),
        letter.to_uppercase().collect(),
    ];
    let mut forms: Vec<String> = cases
        .iter()
        .flat_map(|case| [composed(case), decomposed(case)])
        .collect();
    forms.sort_unstable();
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_and_look_alike_letters_fold_together() {
        for (one, other) in [
            (".ENV", ".env"),
            ("CAFÉ", "cafe\u{301}"),
            (".vſcode", ".vscode"),
            ("conﬁg", "Config"),
            ("ẞ", "ss"),
        ] {
            assert_eq!(fold(one), fold(other));
        }
        assert_ne!(fold("café"), fold("cafe"));
    }
}
