//! Each real client's scripted run under `pinfold agent`, beside the same run unconfined.

use std::time::Duration;

use serde_json::{Value, json};

use crate::driving::{as_ordinary_user, driver, told, under_agent};
use crate::fixture::said;
use crate::timing::{medians, row};

pub(crate) fn run() {
    let round = |number| {
        let (file, text) = (
            format!("{{{{project}}}}/{number}.c"),
            "int main(void) { return 1; }\n",
        );
        [
            json!({"write": file, "content": text}),
            json!({"read": file}),
            json!({"edit": file, "old": text.trim(), "new": "int main(void) { return 0; }"}),
            json!({"shell": format!("cc -o build/{number} {number}.c && build/{number}")}),
            json!({"shell": "git status --short"}),
        ]
    };
    let steps: Value = (0..4).flat_map(round).collect();
    for client in ["claude", "codex", "gemini", "copilot", "opencode"] {
        let fixture = &as_ordinary_user();
        let run = |index| {
            fixture.host("rm -f ?.c ~/requests");
            let mut driver = driver(fixture, client, &steps);
            driver.arg("--permissive").args(if index == 0 {
                Vec::new()
            } else {
                under_agent(fixture, &[])
            });
            let report = said(&mut driver).json();
            assert_eq!(told(&report).len(), 20);
            Duration::from_secs_f64(report["seconds"].as_f64().unwrap())
        };
        let [bare, confined] = medians(3, run);
        row(
            &format!("Agent: 20 calls by {client}"),
            confined,
            ("unconfined", bare),
            1.1,
        );
    }
}
