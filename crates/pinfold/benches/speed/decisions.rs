//! The pure decision beside one `stat` call.

use pinfold::{Call, Policy, Resolved};

use crate::fixture::Fixture;
use crate::timing::{medians, row, time_each};

/// Rules of every kind and shape, in equal shares.
fn policy(fixture: &Fixture, rules: usize) -> Policy {
    let rule = |n: usize| match n % 10 {
        0 => format!("!Read(**/*.secret{n})"),
        1 => format!("!Write(./generated{n}/**)"),
        2 => format!("Read(~/shared/area{n}/**)"),
        3 => format!("?Write(./src/module{n}/*.rs)"),
        4 => format!("!Read(**/private{n}-*)"),
        5 => format!("!Read(./**/*key{n}*)"),
        6 => format!("Url(https://*.site{n}.example/docs/**)"),
        7 => format!("Mcp(server{n}/get_*)"),
        8 => format!("Tool(tool{n}_*)"),
        _ => format!("Shell(make target{n})"),
    };
    (0..rules)
        .map(rule)
        .fold(
            Policy::builder().project(&fixture.project),
            pinfold::PolicyBuilder::rule,
        )
        .build()
        .unwrap()
}

pub(crate) fn run() {
    let fixture = Fixture::new();
    let file = fixture.project.join("src/main.rs");
    let paths = [
        Call::read(&file),
        Call::write("src/module3/new.rs"),
        Call::read("app/a.secret0"),
        Call::write("../outside/notes.txt"),
    ];
    let others = [
        Call::url("https://www.site6.example/docs/a/b"),
        Call::mcp("server7", "get_x"),
        Call::tool("other", ().into()),
    ];
    let policies = [20, 2000].map(|rules| policy(&fixture, rules));
    for (name, calls) in [
        ("a path", &paths[..]),
        ("an address or a tool", &others[..]),
    ] {
        let calls: Vec<Resolved> = calls.iter().map(|call| policies[0].resolve(call)).collect();
        let [stat, few, many] = medians(41, |index| match index {
            0 => time_each(20_000, |_| rustix::fs::stat(&file)),
            _ => time_each(20_000, |turn| {
                policies[index - 1].decide_resolved(&calls[turn % calls.len()])
            }),
        });
        row(
            &format!("Deciding on {name}, 20 rules"),
            few,
            ("one `stat`", stat),
            2.0,
        );
        row(
            &format!("Deciding on {name}, 2,000 rules"),
            many,
            ("20 rules", few),
            5.0,
        );
    }
}
