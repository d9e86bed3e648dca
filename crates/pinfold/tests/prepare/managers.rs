//! The real package managers, each against a registry on loopback.

use std::path::{Path, PathBuf};

use crate::checkout::Checkout;
use crate::fixture::{Fixture, User, lacks, skip, with_sandbox};
use crate::registry::{self, registry};

/// In the scripts, `$MAJOR` is the version of `dep` that is wanted, and `$URL` the registry.
struct Project<'a> {
    manager: &'a str,
    /// The folder with its program.
    bin: &'a Path,
    registry: &'a str,
    /// Points the manager at the registry.
    settings: &'a str,
    variables: &'a [(&'static str, &'a str)],
    /// Writes the manifest and the lockfile.
    lock: &'a str,
    /// The marks that the install scripts leave when `lock` installs in the ordinary way.
    marks: &'a [&'a str],
    /// Removes what was installed.
    remove: &'a str,
    /// Prints the version of `dep`.
    tell: &'a str,
}

/// The caches that the managers fill outside Pinfold.
const FORGET: &str = "rm -rf ran-*; cd; chmod -R u+w .; rm -rf .npm .yarn .bun .local/share go .cargo/registry .cache/[!p]* .cache/pnpm";

impl Project<'_> {
    fn goes_from_absent_to_ready_to_stale(&self, user: User) {
        let fixture = &Fixture::empty(user);
        let server = registry(fixture, self.registry);
        fixture.policy("[network]\ndeny = ['*.org', '*.com', '*.io']");
        let mut variables: Vec<_> = self
            .variables
            .iter()
            .map(|(name, value)| (*name, value.replace("$URL", &server.url)))
            .collect();
        variables.extend([
            (
                "PATH",
                format!("{}:/usr/local/bin:/usr/bin:/bin", self.bin.display()),
            ),
            ("URL", server.url.clone()),
        ]);
        let checkout = Checkout { fixture, variables };
        checkout.host(&format!("git init -q; {}", self.settings));
        let lock = |major: u8| {
            checkout.host(&format!("MAJOR={major}\n{}", self.lock));
            self.marks.iter().for_each(|mark| {
                assert!(
                    checkout.has(mark),
                    "an ordinary install does not make {mark}"
                )
            });
            checkout.host(&format!("{}\n{FORGET}", self.remove));
            server.requests();
        };
        let works = |major: u8| {
            assert_eq!(
                checkout.host("ls | grep ran- || true"),
                "",
                "an install script ran"
            );
            checkout.is("ready");
            server.requests();
            let told = checkout.confined(self.tell);
            assert!(
                told.status == 0 && told.out.contains(&format!("{major}.0.0\n")),
                "{told:#?}"
            );
            assert!(!told.err.contains("the caches of"), "{told:#?}");
            assert_eq!(server.requests(), []);
            checkout.host("rm -f ran-*");
        };
        let listing = || {
            checkout.host("cd; find . -path ./.local -prune -o -type f -printf '%p %T@\n' | sort")
        };

        lock(1);
        let before = listing();
        let report = checkout.preflight(&[]);
        assert!(
            report["state"] == "absent" && report["managers"][0] == self.manager,
            "{report:#}"
        );
        assert_eq!(
            checkout.preflight(&["--offline"])["state"],
            "unavailable-offline"
        );
        assert_eq!((listing(), server.requests()), (before, Vec::new()));
        checkout.prepare(&[]).ok();
        assert_ne!(server.requests(), []);
        works(1);

        if !self.remove.is_empty() {
            checkout.host(self.remove);
            checkout.is("corrupt");
            checkout.prepare(&["--offline"]).ok();
            assert_eq!(server.requests(), []);
            works(1);
        }

        lock(2);
        checkout.is("stale");
        checkout.prepare(&[]).ok();
        works(2);
    }

    fn is_prepared(&self) {
        with_sandbox(|fixture| self.goes_from_absent_to_ready_to_stale(fixture.user));
    }
}

fn installed(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("PINFOLD_TEST_MANAGERS")
        .map(|folder| Path::new(&folder).join(name).join("bin"));
    folder.filter(|folder| folder.is_dir()).or_else(|| {
        skip("run `.ci/install-managers FOLDER`, and set PINFOLD_TEST_MANAGERS to that folder");
        None
    })
}

/// `fields` go into `package.json`.
fn javascript(manager: &str, bin: &Path, fields: &str, install: &str, tell: &str) {
    let lock = format!(
        r#"echo '{{"name": "app", "version": "0.1.0", {fields} "dependencies": {{"dep": "'$MAJOR'.0.0"}},
        "scripts": {{"postinstall": "touch ran-own", "tell": "node tell.js"}}}}' > package.json
        echo 'console.log(require("dep"))' > tell.js
        {install}"#
    );
    let project = Project {
        manager,
        bin,
        registry: registry::NPM,
        settings: r#"printf 'registry=%s/\nupdate-notifier=false\naudit=false\n' $URL > ~/.npmrc
            echo 'disable-self-update-check true' > ~/.yarnrc"#,
        variables: &[
            ("YARN_NPM_REGISTRY_SERVER", "$URL"),
            ("pnpm_config_update_notifier", "false"),
        ][usize::from(manager != "yarn-modern")..],
        lock: &lock,
        marks: &["ran-own", "ran-dep"],
        remove: "rm -rf node_modules .pnp.* .yarn",
        tell,
    };
    project.is_prepared();
}

#[test]
fn npm() {
    if lacks(&["npm"]) {
        return;
    }
    let install = "npm install";
    javascript(
        "npm",
        "/usr/bin".as_ref(),
        r#""allowScripts": {"dep": true},"#,
        install,
        "npm run tell",
    );
}

/// With another store than the one that it was installed from, pnpm would start afresh.
const PNPM_TELL: &str = "export npm_config_update_notifier=false pnpm_config_registry=$URL/
    pnpm install --frozen-lockfile --offline; pnpm run tell";

#[test]
fn pnpm_10() {
    let Some(bin) = installed("pnpm-10") else {
        return;
    };
    let fields =
        r#""packageManager": "pnpm@10.34.10", "pnpm": {"onlyBuiltDependencies": ["dep"]},"#;
    javascript(
        "pnpm",
        &bin,
        fields,
        "rm -rf node_modules; pnpm install",
        PNPM_TELL,
    );
}

#[test]
fn pnpm() {
    let Some(bin) = installed("pnpm") else { return };
    javascript(
        "pnpm",
        &bin,
        "",
        "echo 'allowBuilds: {dep: true}' > pnpm-workspace.yaml; pnpm install",
        PNPM_TELL,
    );
}

#[test]
fn yarn_classic() {
    let Some(bin) = installed("yarn") else { return };
    javascript(
        "yarn",
        &bin,
        "",
        "yarn install --registry $URL",
        "yarn run tell",
    );
}

#[test]
fn yarn_modern() {
    let Some(bin) = installed("yarn-modern") else {
        return;
    };
    // Without the flag, Yarn can hand a script its log file before it has opened that, and fail.
    let install = r"printf 'unsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\nenableScripts: true\n' > .yarnrc.yml
        yarn install --inline-builds";
    javascript(
        "yarn-modern",
        &bin,
        r#""packageManager": "yarn@4.19.0","#,
        install,
        "yarn run tell",
    );
}

#[test]
fn bun() {
    let Some(bin) = installed("bun") else { return };
    javascript(
        "bun",
        &bin,
        r#""trustedDependencies": ["dep"],"#,
        "bun install",
        "bun tell.js",
    );
}

#[test]
fn uv() {
    let Some(bin) = installed("uv") else { return };
    let project = Project {
        manager: "uv",
        bin: &bin,
        registry: registry::PYPI,
        settings: "",
        variables: &[
            ("UV_DEFAULT_INDEX", "$URL/simple"),
            ("UV_PYTHON_DOWNLOADS", "never"),
        ],
        lock: r#"printf '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.8"\ndependencies = ["dep==%s.0.0"]\n' $MAJOR > pyproject.toml
            uv lock"#,
        marks: &[],
        remove: "rm -rf .venv",
        tell: "uv run python -c 'import dep; print(dep.version)'",
    };
    project.is_prepared();
}

#[test]
fn cargo() {
    let Some(bin) = Path::new(env!("CARGO"))
        .parent()
        .filter(|bin| bin.join("rustc").exists())
    else {
        return skip("there is no rustc beside cargo");
    };
    let project = Project {
        manager: "cargo",
        bin,
        registry: registry::CRATES,
        settings: r#"mkdir ~/.cargo src; echo 'fn main() { println!("{}", dep::VERSION) }' > src/main.rs
            printf '[source.crates-io]\nreplace-with = "near"\n[source.near]\nregistry = "sparse+%s/"\n' $URL > ~/.cargo/config.toml"#,
        variables: &[],
        lock: r#"printf '[package]\nname = "app"\nedition = "2021"\n[workspace]\n[dependencies]\ndep = "%s"\n' $MAJOR > Cargo.toml
            cargo check; rm -r target"#,
        marks: &["ran-dep"],
        remove: "",
        tell: "cargo run -q",
    };
    // The toolchain may be closed to other users.
    with_sandbox(|fixture| {
        _ = (fixture.user == User::Same)
            .then(|| project.goes_from_absent_to_ready_to_stale(User::Same))
    });
}

#[test]
fn go() {
    if !Path::new("/usr/bin/go").exists() {
        return skip("go is not installed");
    }
    let project = Project {
        manager: "go",
        bin: "/usr/bin".as_ref(),
        registry: registry::GO,
        settings: r#"printf 'package main\nimport "dep.test/dep"\nfunc main() { println(dep.Version) }\n' > main.go"#,
        variables: &[("GOPROXY", "$URL"), ("GOSUMDB", "off")],
        lock: r"printf 'module app\ngo 1.19\nrequire dep.test/dep v0.%s.0\n' $MAJOR > go.mod; go mod tidy",
        marks: &[],
        remove: "",
        tell: "go run . 2>&1",
    };
    project.is_prepared();
}
