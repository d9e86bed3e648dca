//! The table of interpreters other than shells.

pub(super) struct Interpreter {
    pub(super) names: &'static str,
    /// The endings of its script files.
    pub(super) endings: &'static str,
    /// Its options whose value is code.
    pub(super) inline: &'static str,
    /// Its options that take a value, those above included.
    pub(super) valued: &'static str,
    /// Its option whose value is a module to run as a program.
    pub(super) module: &'static str,
    /// Backticks run a shell command in it.
    pub(super) has_backticks: bool,
}

const ROW: Interpreter = Interpreter {
    names: "",
    endings: "",
    inline: "-e",
    valued: "-e",
    module: "",
    has_backticks: false,
};

pub(super) const TABLE: &[Interpreter] = &[
    Interpreter {
        names: "python pypy",
        endings: "py",
        inline: "-c",
        valued: "-c -m -W -X",
        module: "-m",
        ..ROW
    },
    Interpreter {
        names: "node nodejs tsx ts-node",
        endings: "js cjs mjs ts",
        inline: "-e -p --eval --print",
        valued: "-e -p -r --eval --print --require --import",
        ..ROW
    },
    Interpreter {
        names: "ruby",
        endings: "rb",
        valued: "-e -r -I",
        has_backticks: true,
        ..ROW
    },
    Interpreter {
        names: "perl",
        endings: "pl",
        inline: "-e -E",
        valued: "-e -E -M -I",
        has_backticks: true,
        ..ROW
    },
    Interpreter {
        names: "php",
        endings: "php",
        inline: "-r",
        valued: "-r -d",
        has_backticks: true,
        ..ROW
    },
    Interpreter {
        names: "lua osascript",
        ..ROW
    },
    Interpreter {
        names: "awk gawk mawk nawk",
        inline: "",
        valued: "-f -v -F",
        ..ROW
    },
];
