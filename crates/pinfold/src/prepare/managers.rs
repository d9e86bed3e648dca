//! The table of package managers: adding one is adding a row. Lists are words with spaces between
//! them.

pub(super) struct Manager {
    /// Its name in a declaration and a report, and of its managed cache.
    pub(super) name: &'static str,
    pub(super) ecosystem: &'static Ecosystem,
    pub(super) program: &'static str,
    /// One of these must be there.
    pub(super) lockfiles: &'static str,
    /// The command that makes one.
    pub(super) locks_with: &'static str,
    /// The arguments that install just what is locked, and run no script of a package's.
    pub(super) install: &'static str,
    /// More of them for an install without a network.
    pub(super) offline: &'static str,
    /// The arguments that succeed, with nothing to write and no network, only if all is installed.
    pub(super) verify: &'static str,
    /// `{cache}` is its managed cache.
    pub(super) variables: &'static str,
    pub(super) offline_variables: &'static str,
    /// How the install can run code all the same.
    pub(super) caution: &'static str,
    /// Corepack can fetch the version that a project pins.
    pub(super) in_corepack: bool,
    /// Socket Firewall can wrap it.
    pub(super) in_firewall: bool,
}

#[derive(PartialEq)]
pub(super) struct Ecosystem {
    pub(super) name: &'static str,
    /// A project uses this ecosystem if one of these files is at its top.
    pub(super) marker_files: &'static str,
    /// The file that describes a package, at the top and in each member of a workspace.
    pub(super) manifest: &'static str,
    /// The other files and folders at the top that decide what is installed.
    pub(super) inputs: &'static str,
    /// Lockfiles of managers that the table does not have.
    pub(super) unsupported_lockfiles: &'static str,
    pub(super) registries: &'static str,
    /// A command that prints the version of the runtime.
    pub(super) runtime: &'static str,
}

pub(super) const NODE: Ecosystem = Ecosystem {
    name: "JavaScript",
    marker_files: "package.json",
    manifest: "package.json",
    inputs: "npm-shrinkwrap.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb pnpm-workspace.yaml .npmrc \
        .pnpmfile.cjs .pnpmfile.mjs .yarnrc .yarnrc.yml bunfig.toml .nvmrc .node-version .tool-versions .corepack.env \
        .sfw.config patches .yarn/patches .yarn/plugins .yarn/releases",
    unsupported_lockfiles: "",
    registries: "@npm",
    runtime: "node --version",
};
const PYTHON: Ecosystem = Ecosystem {
    name: "Python",
    marker_files: "uv.lock",
    manifest: "pyproject.toml",
    inputs: "uv.lock uv.toml .python-version setup.py setup.cfg .sfw.config",
    unsupported_lockfiles: "poetry.lock Pipfile.lock",
    registries: "@pypi",
    runtime: "uv python find --system --show-version",
};
const RUST: Ecosystem = Ecosystem {
    name: "Rust",
    marker_files: "Cargo.toml",
    manifest: "Cargo.toml",
    inputs: "Cargo.lock .cargo/config.toml .cargo/config rust-toolchain rust-toolchain.toml .sfw.config",
    unsupported_lockfiles: "",
    registries: "@cargo",
    runtime: "rustc --version",
};
const GO: Ecosystem = Ecosystem {
    name: "Go",
    marker_files: "go.mod go.work",
    manifest: "go.mod",
    inputs: "go.sum go.work go.work.sum vendor/modules.txt",
    unsupported_lockfiles: "",
    registries: "@go",
    runtime: "go version",
};
pub(super) const ECOSYSTEMS: [&Ecosystem; 4] = [&NODE, &PYTHON, &RUST, &GO];

const ROW: Manager = Manager {
    name: "",
    ecosystem: &NODE,
    program: "",
    lockfiles: "",
    locks_with: "",
    install: "",
    offline: "--offline",
    verify: "",
    variables: "",
    offline_variables: "",
    caution: "",
    in_corepack: false,
    in_firewall: true,
};
const YARN_CAUTION: &str = "Yarn runs any release or plugin of its own that the project holds.";

pub(super) const MANAGERS: &[Manager] = &[
    Manager {
        name: "npm",
        program: "npm",
        lockfiles: "npm-shrinkwrap.json package-lock.json",
        locks_with: "npm install --package-lock-only",
        install: "ci --ignore-scripts --include=dev --no-audit --no-fund",
        variables: "npm_config_cache={cache} npm_config_logs_dir={scratch}",
        in_corepack: true,
        ..ROW
    },
    Manager {
        name: "pnpm",
        program: "pnpm",
        lockfiles: "pnpm-lock.yaml",
        locks_with: "pnpm install --lockfile-only",
        install: "install --frozen-lockfile --ignore-scripts --prod=false",
        // A hard link would let a later command change the store by way of the project.
        variables: "npm_config_store_dir={cache} pnpm_config_store_dir={cache} \
            pnpm_config_cache_dir={cache} \
            npm_config_package_import_method=clone-or-copy pnpm_config_package_import_method=clone-or-copy",
        caution: "pnpm runs the project's .pnpmfile.cjs, if it has one.",
        in_corepack: true,
        ..ROW
    },
    Manager {
        name: "yarn",
        program: "yarn",
        lockfiles: "yarn.lock",
        locks_with: "yarn install",
        install: "install --frozen-lockfile --ignore-scripts --non-interactive --production=false",
        variables: "YARN_CACHE_FOLDER={cache} YARN_DISABLE_SELF_UPDATE_CHECK=true",
        caution: YARN_CAUTION,
        in_corepack: true,
        ..ROW
    },
    Manager {
        name: "yarn-modern",
        program: "yarn",
        lockfiles: "yarn.lock",
        locks_with: "yarn install --mode=update-lockfile",
        install: "install --immutable --mode=skip-build",
        offline: "",
        variables: "YARN_GLOBAL_FOLDER={cache} YARN_ENABLE_TELEMETRY=0",
        offline_variables: "YARN_ENABLE_NETWORK=0",
        caution: YARN_CAUTION,
        in_corepack: true,
        ..ROW
    },
    Manager {
        name: "bun",
        program: "bun",
        lockfiles: "bun.lock bun.lockb",
        locks_with: "bun install --lockfile-only",
        install: "install --frozen-lockfile --ignore-scripts --backend=copyfile",
        offline: "",
        variables: "BUN_INSTALL_CACHE_DIR={cache}",
        in_firewall: false,
        ..ROW
    },
    Manager {
        name: "uv",
        ecosystem: &PYTHON,
        program: "uv",
        lockfiles: "uv.lock",
        locks_with: "uv lock",
        install: "sync --locked --all-packages --no-python-downloads",
        verify: "sync --locked --all-packages --no-python-downloads --check --offline --no-cache",
        variables: "UV_CACHE_DIR={cache} UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never",
        caution: "uv builds the project and any package that has no wheel, which runs their code.",
        ..ROW
    },
    Manager {
        name: "cargo",
        ecosystem: &RUST,
        program: "cargo",
        lockfiles: "Cargo.lock",
        locks_with: "cargo generate-lockfile",
        install: "fetch --locked",
        verify: "fetch --locked --offline",
        variables: "CARGO_HOME={cache} RUSTUP_AUTO_INSTALL=0",
        caution: "Cargo runs any compiler wrapper or credential provider that the project's settings name.",
        ..ROW
    },
    Manager {
        name: "go",
        ecosystem: &GO,
        program: "go",
        lockfiles: "go.work go.sum go.mod",
        install: "list -mod=readonly -buildvcs=false -deps -test -f= all",
        offline: "",
        verify: "list -mod=readonly -buildvcs=false -deps -test -f= all",
        variables: "GOMODCACHE={cache} GOCACHE={scratch}/go GOTOOLCHAIN=local GOFLAGS=-modcacherw",
        offline_variables: "GOPROXY=off",
        in_firewall: false,
        ..ROW
    },
];

/// For every step and check.
pub(super) const VARIABLES: &str = "CI=true NO_COLOR=1 TMPDIR={scratch} TMP={scratch} TEMP={scratch} \
    XDG_CACHE_HOME={scratch} XDG_STATE_HOME={scratch} npm_config_update_notifier=false COREPACK_HOME={caches}/corepack \
    COREPACK_ENABLE_AUTO_PIN=0 COREPACK_ENABLE_DOWNLOAD_PROMPT=0";
/// Turns package scripts off for installs. The steps that a project declares may run them.
pub(super) const INSTALL_VARIABLES: &str =
    "npm_config_ignore_scripts=true YARN_ENABLE_SCRIPTS=false";
pub(super) const OFFLINE_VARIABLES: &str = "COREPACK_ENABLE_NETWORK=0";
/// For checks, which cannot write the managed caches.
pub(super) const CHECK_VARIABLES: &str =
    "UV_CACHE_DIR={scratch}/uv npm_config_manage_package_manager_versions=false";

/// The cache that is the home folder of a project's own steps.
pub(super) const BUILD_HOME: &str = "build-home";

pub(super) const FIREWALL: &str = "sfw";
pub(super) const FIREWALL_HOST: &str = "firewall-api.socket.dev";
pub(super) const FIREWALL_VARIABLES: &str = "SFW_SKIP_UPDATE_CHECK=1";

pub(super) fn named(name: &str) -> Option<&'static Manager> {
    MANAGERS.iter().find(|manager| manager.name == name)
}
