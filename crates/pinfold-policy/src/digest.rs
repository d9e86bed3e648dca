//! The one spelling of a hash in what Pinfold stores.

use sha2::{Digest, Sha256};

/// The SHA-256 of `bytes`, in lower-case hexadecimal.
pub fn hash_of(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// As [`hash_of`], for a text that may be too long to hold once more.
pub fn hash_of_text(text: impl std::fmt::Display) -> String {
    struct Hasher(Sha256);
    impl std::fmt::Write for Hasher {
        fn write_str(&mut self, piece: &str) -> std::fmt::Result {
            self.0.update(piece);
            Ok(())
        }
    }
    let mut hasher = Hasher(Sha256::new());
    let _ = std::fmt::write(&mut hasher, format_args!("{text}"));
    hex(&hasher.0.finalize())
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}
