//! The table of toolchains: adding one is adding a row.

/// Where a tool keeps something. The first alternative that applies is taken: `$NAME/rest` applies
/// if that variable is an absolute path, and any other is in the home folder. `{cache}`, `{data}`
/// and `{config}` are the XDG folders. A leading `?` marks a cache that is used if it exists, and
/// never created.
pub(super) type Location = &'static [&'static str];

pub(super) struct Toolchain {
    pub(super) name: &'static str,
    /// Programs whose name in a command calls for this row.
    pub(super) programs: &'static [&'static str],
    /// Files at the project's top that call for this row.
    pub(super) manifests: &'static [&'static str],
    /// Folders whose being on `PATH` calls for the read-only part of this row.
    pub(super) launchers: &'static [Location],
    /// Installed programs and libraries: read-only.
    pub(super) installed: &'static [Location],
    /// Configuration: read-only, and only while it holds no credential.
    pub(super) configuration: &'static [Location],
    /// Caches: writable.
    pub(super) caches: &'static [Location],
    /// Files that are locked while a cache is in use, shared so that runs inside and outside take
    /// turns.
    pub(super) locks: &'static [Location],
}

const ROW: Toolchain = Toolchain {
    name: "",
    programs: &[],
    manifests: &[],
    launchers: &[],
    installed: &[],
    configuration: &[],
    caches: &[],
    locks: &[],
};

pub(super) const TOOLCHAINS: &[Toolchain] = &[
    Toolchain {
        name: "gh",
        programs: &["gh"],
        caches: &[&["?{cache}/gh"]],
        ..ROW
    },
    Toolchain {
        name: "cargo",
        programs: &["cargo", "rustc", "rustup", "rustfmt", "rustdoc", "maturin"],
        manifests: &["Cargo.toml"],
        launchers: &[&["$CARGO_HOME/bin", ".cargo/bin"]],
        installed: &[
            &["$RUSTUP_HOME", ".rustup"],
            &["$CARGO_HOME/bin", ".cargo/bin"],
        ],
        configuration: &[&["$CARGO_HOME/config.toml", ".cargo/config.toml"]],
        caches: &[
            &["$CARGO_HOME/registry", ".cargo/registry"],
            &["$CARGO_HOME/git", ".cargo/git"],
            &["$CARGO_TARGET_DIR"],
        ],
        locks: &[
            &["$CARGO_HOME/.package-cache", ".cargo/.package-cache"],
            &[
                "$CARGO_HOME/.package-cache-mutate",
                ".cargo/.package-cache-mutate",
            ],
        ],
    },
    Toolchain {
        name: "node",
        programs: &["node", "npm", "npx", "pnpm", "yarn", "corepack"],
        manifests: &["package.json"],
        launchers: &[&["$VOLTA_HOME/bin", ".volta/bin"]],
        installed: &[
            &["$VOLTA_HOME", ".volta"],
            &["$COREPACK_HOME", "{cache}/node/corepack"],
            &["{cache}/node-gyp"],
        ],
        ..ROW
    },
    Toolchain {
        name: "npm",
        programs: &["npm", "npx"],
        manifests: &["package.json"],
        caches: &[&["$npm_config_cache", "$NPM_CONFIG_CACHE", ".npm"]],
        ..ROW
    },
    Toolchain {
        name: "pnpm",
        programs: &["pnpm", "pnpx"],
        manifests: &["pnpm-lock.yaml", "pnpm-workspace.yaml"],
        caches: &[
            &[
                "$pnpm_config_store_dir",
                "$npm_config_store_dir",
                "$PNPM_HOME/store",
                "{data}/pnpm/store",
            ],
            &[
                "$pnpm_config_cache_dir",
                "$npm_config_cache_dir",
                "{cache}/pnpm",
            ],
        ],
        ..ROW
    },
    Toolchain {
        name: "yarn",
        programs: &["yarn", "yarnpkg"],
        manifests: &["yarn.lock"],
        caches: &[
            &["$YARN_CACHE_FOLDER", "{cache}/yarn"],
            &[
                "$YARN_GLOBAL_FOLDER",
                "$XDG_DATA_HOME/yarn/berry",
                ".yarn/berry",
            ],
        ],
        ..ROW
    },
    Toolchain {
        name: "bun",
        programs: &["bun", "bunx"],
        manifests: &["bun.lock", "bun.lockb"],
        launchers: &[&["$BUN_INSTALL/bin", ".bun/bin"]],
        installed: &[&["$BUN_INSTALL/install/global", ".bun/install/global"]],
        caches: &[&[
            "$BUN_INSTALL_CACHE_DIR",
            "$BUN_INSTALL/install/cache",
            "$XDG_CACHE_HOME/.bun/install/cache",
            ".bun/install/cache",
        ]],
        ..ROW
    },
    Toolchain {
        name: "python",
        programs: &[
            "python", "pip", "pytest", "tox", "uv", "uvx", "pipx", "poetry",
        ],
        manifests: &[
            "pyproject.toml",
            "setup.py",
            "requirements.txt",
            ".venv",
            "venv",
        ],
        launchers: &[&["$PYENV_ROOT/shims", ".pyenv/shims"], &[".local/bin"]],
        installed: &[
            &["$PYENV_ROOT", ".pyenv"],
            &["$UV_PYTHON_INSTALL_DIR", "{data}/uv/python"],
            &["$UV_TOOL_DIR", "{data}/uv/tools"],
            &["$PIPX_HOME/venvs", "{data}/pipx/venvs"],
            &[".local/pipx/venvs"],
        ],
        ..ROW
    },
    Toolchain {
        name: "pip",
        programs: &["pip"],
        manifests: &["pyproject.toml", "setup.py", "requirements.txt"],
        configuration: &[&["$PIP_CONFIG_FILE", "{config}/pip/pip.conf"]],
        caches: &[&["$PIP_CACHE_DIR", "{cache}/pip"]],
        ..ROW
    },
    Toolchain {
        name: "uv",
        programs: &["uv", "uvx"],
        manifests: &["uv.lock"],
        configuration: &[&["$UV_CONFIG_FILE", "{config}/uv/uv.toml"]],
        caches: &[&["$UV_CACHE_DIR", "{cache}/uv"]],
        ..ROW
    },
    Toolchain {
        name: "go",
        programs: &["go", "gofmt", "golangci-lint"],
        manifests: &["go.mod", "go.work"],
        configuration: &[&["$GOENV", "{config}/go/env"]],
        caches: &[
            &["$GOCACHE", "{cache}/go-build"],
            &["$GOMODCACHE", "$GOPATH/pkg/mod", "go/pkg/mod"],
        ],
        ..ROW
    },
    Toolchain {
        name: "gradle",
        programs: &["gradle", "gradlew"],
        manifests: &[
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ],
        installed: &[&["$GRADLE_USER_HOME/jdks", ".gradle/jdks"]],
        caches: &[
            &["$GRADLE_USER_HOME/caches", ".gradle/caches"],
            &["$GRADLE_USER_HOME/wrapper", ".gradle/wrapper"],
            &["$GRADLE_USER_HOME/native", ".gradle/native"],
            &["$GRADLE_USER_HOME/daemon", ".gradle/daemon"],
            &["$GRADLE_USER_HOME/workers", ".gradle/workers"],
            &["$GRADLE_USER_HOME/notifications", ".gradle/notifications"],
            &["$GRADLE_USER_HOME/.tmp", ".gradle/.tmp"],
        ],
        ..ROW
    },
    Toolchain {
        name: "maven",
        programs: &["mvn", "mvnw"],
        manifests: &["pom.xml"],
        caches: &[
            &[".m2/repository"],
            &["$MAVEN_USER_HOME/wrapper", ".m2/wrapper"],
        ],
        ..ROW
    },
    Toolchain {
        name: "ccache",
        programs: &["ccache"],
        manifests: &["Makefile", "CMakeLists.txt", "meson.build", "configure"],
        configuration: &[&["$CCACHE_CONFIGPATH", "{config}/ccache/ccache.conf"]],
        caches: &[
            &["$CCACHE_DIR", "{cache}/ccache"],
            &["$CCACHE_DIR", "?.ccache"],
        ],
        ..ROW
    },
    Toolchain {
        name: "pre-commit",
        programs: &["pre-commit"],
        manifests: &[".pre-commit-config.yaml"],
        caches: &[&["$PRE_COMMIT_HOME", "{cache}/pre-commit"]],
        ..ROW
    },
    Toolchain {
        name: "sccache",
        programs: &["sccache"],
        manifests: &["Cargo.toml"],
        caches: &[&["$SCCACHE_DIR", "?{cache}/sccache"]],
        ..ROW
    },
    Toolchain {
        name: "asdf",
        launchers: &[&["$ASDF_DATA_DIR/shims", ".asdf/shims"]],
        installed: &[&["$ASDF_DATA_DIR", ".asdf"], &[".tool-versions"]],
        ..ROW
    },
    Toolchain {
        name: "mise",
        launchers: &[&["$MISE_DATA_DIR/shims", "{data}/mise/shims"]],
        installed: &[&["$MISE_DATA_DIR/installs", "{data}/mise/installs"]],
        ..ROW
    },
    Toolchain {
        name: "rbenv",
        launchers: &[&["$RBENV_ROOT/shims", ".rbenv/shims"]],
        installed: &[&["$RBENV_ROOT", ".rbenv"]],
        ..ROW
    },
];

/// Variables that hold a list of folders of programs or libraries.
pub(super) const LIST_VARIABLES: &[&str] = &[
    "PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "PKG_CONFIG_PATH",
    "GOPATH",
    "NODE_PATH",
    "PYTHONPATH",
    "PSModulePath",
    "SSL_CERT_DIR",
];

/// Variables that name one installed folder or file.
pub(super) const PLACE_VARIABLES: &[&str] = &[
    "ANDROID_HOME",
    "BAZELISK_HOME",
    "CONDA_PREFIX",
    "DOTNET_ROOT",
    "GOROOT",
    "GRADLE_HOME",
    "HOMEBREW_PREFIX",
    "JAVA_HOME",
    "MAVEN_HOME",
    "NVM_DIR",
    "PYENV_ROOT",
    "PYTHONHOME",
    "RUSTUP_HOME",
    "VCPKG_ROOT",
    "VIRTUAL_ENV",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GIT_TEMPLATE_DIR",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
];

/// What programs in a `bin` folder load from beside it.
pub(super) const BESIDE_BIN: &[&str] = &[
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "ssl/openssl.cnf",
];

/// Where package managers unpack dependencies outside the project. Any command may read these.
pub(super) const DEPENDENCY_SOURCES: &[Location] = &[
    &["$GOMODCACHE", "$GOPATH/pkg/mod", "go/pkg/mod"],
    &["$CARGO_HOME/registry/src", ".cargo/registry/src"],
];
