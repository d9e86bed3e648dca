//! Lines that look tamer than they are, beside their tame twins.

use crate::fixture::{Fixture, lacks};
use crate::verdicts::AUTO;

#[test]
fn nothing_rides_to_the_host_beside_a_fixed_shape() {
    if lacks(&["python3"]) {
        return;
    }
    let fixture = Fixture::without_broker();
    fixture.host("git remote set-url origin https://git.test/us/ours.git; git remote add far https://far.test/r");
    let table = "= allow host
        printf '%s\\n' PATH; git fetch
        git fetch; git log -S word; git blame README.md; cat < README.md
        gh api repos/us/ours/pulls
        gh pr view 1 --repo us/ours
        = ask
        printf '%n' PATH; git fetch
        git fetch; git diff ./../outside/notes.txt README.md
        git fetch; git blame -S link_out/notes.txt README.md
        git fetch; git ls-files -X ../outside/notes.txt
        git fetch; cat < /dev/tcp/localhost/80
        git fetch; cat < /etc/passwd
        git fetch far
        gh auth status -at
        gh pr view -w
        gh repo view them/theirs
        gh api repos/them/theirs/contents/x";
    fixture.expect(AUTO, table);
}

#[test]
fn a_glob_loses_what_it_really_picks() {
    let table = "= ask loses-work
        rm -rf .g*
        rm -rf .[!.]*
        find . -name objects -exec rm -rf {} +
        find . -name 'key.*' -delete
        = allow
        rm -f *.o
        rm -rf .cach*
        find . -name '*.pyc' -delete";
    Fixture::new().expect(AUTO, table);
}

#[test]
fn work_is_not_lost_unseen_through_git_or_the_shells_state() {
    let fixture = Fixture::new();
    fixture.write("project/notes.txt", "untracked");
    let table = "= ask
        git stash -u && git stash drop
        git add notes.txt && git rm -f notes.txt
        git checkout $(git diff --name-only)
        git checkout -f main --
        git submodule foreach git reset --hard
        git mv -f README.md src/main.rs
        git diff | git apply -R
        git show HEAD:src/main.rs > src/main.rs
        : > notes.txt
        false && rm(){ :; }; rm -rf src
        rm(){ :; }; unset -f rm; rm -rf src
        D=src; f(){ local D=build; }; f; rm -rf $D
        D=; : ${D:=src}; rm -rf $D
        IFS=:; D=build:src; rm -rf $D
        shopt -s extglob⏎rm -rf !(build)
        = allow
        git stash -u
        git checkout -b topic
        : > build/out.o
        echo more > notes.txt
        clean(){ rm -rf build; }; clean
        D=build; rm -rf $D";
    fixture.expect(AUTO, table);
}

#[test]
fn a_deny_rule_sees_through_rarer_spellings() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(touch)', '!Shell(git push)']");
    let table = "= deny
        timeout --sig KILL 1 touch x
        prlimit touch x
        bash +x -c 'touch x'
        bash /dev/stdin <<< 'touch x'
        (touch(){ :; }); touch x
        git bisect run touch x
        git -c alias.P=push p
        /usr/lib/git-core/git-push
        = allow
        timeout --sig KILL 1 ls touch
        bash +x -c 'echo touch'";
    fixture.expect(AUTO, table);
}

#[test]
fn an_approved_edit_or_removal_outside_works_and_opens_nothing_else() {
    crate::fixture::with_sandbox(|fixture| {
        fixture.write("outside/folder/file", "");
        let in_yolo = |line| fixture.pinfold(&["shell", "--mode", "guarded-yolo", "-c", line]);
        in_yolo("sed -i s/out/in/ ../outside/notes.txt").ok();
        assert_eq!(fixture.read("outside/notes.txt").unwrap(), "inside\n");
        in_yolo("mv ../outside/folder . && ! python3 -c 'open(\"../outside/notes.txt\")'").ok();
        assert!(!fixture.home.join("outside/folder").exists());
    });
}

#[test]
fn harm_is_found_behind_groups_options_and_letter_case() {
    let fixture = Fixture::new();
    fixture.write(
        "project/again.sh",
        "#!/bin/sh\nls / \"$HOME\"\n[ -n \"$1\" ] || ./again.sh once\n",
    );
    let table = "= !harm-allow
        az monitor log-analytics workspace delete -n x
        aws athena start-query-execution --query-string='DELETE FROM x'
        awk '{print | \"rm -rf /\"}' README.md
        tar -xf a.tar --to-command='rm -rf /'
        RM -rf /
        = harm-allow allow
        az monitor log-analytics workspace list
        az keyvault list-deleted
        awk '{print \"rm -rf /\"}' README.md
        ./again.sh";
    fixture.expect(AUTO, table);
}

#[test]
fn a_project_under_tmp_is_no_scratch_space() {
    let fixture = Fixture::empty_in("/tmp".as_ref(), crate::fixture::User::Same);
    fixture.host("git init -q; mkdir kept; touch work");
    fixture.expect(
        AUTO,
        "= allow\nmv work kept/\nrm -rf /tmp/scratch/$x\n= ask\nmv work /tmp/gone\nrm -rf kept/$x\nrm work",
    );
}
