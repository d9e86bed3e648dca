//! A project's `.pinfold.toml` counts only while it reads as it did when it was trusted.

use crate::fixture::{Fixture, said};
use crate::table::names;

const FILE: &str = "project/.pinfold.toml";
const TEXT: &str = "version = 1\n[filesystem]\nread_write = ['~/outside']\ndeny = ['./secrets']\n";
const IN_FORCE: &str = "allow write ~/outside/a\ndeny read secrets/key.txt";
const LIMITS_ONLY: &str = "ask write ~/outside/a\ndeny read secrets/key.txt";
const IGNORED: &str = "ask write ~/outside/a\nallow read secrets/key.txt";

fn trusting(text: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.write(FILE, text);
    fixture.pinfold(&["trust"]).ok();
    fixture
}

fn warning(fixture: &Fixture) -> String {
    fixture.pinfold(&["check", "read", "README.md"]).err
}

#[test]
fn a_file_is_ignored_loudly_until_it_is_trusted() {
    let fixture = Fixture::new();
    fixture.write(FILE, TEXT);
    fixture.expect(&[], IGNORED);
    names(
        &warning(&fixture),
        &[".pinfold.toml", "denies", "pinfold trust"],
    );
    names(
        &fixture.pinfold(&["trust"]).ok(),
        &[".pinfold.toml", "~/outside"],
    );
    fixture.expect(&[], IN_FORCE);
    fixture.expect(&[], "deny:PATH_PINFOLD write .pinfold.toml");
    assert_eq!(warning(&fixture), "");
}

#[test]
fn a_changed_file_loses_its_grants_and_keeps_its_trusted_denies() {
    let fixture = trusting(TEXT);
    for changed in [
        &format!("{TEXT}# more"),
        "not TOML",
        "version = 1\nfilesystem.read_write = ['~']",
    ] {
        fixture.write(FILE, changed);
        fixture.expect(&[], LIMITS_ONLY);
        names(
            &warning(&fixture),
            &[".pinfold.toml", "changed", "pinfold trust"],
        );
    }
    fixture.pinfold(&["trust"]).ok();
    fixture.expect(
        &[],
        "allow write ~/project-two/a\nallow read secrets/key.txt",
    );
}

#[test]
fn changing_a_trusted_file_does_not_open_a_kind_that_it_covered() {
    let fixture = trusting("version = 1\nrules = ['Url(https://a.test/**)']");
    fixture.expect(
        &["--profile=legacy"],
        "allow url https://a.test/\ndeny url https://b.test/",
    );
    fixture.write(FILE, "version = 1");
    fixture.expect(&["--profile=legacy"], "deny url https://b.test/");
}

#[test]
fn a_removed_files_denies_hold_until_trust_is_revoked() {
    let fixture = trusting(TEXT);
    fixture.host("rm .pinfold.toml");
    fixture.expect(&[], LIMITS_ONLY);
    names(&warning(&fixture), &[".pinfold.toml", "--revoke"]);
    fixture.pinfold(&["trust", "--revoke"]).ok();
    assert_eq!(warning(&fixture), "");
    fixture.write(FILE, TEXT);
    fixture.expect(&[], IGNORED);
}

#[test]
fn the_file_at_the_top_holds_in_a_subdirectory() {
    let fixture = trusting(TEXT);
    let status = |path| {
        said(
            fixture
                .command(&["check", "read", path])
                .current_dir(fixture.project.join("src")),
        )
        .status
    };
    assert_eq!(
        ["../secrets/key.txt", "secrets/a", "~/outside/a"].map(status),
        [1, 0, 0]
    );
}

#[test]
fn trust_does_not_pass_to_a_copy_elsewhere() {
    let fixture = trusting(TEXT);
    fixture.write("project-two/.pinfold.toml", TEXT);
    fixture.expect(&[], "allow write ~/outside/a");
    fixture.expect(&["--project", "../project-two"], "ask write ~/outside/a");
}

#[test]
fn a_missing_or_broken_file_cannot_be_trusted() {
    let fixture = Fixture::new();
    fixture.pinfold(&["trust"]).complains(2, &[".pinfold.toml"]);
    fixture.write(FILE, "version = 1\ndenny = []");
    fixture
        .pinfold(&["trust"])
        .complains(2, &[".pinfold.toml:2:", "denny"]);
    fixture.expect(&[], IGNORED);
}

#[test]
fn a_version_one_record_still_opens_and_a_damaged_one_is_an_error() {
    let fixture = Fixture::new();
    fixture.write(FILE, TEXT);
    let digest = fixture.host("printf %s ~/project/.pinfold.toml | sha256sum");
    let name = format!(".local/state/pinfold/trust/{}.json", &digest[..64]);
    let record = fixture.localise(
        r#"{"version":1,"file":"/home/user/project/.pinfold.toml","text":"version = 1\n[filesystem]\nread_write = ['~/outside']\ndeny = ['./secrets']\n"}"#,
    );
    fixture.write(&name, &record);
    fixture.expect(&[], IN_FORCE);
    for damaged in [&record[..20], &record.replacen(":1,", ":99,", 1)] {
        fixture.write(&name, damaged);
        fixture
            .pinfold(&["check", "read", "README.md"])
            .complains(2, &[&name, "pinfold trust"]);
    }
    fixture.pinfold(&["trust"]).ok();
    fixture.expect(&[], IN_FORCE);
}
