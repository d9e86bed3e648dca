//! Each format gives the same verdicts however people save it.

use crate::fixture::Fixture;

/// What each policy here says.
const VERDICTS: &str = "
    allow write ~/Mes données/été.txt
    deny read ~/Mes données/clé privée/a.txt
    deny write ~/Mes données/clé privée/a.txt
    allow read ~/outside/notes.txt
    deny write ~/outside/notes.txt";

/// Saves `text` in every usual way. `%` marks where a slash may trail, and `^` where spaces may
/// stray.
fn holds_however_saved(name: &str, comment: &str, text: &str) {
    let fixture = Fixture::new();
    fixture.make_folder("Mes données/clé privée");
    let plain = text.replace(['%', '^'], "");
    let commented = plain.replace('\n', &format!("\n\n  {comment} déjà vu (really)\n"));
    let untidy = text
        .replace('%', "/")
        .replace('^', "  ")
        .replace('\n', " \t\n  ");
    let spellings = [
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.trim_end().to_owned(),
        format!("\u{feff}{comment} mine\n{}", untidy.trim_end()).replace('\n', "\r\n"),
        commented,
        untidy,
        plain.clone(),
    ];
    for (index, text) in spellings.iter().enumerate() {
        fixture.expect(
            &[
                "--policy",
                &fixture.save(&format!("{index} é {name}"), text),
            ],
            VERDICTS,
        );
    }
    fixture.expect(
        &["--policy", &fixture.save(&name.to_uppercase(), &plain)],
        VERDICTS,
    );
}

#[test]
fn toml_reads_the_same_however_it_is_saved() {
    let text = "version = 1
rules = ['^!read(^~/Mes données/clé privée/**%^)^', '!WRITE(~/Mes données/clé privée/**)']
[filesystem]
read_write = ['^~/Mes données%^']
read_only = [\"/home/user/outside%\",]
";
    holds_however_saved("policy.toml", "#", text);
}

#[test]
fn a_rule_list_reads_the_same_however_it_is_saved() {
    let text = "write(^~/Mes données/**%^)
Read^(~/Mes données/**)
!^READ(~/Mes données/clé privée/**%)
!wRiTe(/home/user/Mes données/clé privée/**)
Read(../outside/**)
";
    holds_however_saved("rules.txt", "#", text);
    holds_however_saved("rules", "#", text);
}

#[test]
fn a_path_scope_reads_the_same_however_it_is_saved() {
    let text = r#"{"version": 1,
"allowed_roots": [{"path": "^~/Mes données%^", "access": ["read", "^Write"]},
{"path": "/home/user/outside/**%", "access": ["read"]}],
"exclusions": ["^**/cl\u00e9 privée/**%^"]}
"#;
    holds_however_saved("paths.json", "//", text);
}

#[test]
fn copilot_settings_read_the_same_however_they_are_saved() {
    let text = r#"{"theme": "dark", /* not ours */
"sandbox": {"enabled": true, "userPolicy": {"filesystem": {
"readwritePaths": ["^/home/user/Mes données%^"],
"readonlyPaths": ["/home/user/outside%",],
"deniedPaths": ["^/home/user/Mes données/clé privée%^"],
}}}}
"#;
    holds_however_saved("settings.json", "//", text);
    holds_however_saved("settings.jsonc", "//", text);
}

#[test]
fn copilot_switches_turn_automatic_grants_off() {
    let fixture = Fixture::new();
    for (value, verdict) in [(true, "allow"), (false, "ask")] {
        let file = fixture.save(
            "s.json",
            &format!(r#"{{"sandbox": {{"addCurrentWorkingDirectory": {value}}}}}"#),
        );
        fixture.expect(&["--policy", &file], &format!("{verdict} write src/new.rs"));
    }
}

#[test]
fn a_named_policy_takes_the_place_of_the_users() {
    let fixture = Fixture::new();
    fixture.policy("filesystem.deny = ['./src']");
    fixture.expect(&[], "deny read src/main.rs");
    fixture.expect(
        &["--policy", &fixture.save("other.toml", "version = 1")],
        "allow read src/main.rs",
    );
}
