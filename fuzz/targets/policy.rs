//! Any text, in each format, is a policy or an error. A policy can be asked, converted and edited.
#![no_main]

use std::path::Path;

use pinfold::{Call, Policy, Verdict};
use pinfold_policy::formats::{self, Format};
use pinfold_policy::{HostContext, Source};

const DENY: &str = "!Read(./guarded)";

libfuzzer_sys::fuzz_target!(|text: &str| {
    for file in ["/p.toml", "/p.json", "/p.rules"].map(Path::new) {
        let (format, source) = (Format::of(file), Source::User(file.into()));
        let converted = formats::import(file, text);
        if let Ok((toml, _)) = &converted {
            Format::Toml
                .parse(toml, source.clone())
                .expect("what is imported can be read");
        }
        let Ok(layer) = format.parse(text, source.clone()) else {
            continue;
        };
        for (key, entries) in layer
            .written_lists()
            .into_iter()
            .filter(|_| format == Format::Toml)
        {
            for entry in entries.iter().take(3) {
                let shorter = format
                    .without_entry(Some(text), key, entry)
                    .expect("an entry can be removed");
                format
                    .parse(&shorter, source.clone())
                    .expect("a removal leaves a policy");
            }
        }
        if let Ok(policy) =
            pinfold_policy::Policy::compose(vec![layer], HostContext::of_process(None).unwrap())
        {
            pinfold_policy::lint(&policy);
        }
        if let Ok(Some(longer)) = formats::with_rule(file, Some(text), DENY) {
            let layer = format
                .parse(&longer, source)
                .expect("an addition leaves a policy");
            assert!(layer.rules.iter().any(|rule| rule.origin.text == DENY));
        }
    }
    for builder in [Policy::builder().toml(text), Policy::builder().rule(text)] {
        let Ok(policy) = builder
            .rule(DENY)
            .build()
            .map(|policy| policy.assume_sandbox(true))
        else {
            continue;
        };
        assert_eq!(
            policy.decide(&Call::read("guarded")).verdict(),
            Verdict::Deny
        );
        for call in [
            Call::write("a/.env"),
            Call::shell("git push"),
            Call::url("https://a.test/"),
            Call::mcp("a", "b"),
        ] {
            let _ = policy.decide(&call);
        }
    }
});
