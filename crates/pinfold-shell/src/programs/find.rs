//! Programs that run a command on each of many names.

use super::run::Run;
use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Touch};
use crate::options::{Options, listed};
use crate::walk::Walker;

/// The tests and options of `find` that take a value.
const VALUED: &str = "-name -iname -path -ipath -wholename -regex -iregex -lname -type -xtype -size -perm -user -group -uid -gid -newer -anewer \
    -cnewer -newermt -mtime -atime -ctime -mmin -amin -cmin -maxdepth -mindepth -printf -regextype -links -inum -samefile -fstype";
/// Those that pick nothing out.
const UNSELECTIVE: &str = "-type -maxdepth -mindepth -depth -xdev -mount -follow -noleaf -ignore_readdir_race -true -ls -print -print0 -delete";
/// The most names that a command is walked for, one by one.
const MAX_NAMES: usize = 32;

/// What stands for the names beneath `root` that `pattern` picks.
fn beneath(root: &Argument, pattern: &str) -> Argument {
    let joined = root.join(&format!("**/{pattern}"));
    if joined.is_unknown() {
        joined
    } else {
        Argument {
            certainty: Certainty::Pattern,
            ..joined
        }
    }
}

/// Runs `words` once for each name, which replaces `placeholder`, or else comes last.
fn run_each(
    walker: &mut Walker<'_>,
    words: &[Argument],
    placeholder: Option<&str>,
    names: &[Argument],
) {
    walker.effects.is_compound = true;
    if words.is_empty() {
        return;
    }
    let unknown = [Argument::unknown()];
    let names = if names.len() > MAX_NAMES && placeholder.is_some() {
        &unknown
    } else {
        names
    };
    let runs = match placeholder {
        Some(placeholder) => names
            .iter()
            .map(|name| {
                words
                    .iter()
                    .map(|word| word.replacing(placeholder, name))
                    .collect()
            })
            .collect(),
        None => vec![[words, names].concat()],
    };
    for words in &runs {
        walker.in_subshell(|walker| walker.start(words, &Stream::Inherited, false));
    }
}

pub(super) fn find(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let mut arguments = run.arguments;
    while let [option, rest @ ..] = arguments {
        arguments = match option.text.as_str() {
            "-D" => rest.get(1..).unwrap_or_default(),
            text if listed("-H -L -P -E -X -x -s -d --", text) || text.starts_with("-O") => rest,
            _ => break,
        };
    }
    let (roots, mut rest) = arguments.split_at(
        arguments
            .iter()
            .take_while(|word| !word.text.starts_with(['-', '(', '!']))
            .count(),
    );
    let here = [Argument::known(".")];
    let roots = if roots.is_empty() { &here } else { roots };
    let (mut names, mut commands) = (Vec::new(), Vec::new());
    let (mut deletes, mut is_selective, mut is_reader, mut is_simple, mut alternatives) =
        (false, false, true, true, 0);
    while let Some(word) = rest.split_off_first() {
        let word = word.text.as_str();
        let value = if listed(VALUED, word) || word.starts_with("-fprint") || word == "-fls" {
            rest.split_off_first()
        } else {
            None
        };
        match (word, value) {
            ("-exec" | "-execdir" | "-ok" | "-okdir", _) => {
                let length = rest
                    .iter()
                    .take_while(|word| !matches!(&*word.text, ";" | "+"))
                    .count();
                commands.extend(rest.split_off(..length));
                rest.split_off_first();
                continue;
            }
            ("-delete", _) => (deletes, is_simple) = (true, is_simple && is_selective),
            ("-name", Some(name)) if !name.is_unknown() => names.push(name.text.as_str()),
            ("-type", Some(kind)) if listed("l p s", &kind.text) => is_selective = true,
            ("-o" | "-or", _) => alternatives += 1,
            ("!" | "-not" | ",", _) => is_simple = false,
            ("-fprint" | "-fprint0" | "-fprintf" | "-fls", Some(file)) => {
                walker.touch(file, Touch::Write, false);
                is_reader = false;
            }
            ("-files0-from", _) => is_reader = false,
            _ => {}
        }
        is_selective |= !listed(UNSELECTIVE, word);
    }
    // Only where every alternative names its files do the names say what is picked.
    if !is_simple || names.len() <= alternatives {
        names = vec![if is_selective { "?*" } else { "*" }];
    }
    let found: Vec<Argument> = roots
        .iter()
        .flat_map(|root| names.iter().map(move |name| beneath(root, name)))
        .collect();
    roots
        .iter()
        .for_each(|root| walker.touch(root, Touch::Read, true));
    if is_reader && !deletes && commands.is_empty() {
        walker.set_role(Role::Reader);
    }
    if deletes {
        found
            .iter()
            .for_each(|name| walker.destroy(name, true, Some(Concern::Delete)));
    }
    commands
        .iter()
        .for_each(|words| run_each(walker, words, Some("{}"), &found));
    if commands.is_empty() && !arguments.iter().any(|word| word.text == "-printf") {
        Stream::Paths(found.into())
    } else {
        Stream::Unknown
    }
}

pub(super) fn fd(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let runs = |word: &Argument| {
        word.text.starts_with("--exec")
            || (word.text.starts_with('-')
                && !word.text.starts_with("--")
                && word.text.contains(['x', 'X']))
    };
    let (own, command) = run
        .arguments
        .split_at(run.arguments.iter().take_while(|word| !runs(word)).count());
    let options = Options::of(
        own,
        "-e -t -d -E -S -c -j --extension --type --max-depth --exclude --size --changed-within --changed-before --search-path --base-directory",
    );
    let here = Argument::known(".");
    let mut roots: Vec<&Argument> = options
        .operands
        .iter()
        .skip(1)
        .copied()
        .chain(options.values("--search-path --base-directory"))
        .collect();
    if roots.is_empty() {
        roots.push(&here);
    }
    let takes_all = matches!(options.operand(0), "" | "." | ".*")
        && options
            .has_only("-H -I -u -t --type --hidden --no-ignore --search-path --base-directory");
    roots
        .iter()
        .for_each(|root| walker.touch(root, Touch::Read, true));
    let found: Vec<Argument> = roots
        .iter()
        .map(|root| beneath(root, if takes_all { "*" } else { "?*" }))
        .collect();
    match command.get(1..) {
        Some(words) => run_each(
            walker,
            words,
            words
                .iter()
                .any(|word| word.text.contains("{}"))
                .then_some("{}"),
            &found,
        ),
        None if options.has("--base-directory --search-path") => return Stream::Unknown,
        None => walker.set_role(Role::Reader),
    }
    Stream::Paths(found.into())
}

/// The lines of a stream, each as one argument.
fn lines(input: &Stream) -> Vec<Argument> {
    match input {
        Stream::Text(text) if !text.is_unknown() => {
            text.text.lines().map(Argument::known).collect()
        }
        other => other.words(),
    }
}

pub(super) fn xargs(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let valued = "-a -d -E -I -J -L -n -P -R -s -S --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var";
    let (options, words) = Options::leading(run.arguments, valued);
    options
        .values("-a --arg-file")
        .for_each(|file| walker.touch(file, Touch::Read, false));
    let input = if options.has_exactly("-a --arg-file") {
        &Stream::Unknown
    } else {
        run.input
    };
    match options
        .value("-I -J --replace")
        .map(|mark| mark.text.as_str())
        .or(options.has("-i --replace").then_some("{}"))
    {
        Some(placeholder) => run_each(walker, words, Some(placeholder), &lines(input)),
        None => run_each(walker, words, None, &input.words()),
    }
    Stream::Unknown
}

pub(super) fn parallel(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let valued = "-a -j -n -N -L -I -S -d --jobs --results --joblog --delay --timeout --colsep --sshlogin --workdir --halt --retries --tmpdir";
    let (options, rest) = Options::leading(run.arguments, valued);
    let (words, given) = rest.split_at(
        rest.iter()
            .take_while(|word| !word.text.starts_with(":::"))
            .count(),
    );
    let names = match given.first().map(|mark| mark.text.as_str()) {
        Some(":::") => given
            .iter()
            .filter(|word| !word.text.starts_with(":::"))
            .cloned()
            .collect(),
        None if !options.has_exactly("-a") => lines(run.input),
        _ => vec![Argument::unknown()],
    };
    let placeholder = options.value("-I").map_or("{}", |mark| &mark.text);
    let has_placeholder = words.iter().any(|word| word.text.contains(placeholder));
    match words {
        // It hands its command to a shell, so one word can be a whole line.
        [] | [_] if words.iter().all(|word| word.text.contains(' ')) => {
            for name in names
                .iter()
                .take(MAX_NAMES)
                .chain(names.get(MAX_NAMES).map(|_| Argument::unknown()).as_ref())
            {
                let line = if has_placeholder {
                    words[0].replacing(placeholder, name)
                } else {
                    Argument::joined(&[words, std::slice::from_ref(name)].concat())
                };
                walker.run_shell_text(&line, &[], &Stream::Inherited);
            }
        }
        _ if has_placeholder => run_each(walker, words, Some(placeholder), &names),
        _ => run_each(
            walker,
            &[words, &[Argument::known(placeholder)]].concat(),
            Some(placeholder),
            &names,
        ),
    }
    Stream::Unknown
}
