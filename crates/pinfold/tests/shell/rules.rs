//! Allow rules match literally; deny and ask rules match every spelling.

use serde_json::json;

use crate::fixture::Fixture;
use crate::verdicts::{ASK, AUTO, YOLO, names, omits};

#[test]
fn a_pipe_of_allowed_commands_passes_and_only_the_newcomer_is_named() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Shell(git log)', 'Shell(sort)', 'Shell(head)']");
    fixture.script("project/other.sh", "echo other");
    fixture.expect(ASK, "= allow\ngit log --oneline | sort | head -3");
    let decision = fixture.judge(ASK, "git log --oneline | sort | head -3 && ./other.sh");
    assert_eq!(decision["verdict"], "ask");
    names(&decision["reasons"].to_string(), &["./other.sh"]);
    omits(
        &decision["reasons"].to_string(),
        &["git log", "sort", "head"],
    );
}

#[test]
fn an_allow_rule_holds_through_harmless_dressing_only() {
    let fixture = Fixture::new();
    fixture.host("git worktree add -q wt");
    fixture.policy(
        "rules = ['Shell(git status)', 'Shell(make test)', '?Shell(make publish)', 'Shell(ls)']",
    );
    fixture.expect(
        AUTO,
        "= allow\ncd src && git status\ncd wt && git status\ngit -C wt status",
    );
    let table = "= allow
        cd src && git status
        cd wt && git status
        CI=1 make test
        timeout 30 make test
        ls nope 2>/dev/null
        ls 2>&1
        git -C wt status
        git -C src -C .. status -s
        = ask
        git -C ../outside status
        git -C wt -c core.fsmonitor=./build.sh status
        git -C wt log
        CI=1 make publish
        make tests
        ./make test
        sudo make test
        LD_PRELOAD=./x.so make test
        git -c core.fsmonitor=./build.sh status
        ls $(make)
        = ask outside-write
        ls > ../outside/list.txt";
    fixture.expect(ASK, table);
}

#[test]
fn a_deny_rule_meets_every_spelling() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(git push)', '!Read(**/.env)']");
    fixture.script("project/ship.sh", "git push");
    let table = r#"= deny deny-rule
        git -C . push
        git --no-pager -c a.b=c push origin
        /usr/bin/git push
        g\it 'pu'"sh"
        git $'\x70ush'
        sudo -u me git push
        v=push; git $v
        ./ship.sh
        cat link_env
        cd app/deep && head .env
        wc -c < src/../.env
        cp .env out/copy
        = !allow
        git $(echo push)
        echo push | xargs git
        git -c alias.p=push p
        = allow
        git stash push
        git log --grep push
        echo git push .env"#;
    fixture.expect(YOLO, table);
}

#[test]
fn a_link_is_judged_and_shown_by_where_it_leads() {
    let fixture = Fixture::new();
    fixture.expect(
        AUTO,
        "= allow contained\ncat link_src/main.rs\necho > link_src/new.rs",
    );
    for (line, real) in [
        ("cat link_out/notes.txt", "outside/notes.txt"),
        ("echo > link_out/new", "outside/new"),
    ] {
        let decision = fixture.judge(AUTO, line);
        assert_eq!(decision["verdict"], "ask");
        names(
            &decision["reasons"].to_string(),
            &[fixture.home.join(real).to_str().unwrap()],
        );
    }
}

#[test]
fn a_final_star_in_a_deny_or_an_ask_means_anything_more() {
    let fixture = Fixture::new();
    for rule in [
        "git checkout -- *",
        "git checkout *",
        "git checkout:*",
        "git checkout*",
    ] {
        for (mark, verdict) in [("!", "deny"), ("?", "ask")] {
            fixture.policy(&format!("rules = ['{mark}Shell({rule})']"));
            let stopped = "git checkout -- README.md\ngit -C . checkout -- README.md\nsh -c 'git checkout -- a b'";
            fixture.expect(
                AUTO,
                &format!("= {verdict}\n{stopped}\n= allow\ngit status\necho git checkout -- a"),
            );
        }
    }
    fixture.policy("rules = ['!Shell(make test:*)', '!Shell(mkfoo*)']");
    fixture
        .expect(AUTO, "= deny\nmake test\nmake test:unit -j2\nmkfoo.ext4 x\n= allow\nmake tests\n= ask\nmake $(cat x)");
}

#[test]
fn a_final_star_does_not_widen_an_allow() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = ['Shell(make *)', 'Shell(make test:*)', 'Shell(make te*)', 'Shell(make lint)']",
    );
    fixture.expect(ASK, "= ask\nmake test\n= allow\nmake lint");
}

#[test]
fn a_deny_rule_is_not_outrun_by_padding() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(git push)']");
    let padding = "x = 1\n".repeat(50_000);
    fixture.write(
        "project/long.py",
        &format!("{padding}os.system('git push')\n"),
    );
    fixture.write("project/plain.py", &padding);
    fixture.write("project/nul.sh", "git push\nexit\n\0");
    let writes: String = (0..9)
        .map(|number| format!("echo echo {number} > a; "))
        .collect();
    let table = format!(
        "= deny\npython3 long.py\nsh nul.sh\n{writes}echo git push > a; cp a b; sh b\n= allow\npython3 plain.py"
    );
    fixture.expect(AUTO, &table);
}

#[test]
fn a_word_is_judged_wherever_its_wide_letters_and_unknown_parts_stand() {
    let fixture = Fixture::new();
    let parts = [
        "é",
        "日",
        "$(x)",
        "/",
        "///",
        "@(a|é)",
        "é(",
        "*",
        "{é,ü}",
        "$'\\né\\n\\n'",
        "=",
        "-",
        "\\é",
        "$(echo é$(x))",
    ];
    let frames = [
        "cat _",
        "cp é _",
        "rm -r _",
        "find _ -delete",
        "curl _",
        "echo > /dev/tcp/_",
        "dd of=_",
        "git -_",
    ];
    let mut calls = Vec::new();
    for (one, two) in parts.iter().flat_map(|one| parts.map(|two| (one, two))) {
        for word in [
            format!("{one}{two}"),
            format!("{one}{two}$(x)"),
            format!("{one}{two}@(a)"),
        ] {
            calls.extend(
                frames.map(|frame| json!({"tool": "run_command", "input": {"command": frame.replace('_', &word)}})),
            );
        }
    }
    let decisions = fixture.decide(&calls, AUTO);
    assert_eq!(decisions.len(), calls.len());
    for (call, decision) in calls.iter().zip(decisions) {
        assert!(decision["shell"].is_object(), "{call}: {decision}");
    }
}
