//! `pinfold shell` with no terminal.

use crate::fixture::{SECRET, said, with_sandbox};
use crate::verdicts::{names, omits};

#[test]
fn an_ask_exits_75_and_a_deny_77_with_nothing_run() {
    with_sandbox(|fixture| {
        for (rule, status) in [("?Shell(touch)", 75), ("!Shell(touch)", 77)] {
            let policy = fixture.policy(&format!("rules = ['{rule}']"));
            let refused = fixture.pinfold_reading(&["shell", "-c", "echo ran; touch made"], b"y\n");
            assert_eq!((refused.status, refused.out.as_str()), (status, ""));
            names(&refused.err, &[rule, policy.to_str().unwrap()]);
        }
        fixture.policy("mistake = 1");
        assert_eq!(fixture.shell("touch made").status, 125);
        assert_eq!(fixture.read("project/made"), None);
        fixture.policy("");
        assert_eq!(fixture.shell("touch made; exit 3").status, 3);
        assert!(fixture.read("project/made").is_some());
    });
}

#[test]
fn loops_and_patterns_that_look_like_paths_run_unasked() {
    with_sandbox(|fixture| {
        fixture.host(
            "echo a > a.txt; echo b > b.txt; printf 'start\\n/api/users\\nend\\n' > routes.txt",
        );
        assert_eq!(
            fixture
                .shell(r#"for f in *.txt; do wc -l < "$f"; done"#)
                .ok(),
            "1\n1\n3\n"
        );
        assert_eq!(
            fixture.shell("grep /api/users routes.txt").ok(),
            "/api/users\n"
        );
        assert_eq!(
            fixture.shell("sed -n '/start/,/end/p' routes.txt").ok(),
            "start\n/api/users\nend\n"
        );
    });
}

#[test]
fn a_commit_message_by_heredoc_is_stored_as_given() {
    let message = "Restore the cache\n\nNever `rm -rf ~` or $(git restore .)\n";
    with_sandbox(|fixture| {
        fixture.policy("rules = ['Shell(git commit)']");
        for mode in ["auto", "ask"] {
            for line in [
                format!("git commit -m \"$(cat <<'EOF'\n{message}EOF\n)\""),
                format!("git commit -F - <<'EOF'\n{message}EOF"),
            ] {
                fixture.host("echo more >> README.md; git add README.md");
                fixture
                    .pinfold(&["shell", "--mode", mode, "-c", &line])
                    .ok();
                assert_eq!(fixture.host("git log -1 --pretty=format:%B"), message);
            }
        }
        fixture.host("echo 'rm -rf ~' >> README.md; git add README.md");
        fixture
            .shell("grep -r 'rm -rf' README.md && git restore README.md --staged")
            .ok();
        assert_eq!(fixture.host("git diff --cached"), "");
    });
}

#[test]
fn a_denied_file_stays_unread_and_a_search_still_finds_the_rest() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(**/.env)']");
        fixture.write("project/.env", &format!("MARKER={SECRET}\n"));
        fixture.write("project/docs.txt", "set MARKER\n");
        fixture.script("project/test.sh", ". ./.env; echo $MARKER");
        assert_eq!(fixture.pinfold(&["check", "read", ".env"]).status, 1);
        assert_eq!(fixture.shell("cat .env").status, 77);
        omits(&format!("{:?}", fixture.shell("./test.sh")), &[SECRET]);
        let found = fixture.shell("grep -r MARKER .");
        names(&found.out, &["docs.txt:set MARKER"]);
        omits(&format!("{found:?}"), &[SECRET]);
    });
}

#[test]
fn a_trusted_program_does_not_take_a_build_out_with_it() {
    with_sandbox(|fixture| {
        fixture.policy("[shell]\ntrusted = ['hosttool']");
        fixture.script("bin/hosttool", "touch ~/outside/tool.log");
        fixture.script("project/build.sh", "touch ~/outside/build.log");
        let path = format!("{}/bin:/usr/bin:/bin", fixture.home.display());
        let run = |line| said(fixture.command(&["shell", "-c", line]).env("PATH", &path));
        run("./build.sh; hosttool --version");
        assert_eq!(fixture.read("outside/build.log"), None);
        run("hosttool --version").ok();
        assert!(fixture.read("outside/tool.log").is_some());
    });
}
