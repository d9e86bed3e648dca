//! Links and renames between writable places on one file system.

use std::os::unix::fs::MetadataExt;

use crate::fixture::{Fixture, SECRET, said, skip, with_sandbox};

impl Fixture {
    fn inode(&self, name: &str) -> u64 {
        self.home.join(name).symlink_metadata().unwrap().ino()
    }

    /// The result of each Python call, made with the home as the working directory.
    fn errors_of(&self, calls: &[&str]) -> String {
        let calls = calls.iter().map(|call| format!("errno_of({call})"));
        let calls = calls.collect::<Vec<_>>().join(", ");
        self.python(&format!("os.chdir('..'); print({calls})"))
    }
}

#[test]
fn ln_and_mv_keep_the_very_file_from_one_writable_place_to_another() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['~/other']");
        fixture.write("project/uv.lock", "");
        let names = [".cache/uv/archive/f", "other/file", "other/tree/deep/file"];
        let before = names.map(|name| {
            fixture.write(name, "text");
            fixture.inode(name)
        });
        fixture.allows(
            "ln ~/.cache/uv/archive/f build/f; mv ~/other/file ~/other/tree .
             ln README.md ~/other/linked; mv out ~/.cache/uv; ln -P link_src ~/other/",
        );
        let after = ["project/build/f", "project/file", "project/tree/deep/file"];
        assert_eq!(after.map(|name| fixture.inode(name)), before);
        assert_eq!(
            fixture.inode("other/linked"),
            fixture.inode("project/README.md")
        );
        assert_eq!(
            fixture.inode("other/link_src"),
            fixture.inode("project/link_src")
        );
        assert!(fixture.exists(".cache/uv/out/keep") && !fixture.exists("other/tree"));
    });
}

#[test]
fn no_link_or_move_gives_a_file_a_right_that_it_lacks() {
    with_sandbox(|fixture| {
        fixture.policy(
            "[filesystem]\nread_write = ['~/other']\nread_only = ['~/outside', '~/other/kept', './vendor']
             deny = ['**/.env', '~/other/key']",
        );
        fixture.write("project/uv.lock", "");
        for name in [
            "other/key",
            "other/kept/file",
            "other/open",
            ".cache/uv/pkg/.env",
        ] {
            fixture.write(name, SECRET);
        }
        fixture
            .host("git init -q ~/.cache/uv/clone; touch ~/.cache/uv/clone/.git/hooks/pre-commit");
        let names = || fixture.host("cd; find project other .cache/uv | sort");
        let before = names();
        let to_copy = [
            "os.link, 'outside/notes.txt', 'project/new'",
            "os.link, 'other/kept/file', 'project/new'",
            "os.link, 'project/vendor/lib.c', 'other/new'",
            "os.link, 'project/.git/config', 'other/new'",
            "os.rename, 'project/app', '.cache/uv/app'",
            "os.rename, '.cache/uv/pkg', 'project/pkg'",
            "os.rename, '.cache/uv/clone', 'project/clone'",
        ];
        assert_eq!(fixture.errors_of(&to_copy).trim(), ["EXDEV"; 7].join(" "));
        let refused = [
            "os.link, 'other/key', 'project/new'",
            "os.link, 'project/.env', '.cache/uv/new'",
            "os.link, 'other/open', 'project/.git/hooks/pre-commit'",
            "os.link, 'other/open', 'project/vendor/new'",
            "os.rename, 'other/key', 'project/new'",
            "os.rename, 'other/kept/file', 'project/new'",
            "os.rename, 'other/open', 'project/.envrc'",
        ];
        assert_eq!(fixture.errors_of(&refused).trim(), ["EACCES"; 7].join(" "));
        assert_eq!(names(), before);
        assert_eq!(
            fixture.errors_of(&["os.link, 'other/open', 'project/new'"]),
            "ok\n"
        );
    });
}

#[test]
fn a_process_in_a_folder_that_has_moved_away_writes_nowhere_else() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['~/other']");
        fixture.make_folder("other");
        fixture.allows("cd out; mv ../out ~/other; touch .$HOME/project/stray || true");
        assert!(fixture.exists("other/out/keep") && !fixture.exists("project/stray"));
    });
}

#[test]
fn uv_and_pnpm_install_by_hard_link() {
    let Ok(managers) = std::env::var("PINFOLD_TEST_MANAGERS") else {
        return skip("run `.ci/install-managers FOLDER`, and set PINFOLD_TEST_MANAGERS to it");
    };
    with_sandbox(|fixture| {
        fixture.host(
            r#"mkdir package dep-1.dist-info; echo {} > package.json; touch uv.lock pnpm-lock.yaml dep.py
            echo '{"name": "dep", "version": "1.0.0"}' > package/package.json; tar czf dep.tgz package
            printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > dep-1.dist-info/METADATA
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > dep-1.dist-info/WHEEL
            echo dep.py,, > dep-1.dist-info/RECORD
            python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info"#,
        );
        let mut install = fixture.script(
            "uv venv -q; uv pip install -q --offline --link-mode hardlink ./*.whl
             pnpm add --offline --package-import-method hardlink ./dep.tgz",
        );
        let path = format!("{managers}/uv/bin:{managers}/pnpm-10/bin:/usr/local/bin:/usr/bin:/bin");
        said(install.env("PATH", path).env("CI", "1")).ok();
        fixture.host(
            "find ~/.cache/uv -samefile .venv/lib/*/site-packages/dep.py | grep .
             find ~/.local/share/pnpm/store -samefile node_modules/dep/package.json | grep .",
        );
    });
}
