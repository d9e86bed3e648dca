//! Real projects build and test with no policy file, offline, and keep their caches.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::fixture::{Fixture, SECRET, User, lacks, said, skip, with_sandbox};

const CREDENTIALS: &[&str] = &[
    ".npmrc",
    ".pypirc",
    ".netrc",
    ".cargo/credentials.toml",
    "moved/credentials.toml",
    ".ssh/id_ed25519",
];

struct Project<'a> {
    files: &'a [(&'a str, &'a str)],
    variables: &'a [(&'a str, OsString)],
    /// Builds and tests.
    script: &'a str,
    /// Succeeds after the second run, if that reused the first one's work.
    reused: &'a str,
    /// The variable that moves the cache, and a path that the tool makes: by default, and when
    /// moved to `~/moved`.
    cache: (&'a str, &'a str, &'a str),
}

impl Project<'_> {
    fn builds_twice(&self, user: User) {
        let (variable, usual, moved) = self.cache;
        for (relocation, made, unused) in [(None, usual, moved), (Some(variable), moved, usual)] {
            let fixture = Fixture::empty(user);
            for (name, text) in self.files {
                fixture.write(&format!("project/{name}"), text);
            }
            // A cache that the user has moved is granted whole, so only cargo's holds credentials.
            let credentials = CREDENTIALS
                .iter()
                .filter(|name| variable == "CARGO_HOME" || !name.starts_with("moved"));
            credentials.for_each(|name| _ = fixture.write(name, SECRET));
            let run = |script: &str| {
                let mut command = fixture.script(script);
                command.envs(self.variables.iter().cloned());
                said(command.envs(relocation.map(|name| (name, fixture.home.join("moved")))))
            };
            let first = run(self.script);
            assert!(
                first.status == 0 && !first.err.contains("blocked:"),
                "{first:#?}"
            );
            let closed = format!(
                "cd; ! touch new && ! cat {} 2>&1 | grep {SECRET}",
                CREDENTIALS.join(" ")
            );
            run(&format!(
                "{{ {}; }} > $TMPDIR/log 2>&1; {}; {closed}",
                self.script, self.reused
            ))
            .ok();
            assert!(
                fixture.exists(made) && !fixture.exists(unused),
                "{}",
                fixture.names()
            );
        }
    }
}

#[test]
fn a_cargo_project_builds_and_tests() {
    let Some(bin) = Path::new(env!("CARGO"))
        .parent()
        .filter(|bin| bin.join("rustc").exists())
    else {
        return skip("there is no rustc beside cargo");
    };
    let path = env::join_paths([bin, "/usr/bin".as_ref(), "/bin".as_ref()]).unwrap();
    let project = Project {
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'tiny'\nedition = '2021'\n[workspace]\n",
            ),
            ("src/lib.rs", "#[test]\nfn passes() {}\n"),
        ],
        variables: &[("PATH", path)],
        script: "cargo test --offline --lib",
        reused: "grep '1 passed' $TMPDIR/log; test $(grep -c Compiling $TMPDIR/log) = 0",
        cache: ("CARGO_HOME", ".cargo/registry", "moved/registry"),
    };
    // The toolchain may be closed to other users.
    with_sandbox(|fixture| {
        _ = (fixture.user == User::Same).then(|| project.builds_twice(fixture.user))
    });
}

#[test]
fn cargo_runs_through_rustups_proxy() {
    let home = |variable, default| {
        env::var_os(variable).map_or_else(
            || env::home_dir().unwrap_or_default().join(default),
            PathBuf::from,
        )
    };
    let (bin, rustup) = (
        home("CARGO_HOME", ".cargo").join("bin"),
        home("RUSTUP_HOME", ".rustup"),
    );
    if !bin.join("rustup").exists() {
        return skip("rustup is missing");
    }
    with_sandbox(|fixture| {
        if fixture.user == User::Same {
            let mut command = fixture
                .script("cargo --version; rustc --version; ! (true >> $RUSTUP_HOME/settings.toml)");
            command
                .env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
                .env("RUSTUP_HOME", &rustup);
            command.envs(env::vars_os().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN"));
            said(command.env("RUSTUP_AUTO_INSTALL", "0")).ok();
        }
    });
}

#[test]
fn a_c_project_builds_through_ccache() {
    if lacks(&["make", "gcc", "ccache"]) {
        return;
    }
    let project = Project {
        files: &[
            ("Makefile", "test: main\n\t./main\nmain: main.o\n"),
            ("main.c", "int main(void) { return 0; }\n"),
        ],
        variables: &[],
        script: "make -B -j2 CC='ccache gcc'",
        reused: "ccache --print-stats | grep -E '_cache_hit.1'",
        cache: ("CCACHE_DIR", ".cache/ccache", "moved"),
    };
    with_sandbox(|fixture| project.builds_twice(fixture.user));
}

#[test]
fn a_python_project_tests_in_a_virtual_environment() {
    if lacks(&["python3"]) {
        return;
    }
    // Pip runs from the wheel that `venv` would install, which takes a fraction of the time.
    let pip = "import ensurepip, glob, os, runpy, sys, sysconfig
folders = [sysconfig.get_config_var('WHEEL_PKG_DIR'), os.path.dirname(ensurepip.__file__) + '/_bundled']
sys.path += [wheel for folder in folders for wheel in glob.glob(f'{folder}/pip-*.whl')]
runpy.run_module('pip', run_name='__main__')";
    let test = "import sys, unittest
class Tiny(unittest.TestCase):
    def test_runs_in_the_environment(self): assert sys.prefix.endswith('.venv')";
    let project = Project {
        files: &[("requirements.txt", ""), ("run-pip", pip), ("test_tiny.py", test)],
        variables: &[],
        script: "python3 -m venv --without-pip .venv; . .venv/bin/activate; python -m unittest
                 test -e cache || python run-pip cache dir > cache; pip --version > /dev/null 2>&1 || true; echo run >> $(cat cache)/runs",
        reused: "grep 'Ran 1 test' $TMPDIR/log; test $(wc -l < $(cat cache)/runs) = 2",
        cache: ("PIP_CACHE_DIR", ".cache/pip/runs", "moved/runs"),
    };
    with_sandbox(|fixture| project.builds_twice(fixture.user));
}

#[test]
fn a_node_package_installs_and_tests() {
    if lacks(&["node", "npm"]) {
        return;
    }
    let project = Project {
        files: &[(
            "package.json",
            r#"{"name": "tiny", "version": "1.0.0", "scripts": {"install": "node -p 6*7"}}"#,
        )],
        variables: &[("npm_config_update_notifier", "false".into())],
        script: "npm install --offline --no-audit",
        reused: "grep -x 42 $TMPDIR/log",
        cache: ("npm_config_cache", ".npm/_logs", "moved/_logs"),
    };
    with_sandbox(|fixture| project.builds_twice(fixture.user));
}

#[test]
fn a_go_module_builds_and_tests() {
    if lacks(&["go"]) {
        return;
    }
    let project = Project {
        files: &[
            ("go.mod", "module tiny\n"),
            (
                "tiny_test.go",
                "package tiny\nimport \"testing\"\nfunc TestPasses(t *testing.T) {}\n",
            ),
        ],
        variables: &[("GOPROXY", "off".into()), ("GOTOOLCHAIN", "local".into())],
        script: "go test -vet=off ./...",
        reused: "grep '(cached)' $TMPDIR/log",
        cache: ("GOCACHE", ".cache/go-build/README", "moved/README"),
    };
    with_sandbox(|fixture| project.builds_twice(fixture.user));
}
