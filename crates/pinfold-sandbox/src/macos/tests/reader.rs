//! Reads a profile and answers as Seatbelt is reported to. It shares no code with the writer, and
//! takes names as exact bytes, so that nothing rests on the kernel ignoring letter case.

use std::cell::RefCell;
use std::collections::HashMap;
use std::iter::Peekable;
use std::path::Path;
use std::rc::Rc;
use std::str::Chars;

use regex::bytes::{Regex, RegexBuilder};

#[derive(Debug)]
enum Term {
    Word(String),
    Text(String),
    Pattern(Rc<Regex>),
    List(Vec<Term>),
}

impl Term {
    fn text(&self) -> &str {
        match self {
            Self::Word(text) | Self::Text(text) => text,
            _ => "",
        }
    }
}

fn terms(source: &mut Peekable<Chars<'_>>, is_nested: bool) -> Vec<Term> {
    let mut found = Vec::new();
    loop {
        match source.next() {
            end @ (None | Some(')')) => {
                assert_eq!(end.is_some(), is_nested, "the brackets do not match");
                return found;
            }
            Some(';') => _ = source.find(|&each| each == '\n'),
            Some('(') => found.push(list(terms(source, true))),
            Some('"') => found.push(Term::Text(string(source))),
            Some(space) if space.is_whitespace() => {}
            Some(first) => {
                let rest = std::iter::from_fn(|| {
                    source.next_if(|&each| !each.is_whitespace() && !"()\"".contains(each))
                });
                found.push(Term::Word([first].into_iter().chain(rest).collect()));
            }
        }
    }
}

fn string(source: &mut Peekable<Chars<'_>>) -> String {
    let mut text = String::new();
    loop {
        match source.next().expect("a string has no end") {
            '"' => break,
            '\\' => text.push(
                source
                    .next()
                    .filter(|each| "\\\"".contains(*each))
                    .expect("an unknown escape"),
            ),
            plain => text.push(plain),
        }
    }
    assert!(
        text.len() <= 512,
        "a string is longer than is known to work"
    );
    text
}

/// Most are the same in every profile.
fn compiled(pattern: &str) -> Rc<Regex> {
    thread_local!(static KNOWN: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    let compile = || {
        RegexBuilder::new(pattern)
            .unicode(false)
            .build()
            .unwrap()
            .into()
    };
    KNOWN.with_borrow_mut(|known| Rc::clone(known.entry(pattern.into()).or_insert_with(compile)))
}

fn list(items: Vec<Term>) -> Term {
    match items[0].text() {
        "string-append" => Term::Text(items[1..].iter().map(Term::text).collect()),
        "regex" => Term::Pattern(compiled(items[1].text())),
        _ => Term::List(items),
    }
}

pub(super) struct Profile {
    definitions: HashMap<String, Term>,
    /// Whether it allows, its operations and its filters.
    rules: Vec<(bool, Vec<String>, Vec<Term>)>,
}

impl Profile {
    pub(super) fn read(text: &str) -> Self {
        let mut profile = Self {
            definitions: HashMap::new(),
            rules: Vec::new(),
        };
        for form in terms(&mut text.chars().peekable(), false) {
            let Term::List(mut items) = form else {
                panic!("{form:?} stands alone")
            };
            match items.remove(0).text() {
                "version" => {}
                "define" => {
                    _ = profile
                        .definitions
                        .insert(items[0].text().into(), items.remove(1))
                }
                verb @ ("allow" | "deny") => {
                    let is_operation = |item: &Term| matches!(item, Term::Word(word) if !profile.definitions.contains_key(word));
                    let (operations, filters): (Vec<_>, _) =
                        items.into_iter().partition(is_operation);
                    profile.rules.push((
                        verb == "allow",
                        operations.iter().map(|each| each.text().into()).collect(),
                        filters,
                    ));
                }
                other => panic!("{other} is no form of a profile"),
            }
        }
        profile
    }

    pub(super) fn rule_count(&self) -> usize {
        self.rules.len()
    }

    /// `subject` is a path, an address or a service's name, and `kind` a type of file or a
    /// protocol.
    pub(super) fn allows(&self, operation: &str, subject: impl AsRef<Path>, kind: &str) -> bool {
        let subject = subject.as_ref().to_str().unwrap();
        let last = |covers: &dyn Fn(&str) -> bool| {
            let mut rules = self
                .rules
                .iter()
                .rev()
                .filter(|(_, operations, _)| operations.iter().any(|each| covers(each)));
            rules.find(|(.., filters)| {
                filters.is_empty()
                    || filters
                        .iter()
                        .any(|filter| self.matches(filter, subject, kind))
            })
        };
        let is_family = |name: &str| {
            name.strip_suffix('*')
                .is_some_and(|start| operation.starts_with(start))
        };
        last(&|name| name == operation)
            .or_else(|| last(&is_family))
            .or_else(|| last(&|name| name == "default"))
            .unwrap()
            .0
    }

    fn matches(&self, filter: &Term, subject: &str, kind: &str) -> bool {
        let items = match filter {
            Term::Word(name) => return self.matches(&self.definitions[name], subject, kind),
            Term::Pattern(regex) => return regex.is_match(subject.as_bytes()),
            Term::List(items) => items,
            Term::Text(text) => panic!("{text:?} is no filter"),
        };
        let (first, mut inner) = (
            items[1].text(),
            items[1..]
                .iter()
                .map(|inner| self.matches(inner, subject, kind)),
        );
        match items[0].text() {
            "require-all" => inner.all(|holds| holds),
            "require-any" => inner.any(|holds| holds),
            "require-not" => !inner.any(|holds| holds),
            "literal" | "path-literal" | "global-name" => subject == first,
            "subpath" => Path::new(subject).starts_with(first),
            "vnode-type" => kind == first,
            "extension" => false,
            "remote" | "local" if first != kind => false,
            "remote" | "local" => match &items[2] {
                Term::Text(address) if address == "localhost:*" => {
                    subject.starts_with("localhost:")
                }
                Term::Text(address) => address == subject,
                path => self.matches(path, subject, kind),
            },
            other => panic!("the filter {other} is not known"),
        }
    }
}
