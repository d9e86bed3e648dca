//! `{:?}` shows no value of a variable, and no credential from an address or a configuration file.

use pinfold::{Call, Policy};

use crate::fixture::{Fixture, said};

const SECRET: &str = "dummy-4f9c1e7a";
const CHILD: &str = "PINFOLD_TEST_PRINTS";

fn print_every_type() {
    let address = format!("https://me:{SECRET}@a.test/");
    let text = format!(
        "version = 1\nnetwork.allow = ['@npm']\noperations.x.command = ['curl', '{address}']"
    );
    let builder = Policy::builder()
        .toml(text)
        .rule(format!("Shell(curl {address})"));
    let policy = builder.clone().build().unwrap();
    let command = policy.command("curl").arg(&address).env("OTHER", SECRET);
    let error = Policy::builder()
        .rule(format!("Url({address})"))
        .build()
        .unwrap_err();
    println!("{builder:?} {policy:#?} {command:?} {error:?} {error}");
    for call in [
        Call::shell("echo $GH_TOKEN $PLAIN"),
        Call::tool("fetch_url", serde_json::json!({"url": address})),
    ] {
        println!(
            "{call:?} {:?} {:?}",
            policy.resolve(&call),
            policy.decide(&call)
        );
    }
    let context = pinfold_policy::HostContext::of_process(None).unwrap();
    let inner = pinfold_policy::Policy::compose(Vec::new(), context).unwrap();
    println!("{inner:?} {:?}", pinfold_sandbox::Layout::of(&inner));
}

#[test]
fn no_type_prints_a_secret() {
    if std::env::var_os(CHILD).is_some() {
        return print_every_type();
    }
    let fixture = Fixture::new();
    fixture.host(&format!(
        "git config --global http.extraHeader {SECRET}; git config --global my.other {SECRET}"
    ));
    fixture.host(&format!(
        "echo registry=https://a.test/{SECRET}/ > ~/.npmrc"
    ));
    let mut child = fixture.program(std::env::current_exe().unwrap());
    child
        .args(["--nocapture", "no_type_prints_a_secret"])
        .envs([CHILD, "GH_TOKEN", "PLAIN"].map(|name| (name, SECRET)));
    let printed = said(&mut child).ok();
    assert!(
        printed.contains(fixture.project.to_str().unwrap()) && printed.contains("Layout"),
        "{printed}"
    );
    assert!(!printed.contains(SECRET), "{printed}");
}
