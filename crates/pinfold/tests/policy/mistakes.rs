//! A bad policy is an error that names its file, line and cause, and nothing is decided or run.

use crate::fixture::{Fixture, with_sandbox};

#[track_caller]
fn is_refused(fixture: &Fixture, file: &str, facts: &[&str]) {
    for (command, status) in [
        (&["check", "read", "README.md"][..], 2),
        (&["run", "touch", "ran"], 125),
    ] {
        let said = fixture.pinfold(&[&command[..1], &["--policy", file], &command[1..]].concat());
        said.complains(status, &[&[file], facts].concat());
        assert_eq!((said.out.as_str(), fixture.read("project/ran")), ("", None));
    }
}

/// Puts each mistake at the `@` of `frame`, which works with `sound` there.
#[track_caller]
fn each_is_refused(name: &str, frame: &str, sound: &str, mistakes: &[(&str, &str)]) {
    let fixture = Fixture::new();
    let line = frame[..frame.find('@').unwrap()].matches('\n').count() + 1;
    for line_end in ["\n", "\r\n"] {
        let save = |text| fixture.save(name, &frame.replace('@', text).replace('\n', line_end));
        fixture.expect(&["--policy", &save(sound)], "allow read README.md");
        for (mistake, cause) in mistakes {
            is_refused(
                &fixture,
                &save(mistake),
                &[&format!("{name}:{line}:"), cause],
            );
        }
    }
}

#[test]
fn a_mistaken_rule_is_named_in_a_list_and_in_toml() {
    let mistakes = [
        ("!Raed(./secrets/**)", "Raed"),
        ("!!Read(x)", "kind"),
        ("Read ./src", "Kind(argument)"),
        ("Read(./src", "`)`"),
        ("Read(  )", "empty"),
        ("!Read(a) # why (b)", "comment"),
        ("!Read($HOME/.ssh/**)", "~/"),
        ("!Read(./*/../x)", ".."),
        ("Url(docs.test)", "https://"),
        ("Url(https://me@docs.test/)", "user name"),
        ("Url(https://docs.test/a?b=c)", "query"),
        ("Mcp()", "empty"),
        ("Mcp(files/)", "Mcp(server/tool)"),
        ("Mcp(a/b/c)", "Mcp(server/tool)"),
        ("Tool(two words)", "spaces"),
    ];
    each_is_refused(
        "rules.txt",
        "# mine\n\nRead(./**)\n@\n",
        "Tool(x)",
        &mistakes,
    );
    each_is_refused(
        "policy.toml",
        "version = 1\nrules = [\n'Read(./**)',\n'@',\n]\n",
        "Tool(x)",
        &mistakes,
    );
}

#[test]
fn a_mistake_in_toml_is_named() {
    let mistakes = [
        ("rule = []", "`rule`"),
        ("filesystem.denny = []", "denny"),
        ("filesystem.deny = './secrets'", "string"),
        ("filesystem.deny = ['']", "empty"),
        ("filesystem.read_write = ['./*/out']", "wildcard"),
        ("filesystem.dev_tools = 'no'", "boolean"),
        ("profile = 'strict'", "restricted-unattended"),
        ("shell.mode = 'guarded-yolo'", "--mode"),
        ("shell.auto_approve = 'all'", "local-write"),
        ("network.publish = [70000]", "70000"),
        ("test = [{ verdict = 'allow' }]", "exactly one"),
        ("version = 1", "duplicate"),
        ("profile = 'open", "string"),
    ];
    each_is_refused(
        "policy.toml",
        "version = 1\n# é\n@\n",
        "rules = []",
        &mistakes,
    );
    let versions = [
        ("version = 2", "version"),
        ("version = '1'", "version"),
        ("", "version"),
    ];
    each_is_refused("policy.toml", "@\n", "version = 1", &versions);
}

#[test]
fn a_mistake_in_a_path_scope_is_named() {
    let frame =
        "{\"version\": 1, \"allowed_roots\": [{\"path\": \".\", \"access\": [\"read\"]}],\n\n@}";
    let mistakes = [
        (r#""exclusions": "**/.env""#, "list"),
        (r#""exclusions": [7]"#, "string"),
        (r#""exclusions": ["../x"]"#, ".."),
        (r#""exclusions": [" "]"#, "empty"),
        (r#""exclusions": [], "shell_scop": "deny""#, "shell_scop"),
        (r#""exclusions": [], "shell_scope": "scoped""#, "unscoped"),
        (r#""exclusions": ["a"], "exclusions": []"#, "twice"),
        (r#""exclusions": ["a" "b"]"#, "comma"),
    ];
    each_is_refused("paths.json", frame, r#""exclusions": []"#, &mistakes);
    let frame = "{\"version\": 1, \"exclusions\": [],\n\"allowed_roots\": [\n{@}]}";
    let mistakes = [
        (r#""path": ".""#, "access"),
        (r#""access": ["read"]"#, "path"),
        (r#""path": "", "access": ["read"]"#, "empty"),
        (r#""path": ".", "access": ["execute"]"#, "write"),
    ];
    each_is_refused(
        "paths.json",
        frame,
        r#""path": ".", "access": ["read"]"#,
        &mistakes,
    );
}

#[test]
fn a_mistake_in_copilot_settings_is_named() {
    let mistakes = [
        (r#""allowBypass": "no""#, "allowBypass"),
        (r#""userPolicy": []"#, "object"),
        (
            r#""userPolicy": {"filesystem": {"denyPaths": []}}"#,
            "deniedPaths",
        ),
        (
            r#""userPolicy": {"filesystem": {"readwritePaths": ["/a/*"]}}"#,
            "wildcard",
        ),
    ];
    each_is_refused(
        "settings.json",
        "// mine\n{\"sandbox\": {\n@\n}}",
        r#""enabled": true"#,
        &mistakes,
    );
}

const SOUND: [(&str, &str); 4] = [
    ("policy.toml", "version = 1\n"),
    ("rules.txt", "Read(./**)\n"),
    (
        "paths.json",
        r#"{"version": 1, "allowed_roots": [{"path": ".", "access": ["read"]}], "exclusions": []}"#,
    ),
    ("settings.json", r#"{"sandbox": {}}"#),
];

#[test]
fn utf_16_is_refused_with_or_without_its_mark() {
    let fixture = Fixture::new();
    for (name, text) in SOUND {
        let file = fixture.save(name, text);
        fixture.expect(&["--policy", &file], "allow read README.md");
        for mark in ["\u{feff}", ""] {
            let bytes: Vec<u8> = format!("{mark}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect();
            std::fs::write(&file, bytes).unwrap();
            is_refused(&fixture, &file, &[":1:", "UTF-8"]);
        }
    }
}

#[test]
fn a_policy_may_fill_one_mebibyte_and_no_more() {
    let fixture = Fixture::new();
    for (name, text) in SOUND {
        let full = text.to_owned() + &" ".repeat((1 << 20) - text.len());
        fixture.expect(
            &["--policy", &fixture.save(name, &full)],
            "allow read README.md",
        );
        is_refused(&fixture, &fixture.save(name, &(full + " ")), &["1 MiB"]);
    }
}

#[test]
fn deep_nesting_is_an_error_and_not_a_crash() {
    let fixture = Fixture::new();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let settings = |depth| {
        fixture.save(
            "s.json",
            &format!("{{\"sandbox\": {{}},\n\"other\": {}}}", nested(depth)),
        )
    };
    fixture.expect(&["--policy", &settings(20)], "allow read README.md");
    is_refused(&fixture, &settings(100_000), &[":2:"]);
    is_refused(
        &fixture,
        &fixture.save(
            "p.toml",
            &format!("version = 1\nrules = {}", nested(100_000)),
        ),
        &[":2:"],
    );
}

#[test]
fn a_missing_empty_or_misnamed_file_is_not_an_empty_policy() {
    let fixture = Fixture::new();
    is_refused(&fixture, "absent.toml", &["No such file"]);
    is_refused(&fixture, "src", &["directory"]);
    is_refused(
        &fixture,
        &fixture.save("rules.txt", "# nothing\n"),
        &["no rule"],
    );
    is_refused(
        &fixture,
        &fixture.save("policy.txt", "version = 1\n"),
        &[":1:", ".toml"],
    );
    is_refused(&fixture, &fixture.save("empty.json", ""), &["empty"]);
    is_refused(
        &fixture,
        &fixture.save("other.json", "{}"),
        &["allowed_roots", "sandbox"],
    );
    is_refused(
        &fixture,
        &fixture.save("claude.json", r#"{"permissions": {"deny": []}}"#),
        &["policy import"],
    );
    fixture.expect(&[], "allow read README.md");
    fixture.host("mkdir -p ~/.config/pinfold && ln -s gone ~/.config/pinfold/policy.toml");
    fixture
        .pinfold(&["check", "read", "README.md"])
        .complains(2, &["policy.toml"]);
}

#[test]
fn a_command_runs_once_its_policy_is_mended() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['Raed(x)']");
        fixture
            .confined("touch ran")
            .complains(125, &["policy.toml:2:", "Raed"]);
        assert_eq!(fixture.read("project/ran"), None);
        fixture.policy("rules = ['Read(x)']");
        fixture.confined("touch ran").ok();
        assert!(fixture.read("project/ran").is_some());
    });
}

#[test]
fn rules_in_the_spelling_of_gitignore_and_of_other_tools_are_named() {
    let fixture = Fixture::new();
    let warns = |rule: &str| {
        fixture.policy(&format!("rules = ['{rule}']"));
        fixture
            .pinfold(&["check", "read", "README.md"])
            .err
            .contains("policy.toml:2")
    };
    let paths = [
        "!Read(**/keys/)",
        "!Read(**/secrets)",
        "!Read(.env,.x)",
        "!Url(https://a.test/a/*)",
    ];
    let commands = [
        "*--force*",
        "git checkout :*",
        "git checkout .*",
        "git {a,b}",
        "A=1 make",
        "cat ~/x",
        "git:push",
    ];
    for rule in paths
        .map(String::from)
        .into_iter()
        .chain(commands.map(|words| format!("!Shell({words})")))
    {
        assert!(warns(&rule), "{rule}");
    }
    for rule in [
        "!Read(**/.env)",
        "!Read(**/secrets/**)",
        "!Shell(git:*)",
        "!Shell(npm run test:*)",
        "!Shell(mkfs*)",
    ] {
        assert!(!warns(rule), "{rule}");
    }
}
