//! `Url`, `Mcp`, `Tool` and `Shell` rules. Addresses are only judged.

use crate::fixture::Fixture;

#[test]
fn an_address_has_one_spelling_in_rules_and_targets() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = ['Url(HTTPS://Bücher.Test:443/**)', '!Url(https://xn--bcher-kva.test/x/../%70rivé/**)',
        'Url(https://*.a.test/v?)', 'Url(https://root.test)']",
    );
    let table = "
        allow url https://xn--bcher-kva.test
        allow url https://BÜCHER.test./a?next=/privé/#privé
        deny url https://bücher.test/privé
        deny url https://bücher.test:443//priv%C3%A9/a
        deny url https://bücher.test./a/%2E%2e/priv%c3%a9/a
        allow url https://bücher.test/Privé
        ask url https://bücher.test:8443/
        ask url http://bücher.test/
        allow url https://x.y.a.test/v2
        ask url https://a.test/v2
        ask url https://b.test/x.a.test/v2
        allow url https://root.test/?q
        ask url https://root.test/a
        deny:URL_INVALID url ftp://root.test/
        deny:URL_INVALID url root.test";
    fixture.expect(&[], table);
}

#[test]
fn credentials_in_an_address_are_refused_and_not_repeated() {
    let fixture = Fixture::new();
    let check = |url| fixture.pinfold(&["check", "url", url, "--json", "--profile", "open"]);
    let said = check("https://me:dummy-word@a.test/");
    assert_eq!(said.json()["code"], "URL_INVALID");
    assert!(
        said.status == 1 && !format!("{said:?}").contains("dummy-word"),
        "{said:#?}"
    );
    check("https://a.test/").ok();
}

#[test]
fn a_private_address_needs_a_rule_that_names_its_host() {
    let fixture = Fixture::new();
    let private = "localhost app.localhost. 127.0.0.1 127.1 2130706433 0x7f.0.0.1 0.0.0.0 10.1.2.3 100.64.0.1 \
        169.254.1.1 172.31.0.1 192.168.1.1 224.0.0.1 [::1] [::] [::ffff:10.0.0.1] [fe80::1] [fec0::1] [fd00::1] [ff02::1]";
    let public = "a.test localhost.test 100.128.0.1 172.32.0.1 203.0.113.1 [2001:db8::1]";
    let rows = |verdict: &str, hosts: &str| -> String {
        hosts
            .split_whitespace()
            .map(|host| format!("{verdict} url http://{host}/\n"))
            .collect()
    };
    fixture.policy("rules = ['Url(http://*/**)', 'Url(http://localhost:3000/**)']");
    for (profile, verdict) in [
        ("standard", "ask"),
        ("legacy", "deny"),
        ("restricted-unattended", "deny"),
    ] {
        let table = rows(&format!("{verdict}:URL_PRIVATE"), private) + &rows("allow", public);
        fixture.expect(
            &["--profile", profile],
            &(table + "allow url http://localhost:3000/a"),
        );
    }
    let without_url_rules = fixture.save("rules.txt", "Read(./**)");
    fixture.expect(
        &["--policy", &without_url_rules],
        &(rows("deny", private) + &rows("allow", public)),
    );
}

#[test]
fn servers_and_tools_match_by_whole_name_in_any_case() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Mcp(Files/*)', '!Mcp(*/delete*)', '?Mcp(files/write)', 'Tool(Load_*)', 'Tool(read*)']");
    let table = r#"
        allow mcp FILES/Read
        allow tool mcp__files__read
        deny mcp files/Delete_all
        deny tool mcp__db__delete
        ask:RULE_ASK mcp files/write
        ask:NOT_COVERED mcp files2/read
        deny:INVALID_CALL mcp files/
        allow tool LOAD_skill
        ask tool unload_skill
        ask mcp db/load_skill
        ask tool read_file {"path": "~/outside/notes.txt"}"#;
    fixture.expect(&[], table);
}

#[test]
fn the_strict_profiles_allow_one_plain_command_by_its_leading_words() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = ['Shell(git)', '!Shell(git push)', 'Shell(env)', 'Shell(make \"all docs\")']",
    );
    let table = r#"
        allow shell git status --short
        allow shell "git"  log $HOME ${x} (a) * ~ #
        allow shell make 'all docs' -j2
        deny shell make all docs
        deny:RULE_DENIED shell git 'push' origin
        deny shell Git status
        deny shell /usr/bin/git status
        deny shell gitleaks
        allow shell env COLOR=1 git log
        deny:SHELL_ENVIRONMENT shell env git_pager=cat git log
        deny:SHELL_ENVIRONMENT shell env LD_LIBRARY_PATH=lib git log"#;
    let operators = [";", "|", "&", "`", ">", "<", "$("];
    let compound =
        operators.map(|operator| format!("deny:SHELL_METACHARACTER shell git log 'a{operator}b'"));
    for profile in ["legacy", "restricted-unattended"] {
        fixture.expect(&["--profile", profile], table);
        fixture.expect(&["--profile", profile], &compound.join("\n"));
    }
}

#[test]
fn every_field_that_a_tool_could_act_on_is_judged() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = ['Url(https://a.test/**)', '!Url(https://b.test/**)', '!Write(./vendor/**)']",
    );
    let table = r#"
        allow tool web_fetch {"url": "https://a.test/", "prompt": "compare with https://a.test/x"}
        deny:RULE_DENIED tool web_fetch {"url": "https://a.test/", "prompt": "summarise https://b.test/x"}
        deny:RULE_DENIED tool web_fetch {"prompt": "https://a.test/\ufeffhttps://b.test/x"}
        deny:URL_INVALID tool web_fetch {"prompt": "https://a.test\u0085@b.test/x"}
        deny:RULE_DENIED tool fetch_url {"url": "https://a.test/", "urls": ["https://b.test/"]}
        deny:INVALID_CALL tool web_fetch {"url": 1, "prompt": "https://a.test/"}
        allow tool WebFetch {"url": "https://a.test/", "prompt": "does it link to https://b.test/x"}
        allow tool apply_patch {"command": ["apply_patch", "*** Add File: src/a"]}
        deny:RULE_DENIED tool apply_patch {"patch": "*** Add File: src/a", "command": ["*** Add File: vendor/a"]}
        allow tool Glob {"pattern": "{src,out}/**/*.rs"}
        allow tool Glob {"pattern": "**/\\[id\\]/*.{ts,tsx}"}
        deny:INVALID_CALL tool Glob {"pattern": "*/../../.ssh/*"}
        deny:INVALID_CALL tool Glob {"pattern": "{src,/home}/*"}
        deny:INVALID_CALL tool Glob {"pattern": ["../*"]}
        deny:INVALID_CALL tool bash {"command": "ls", "cwd": "/", "workdir": "src"}
        deny:PATH_REQUIRED tool bash {"command": "ls", "workdir": 1}"#;
    fixture.expect(&[], table);
}
