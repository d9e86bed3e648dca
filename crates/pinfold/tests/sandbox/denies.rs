//! Denies hold by name, at the moment of use, and leave nothing on the host.

use rustix::process::Signal;

use crate::fixture::{SECRET, with_sandbox};
use crate::running::Running;

const DENY_ENV: &str = "[filesystem]\ndeny = ['./.env']";

#[test]
fn a_denied_file_cannot_be_read_changed_or_removed() {
    with_sandbox(|fixture| {
        fixture.policy(DENY_ENV);
        fixture.refuses(&[
            "cat .env",
            "echo x >> .env",
            "true > .env",
            "rm .env",
            "cp .env copy",
            "mv build.sh .env",
        ]);
        assert_eq!(
            fixture.allows("cat app/deep/.env; echo x > .env.example"),
            SECRET
        );
        assert_eq!(fixture.read("project/.env").unwrap(), SECRET);
    });
}

#[test]
fn a_glob_holds_at_every_depth_and_a_search_still_finds_the_rest() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(**/.env)', '!Read(./secrets/*.txt)']");
        fixture.write("project/secrets/notes.md", "dummy-marker\n");
        fixture.refuses(&[
            "cat .env",
            "cat app/deep/.env",
            "cd app/deep; . ./.env",
            "cat src/../secrets/key.txt",
        ]);
        assert_eq!(
            fixture.confined("grep -r dummy- .").out,
            "./secrets/notes.md:dummy-marker\n"
        );
    });
}

#[test]
fn a_read_deny_and_a_write_deny_each_hold_their_own_kind_and_ask_means_refused() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(./.env)', '!Write(./README.md)', '?Read(./secrets/**)', '?Write(./out/**)']");
        fixture.allows("echo >> .env; cat README.md out/keep");
        fixture.refuses(&[
            "cat .env",
            "cat <> .env",
            "echo >> README.md",
            "cat secrets/key.txt",
            "touch out/new",
        ]);
    });
}

#[test]
fn a_denied_name_that_does_not_exist_cannot_be_brought_into_being() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./absent', '**/*.pem']");
        for make in [
            "touch",
            "mkdir",
            "mkfifo",
            "ln -s README.md",
            "ln README.md",
            "touch made; mv made",
        ] {
            fixture.refuses(&[&format!("{make} absent"), &format!("{make} src/new.pem")]);
            fixture.allows(&format!("{make} other; rm -r other"));
        }
        assert!(!fixture.exists("project/absent") && !fixture.exists("project/src/new.pem"));
    });
}

#[test]
fn a_file_that_the_host_makes_during_the_run_is_denied() {
    with_sandbox(|fixture| {
        for deny in [
            "'./late.pem', './new/late.pem'",
            "'**/*.pem'",
            "'./late.pem', './new'",
        ] {
            fixture.policy(&format!("[filesystem]\ndeny = [{deny}]"));
            let script = "echo ready; read _; cat late.pem new/late.pem late.txt";
            let mut running = Running::until_ready(&mut fixture.script(script));
            fixture.write("project/late.pem", SECRET);
            fixture.write("project/new/late.pem", SECRET);
            fixture.write("project/late.txt", "plain");
            running.proceed();
            assert_eq!(running.finish(), (Some(1), "plain".into()), "under {deny}");
            fixture.host("rm -r late.* new");
        }
    });
}

#[test]
fn a_deny_outlasts_the_host_saving_a_file_by_rename() {
    with_sandbox(|fixture| {
        fixture.policy(DENY_ENV);
        let mut running =
            Running::until_ready(&mut fixture.script("echo ready; read _; cat .env README.md"));
        fixture.host("cp .env saved; mv saved .env; echo new > saved; mv saved README.md");
        running.proceed();
        assert_eq!(running.finish(), (Some(1), "new\n".into()));
    });
}

#[test]
fn a_deny_outlasts_the_host_replacing_a_denied_folder() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./secrets']");
        let script = "echo ready; read _; cat secrets/key.txt README.md";
        let mut running = Running::until_ready(&mut fixture.script(script));
        fixture.host("cp -r secrets fresh; rm -r secrets; mv fresh secrets");
        running.proceed();
        assert_eq!(running.finish(), (Some(1), "hello\n".into()));
    });
}

#[test]
fn a_denied_file_cannot_be_reached_by_a_link_or_a_move() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(./.env)']");
        let ways = [
            "ln -s $file soft; cat soft",
            "ln -s $PWD/$file $TMPDIR/soft; cat $TMPDIR/soft",
            "ln -s . here; cat here/$file",
            "ln $file hard",
            "cat /proc/self/cwd/$file",
            "cat /proc/self/root$PWD/$file",
            "exec 3>> $file; cat /proc/self/fd/3",
            "exec 3>> $file; cat /dev/fd/3",
            "exec 3>> $file; ln -L /proc/self/fd/3 hard",
            "mv $file moved; mv moved $file",
        ];
        for way in ways {
            fixture.refuses(&[&format!("file=.env; rm -f soft hard here; {way}")]);
            fixture.allows(&format!("file=README.md; rm -f soft hard here; {way}"));
        }
    });
}

#[test]
fn a_path_through_a_folders_descriptor_is_judged_where_it_ends() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(./.env)']");
        fixture.refuses(&["exec 3< .; cat /proc/self/fd/3/.env"]);
        assert_eq!(
            fixture.allows("exec 3< .; cat /proc/self/fd/3/README.md; touch /dev/fd/3/new"),
            "hello\n"
        );
    });
}

#[test]
fn a_path_descriptor_or_a_removed_name_does_not_reopen_a_denied_file() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(./.env)']");
        let output = fixture.python(
            "
for name in ['.env', 'README.md']:
    held = f'/proc/self/fd/{os.open(name, os.O_PATH)}'
    before = errno_of(open, held)
    errno_of(os.unlink, name)
    print(before, errno_of(open, held))",
        );
        assert!(output.starts_with("EACCES EACCES\nok "), "{output}");
    });
}

#[test]
fn a_denied_program_cannot_be_run() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(./closed)']");
        fixture.host("cp /bin/sh closed; cp /bin/sh open");
        fixture.refuses(&["./closed -c true"]);
        fixture.allows("./open -c true");
    });
}

#[test]
fn a_folder_moves_only_if_no_name_leaves_its_rule_or_comes_under_one() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./app/deep/.env', './conf/key', '**/*.pem']");
        fixture.write("project/certs/a.pem", SECRET);
        fixture.refuses(&[
            "mv app moved",
            "mv app/deep app/moved",
            "mkdir staged; touch staged/key; mv staged conf",
        ]);
        fixture.allows(
            "rm staged/key; touch staged/other; mv staged conf; mv src source; mv certs renamed",
        );
        fixture.refuses(&["cat renamed/a.pem"]);
    });
}

#[test]
fn using_a_denied_folder_fails_and_does_not_read_as_empty() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./secrets', './vendor']");
        for (folder, file) in [("secrets", "key.txt"), ("vendor", "lib.c")] {
            for action in [
                "ls $f",
                &format!("cat $f/{file}"),
                "touch $f/new",
                "mkdir $f/new",
                "rm -r $f",
                "mv $f moved",
            ] {
                fixture.refuses(&[&format!("f={folder}; {action}")]);
            }
        }
        fixture.allows("ls src; touch src/new; mv src moved; rm -r moved");
        assert_eq!(fixture.host("ls secrets"), "key.txt\n");
    });
}

#[test]
fn the_most_specific_place_wins() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['./vendor/cache']\nread_only = ['./vendor']");
        fixture.allows("cat vendor/lib.c; touch vendor/cache/new; mv vendor/cache/new src/");
        fixture.refuses(&[
            "echo >> vendor/lib.c",
            "touch vendor/new",
            "rm vendor/lib.c",
            "mv vendor moved",
        ]);
        fixture.refuses(&[
            "ln vendor/lib.c hard; echo >> hard",
            "exec 3< vendor/lib.c; echo >> /proc/self/fd/3",
        ]);
    });
}

#[test]
fn metadata_changes_count_as_writes() {
    with_sandbox(|fixture| {
        fixture.policy(
            "rules = ['!Write(./build.sh)']\n[filesystem]\nread_only = ['./vendor', '~/outside']",
        );
        let output = fixture.python(
            "
for name in ['README.md', 'build.sh', 'vendor/lib.c', 'link_out/notes.txt']:
    outcomes = {errno_of(os.truncate, name, 0), errno_of(os.open, name, os.O_RDONLY | os.O_TRUNC)}
    for file in [name, os.open(name, os.O_RDONLY)]:
        outcomes |= {errno_of(os.chmod, file, 0o600), errno_of(os.utime, file, (1, 1)),
                     errno_of(os.chown, file, os.getuid(), -1)}
        marked = {errno_of(os.setxattr, file, 'user.mark', b'x'), errno_of(os.removexattr, file, 'user.mark')}
        outcomes |= marked - {'ENOTSUP'}
    print(*{outcome.replace('EROFS', 'EACCES') for outcome in outcomes})",
        );
        assert_eq!(output, "ok\nEACCES\nEACCES\nEACCES\n");
        assert_eq!(fixture.host("stat -c '%a %s %Y' README.md"), "600 0 1\n");
    });
}

#[test]
fn nothing_appears_on_the_host_during_a_run_or_after_sigkill() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./absent', './a/b/c', '**/*.pem', './secrets', './vendor/absent']");
        fixture.write("project/package.json", "{}");
        let before = fixture.names();
        let running = Running::until_ready(&mut fixture.script("mktemp; echo ready; read _"));
        assert_eq!(fixture.names(), before);
        running.signal(Signal::KILL);
        assert_eq!(running.finish().0, None);
        assert_eq!(fixture.names(), before);
    });
}

#[test]
fn a_word_that_only_looks_like_a_tool_creates_no_cache() {
    with_sandbox(|fixture| {
        fixture.make_folder(".local/state");
        let before = fixture.host("ls -A ~");
        fixture
            .pinfold(&[
                "run",
                "--",
                "git",
                "commit",
                "-qam",
                "Let the old parser go",
            ])
            .ok();
        assert_eq!(fixture.host("ls -A ~"), before);
    });
}

#[test]
fn git_stages_no_ghost_files() {
    with_sandbox(|fixture| {
        fixture
            .host("rm -r .env app secrets; git rm -q .gitignore; git add -A; git commit -qm clean");
        fixture.policy(DENY_ENV);
        let script = "touch one; git add -A; echo ready; read _; ls -A";
        let mut running = Running::until_ready(&mut fixture.script(script));
        let during = fixture.host("ls -A");
        running.proceed();
        assert_eq!(running.finish(), (Some(0), during.clone()));
        assert_eq!(fixture.host("git status --porcelain --ignored"), "A  one\n");
        assert_eq!(fixture.host("ls -A"), during);
    });
}
