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
    /// Its functions that run a text as code.
    pub(super) evaluating: &'static str,
}

const ROW: Interpreter = Interpreter {
    names: "",
    endings: "",
    inline: "-e",
    valued: "-e",
    module: "",
    has_backticks: false,
    evaluating: "eval",
};

pub(super) const TABLE: &[Interpreter] = &[
    Interpreter {
        names: "python pypy ipython",
        evaluating: "eval exec execfile",
        endings: "py",
        inline: "-c",
        valued: "-c -m -W -X",
        module: "-m",
        ..ROW
    },
    Interpreter {
        names: "node nodejs tsx ts-node",
        endings: "js cjs mjs ts",
        inline: "-e -p -pe --eval --print",
        valued: "-e -p -pe -r --eval --print --require --import --input-type",
        evaluating: "eval Function runInThisContext runInNewContext runInContext Script",
        ..ROW
    },
    Interpreter {
        names: "ruby irb",
        evaluating: "eval instance_eval class_eval module_eval",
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
        names: "lua luajit",
        evaluating: "load loadstring loadfile dofile",
        ..ROW
    },
    Interpreter {
        names: "rscript r",
        evaluating: "eval source",
        ..ROW
    },
    Interpreter {
        names: "julia",
        inline: "-e -E --eval --print",
        valued: "-e -E -t -p --eval --print",
        evaluating: "eval include_string",
        ..ROW
    },
    Interpreter {
        names: "elixir iex",
        inline: "-e --eval",
        valued: "-e -r --eval",
        evaluating: "eval_string",
        ..ROW
    },
    Interpreter {
        names: "osascript tclsh wish groovy racket",
        ..ROW
    },
    Interpreter {
        names: "expect guile",
        inline: "-c",
        valued: "-c",
        ..ROW
    },
    Interpreter {
        names: "awk gawk mawk nawk",
        inline: "",
        valued: "-f -v -F",
        ..ROW
    },
];
