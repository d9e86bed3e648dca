//! `policy set`, `clear`, `allow`, `ask` and `deny`.

use crate::fixture::Fixture;
use crate::table::names;

const OWN: &str = ".config/pinfold/policy.toml";
const NEW: &str = "version = 1 # mine\nrules = ['!Read(./src/**)']\n";

#[test]
fn set_publishes_the_text_as_it_is_and_clear_removes_it() {
    let fixture = Fixture::new();
    fixture
        .pinfold(&["policy", "set", &fixture.save("new.toml", NEW)])
        .ok();
    assert_eq!(fixture.read(OWN).unwrap(), NEW);
    assert_eq!(fixture.host("ls -A ~/.config/pinfold"), "policy.toml\n");
    fixture.expect(&[], "deny read src/main.rs");
    for _ in 0..2 {
        fixture.pinfold(&["policy", "clear"]).ok();
        fixture.expect(&[], "allow read src/main.rs");
    }
}

#[test]
fn a_dry_run_shows_the_difference_and_changes_nothing() {
    let fixture = Fixture::new();
    let new = fixture.save("new.toml", NEW);
    let preview = |words: &[&str]| {
        fixture
            .pinfold(&[&["policy"], words, &["--dry-run"]].concat())
            .ok()
    };
    names(&preview(&["set", &new]), &["+rules"]);
    names(&preview(&["deny", "Tool(x)"]), &["!Tool(x)"]);
    assert!(!fixture.home.join(".config").exists());
    fixture.policy("profile = 'open'");
    let old = fixture.read(OWN);
    names(&preview(&["set", &new]), &["-profile = 'open'", "+rules"]);
    names(&preview(&["clear"]), &["-profile = 'open'"]);
    assert_eq!(fixture.read(OWN), old);
}

#[test]
fn a_failure_leaves_the_old_policy() {
    let fixture = Fixture::new();
    fixture.write(OWN, NEW);
    for (name, text) in [
        ("bad.toml", "version = 1\ndenny = 1"),
        ("bad.txt", "Read(a)\nRaed(b)"),
        ("bad.json", "{\n]"),
    ] {
        let file = fixture.save(name, text);
        fixture
            .pinfold(&["policy", "set", &file])
            .complains(2, &[&format!("{name}:2:")]);
        fixture
            .pinfold(&["policy", "set", &file, "--dry-run"])
            .complains(2, &[name]);
    }
    fixture
        .pinfold(&["policy", "set", "absent.toml"])
        .complains(2, &["absent.toml"]);
    fixture
        .pinfold(&["policy", "deny", "Raed(x)"])
        .complains(2, &["Raed"]);
    fixture
        .pinfold(&["policy", "allow", "!Read(x)"])
        .complains(2, &["!Read(x)"]);
    assert_eq!(fixture.read(OWN).unwrap(), NEW);
}

#[test]
fn a_broken_policy_can_be_replaced_or_cleared_but_not_added_to() {
    let fixture = Fixture::new();
    for mend in [
        &["policy", "set", &fixture.save("new.toml", NEW)][..],
        &["policy", "clear"],
    ] {
        fixture.policy("denny = 1");
        fixture
            .pinfold(&["policy", "deny", "Tool(x)"])
            .complains(2, &["policy.toml:2:"]);
        fixture.pinfold(mend).ok();
        fixture.pinfold(&["policy", "deny", "Tool(x)"]).ok();
    }
}

#[test]
fn set_converts_another_format_and_keeps_its_profile() {
    let fixture = Fixture::new();
    fixture
        .pinfold(&[
            "policy",
            "set",
            &fixture.save("rules.txt", "Read(./src/**)"),
        ])
        .ok();
    fixture.expect(&[], "allow read src/main.rs\ndeny read README.md");
}

#[test]
fn a_linked_dotfile_is_changed_at_its_target() {
    let fixture = Fixture::new();
    fixture.write("dotfiles/pinfold.toml", "version = 1\n");
    fixture
        .host(&format!("cd; chmod 640 dotfiles/*; mkdir -p .config/pinfold; ln -s ../../dotfiles/pinfold.toml {OWN}"));
    fixture
        .pinfold(&["policy", "set", &fixture.save("new.toml", NEW)])
        .ok();
    fixture.pinfold(&["policy", "deny", "Tool(x)"]).ok();
    assert!(fixture.home.join(OWN).is_symlink());
    names(
        &fixture.read("dotfiles/pinfold.toml").unwrap(),
        &["# mine", "!Tool(x)"],
    );
    assert!(
        fixture
            .host("ls -l ~/dotfiles/pinfold.toml")
            .starts_with("-rw-r-----")
    );
}

#[test]
fn an_added_rule_counts_at_once_and_is_stored_once() {
    let fixture = Fixture::new();
    for verdict in ["allow", "ask", "deny", "deny"] {
        fixture
            .pinfold(&["policy", verdict, "Read(~/l'été \"x\"/**)"])
            .ok();
        fixture.expect(&[], &format!("{verdict} read ~/l'été \"x\"/a"));
    }
    assert_eq!(fixture.read(OWN).unwrap().matches("Read(").count(), 3);
}

#[test]
fn adding_a_rule_keeps_comments_line_ends_and_the_byte_order_mark() {
    let fixture = Fixture::new();
    for text in [
        "# top\nversion = 1 # one\nrules = [\n  # first\n  'Tool(a)', # why\n  # last\n]\n\n# places\n[filesystem]\n",
        "# top\nversion = 1\n\n# places\n[filesystem] # table\ndeny = ['./secrets'] # why\n# end\n",
    ] {
        for old in [
            text.to_owned(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        ] {
            fixture.write(OWN, &old);
            fixture.pinfold(&["policy", "deny", "Tool(think)"]).ok();
            fixture.expect(&[], "deny tool think");
            let new = fixture.read(OWN).unwrap();
            let mut lines = new.split_inclusive('\n');
            assert!(
                old.split_inclusive('\n')
                    .all(|kept| lines.any(|line| line == kept)),
                "{old:?} became {new:?}"
            );
            assert!(
                new.split_inclusive('\n')
                    .all(|line| line.ends_with("\r\n") == old.contains('\r')),
                "{new:?}"
            );
        }
    }
    fixture.write(OWN, "version = 1\nrules = [\n  'Tool(a)' # why\n]");
    fixture.pinfold(&["policy", "ask", "Tool(think)"]).ok();
    names(
        &fixture.read(OWN).unwrap(),
        &["'Tool(a)', # why\n", "?Tool(think)"],
    );
}

#[test]
fn a_rule_is_added_to_a_rule_list_without_a_final_newline() {
    let fixture = Fixture::new();
    let file = fixture.save("rules.txt", "# mine\r\nRead(./**)");
    fixture
        .pinfold(&["policy", "deny", "Read(./src/**)", "--policy", &file])
        .ok();
    assert_eq!(
        fixture.read("policies/rules.txt").unwrap(),
        "# mine\r\nRead(./**)\r\n!Read(./src/**)\r\n"
    );
}

#[test]
fn rules_added_at_the_same_time_all_land() {
    let fixture = &Fixture::new();
    std::thread::scope(|threads| {
        for index in 0..16 {
            threads.spawn(move || {
                fixture
                    .pinfold(&["policy", "deny", &format!("Tool(tool_{index})")])
                    .ok()
            });
        }
    });
    fixture.expect(
        &[],
        &(0..16)
            .map(|index| format!("deny tool tool_{index}\n"))
            .collect::<String>(),
    );
}
