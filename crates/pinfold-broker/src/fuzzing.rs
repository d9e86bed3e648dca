//! The entry point for `fuzz/`. No other build has it.

use crate::mask::{Secrets, StreamMask};
use crate::path::NormalPath;

/// Takes the bytes as each thing that the broker parses by itself.
pub fn parse(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(path) = NormalPath::of(&text) {
        assert!(path.satisfies(|form| !form.split('/').any(|step| step == "..")));
    }
    crate::git::fuzz_push(bytes);
    crate::git::fuzz_ssh(&text);
    crate::forge::fuzz_graphql(bytes);
    let query = serde_json::json!({"query": text, "variables": {"a": {"id": "1"}}});
    crate::forge::fuzz_graphql(query.to_string().as_bytes());

    const SECRET: &str = "abcab-secret";
    let (mut mask, mut masked) = (StreamMask::new(Secrets::of([SECRET])), Vec::new());
    for piece in bytes.chunks(bytes.len() % 7 + 1) {
        masked.extend(mask.push(piece));
    }
    masked.extend(mask.finish());
    assert!(masked.len() == bytes.len() && !String::from_utf8_lossy(&masked).contains(SECRET));
}
