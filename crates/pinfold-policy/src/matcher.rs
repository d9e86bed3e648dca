//! The one matcher: many patterns in a trie, so that a look-up costs by the subject's length, not
//! the rule count.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::glob::{Segment, is_wildcard, wild_matches};

type NodeId = u32;

/// The nodes that a subject's steps have led to so far.
pub(crate) type States = SmallVec<[NodeId; 12]>;

/// Patterns, each with a number of the caller's choosing.
#[derive(Debug)]
pub(crate) struct Matcher {
    nodes: Vec<Node>,
}

#[derive(Debug, Default)]
struct Node {
    literal: Names<NodeId>,
    wild: Option<Box<Wilds>>,
    any_depth: Option<NodeId>,
    /// This node is a `**`: it stays reached whatever the next step is.
    repeats: bool,
    values: SmallVec<[u32; 2]>,
}

/// Most nodes have one child, for which a comparison beats a hash.
#[derive(Debug, Default)]
enum Names<T> {
    #[default]
    None,
    One(Box<[u8]>, T),
    Many(HashMap<Box<[u8]>, T>),
}

impl<T: Default> Names<T> {
    fn get(&self, name: &[u8]) -> Option<&T> {
        match self {
            Self::None => None,
            Self::One(only, value) => (**only == *name).then_some(value),
            Self::Many(map) => map.get(name),
        }
    }

    fn entry(&mut self, name: &[u8]) -> &mut T {
        *self = match std::mem::take(self) {
            Self::None => Self::One(name.into(), T::default()),
            Self::One(only, value) if *only != *name => {
                Self::Many([(only, value)].into_iter().collect())
            }
            unchanged => unchanged,
        };
        match self {
            Self::One(_, value) => value,
            Self::Many(map) => map.entry(name.into()).or_default(),
            Self::None => unreachable!("the name was just added"),
        }
    }
}

type Candidates = Vec<(Box<[u8]>, NodeId)>;

/// Wild names, filed under their longest run of plain text, so that only a few are tried for a
/// subject.
#[derive(Debug, Default)]
struct Wilds {
    by_text: Names<Candidates>,
    probes: Vec<(Anchor, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Anchor {
    Start,
    End,
    Anywhere,
}

impl Wilds {
    fn entry(&mut self, pattern: &[u8]) -> &mut NodeId {
        let runs: Vec<&[u8]> = pattern.split(|&byte| is_wildcard(byte)).collect();
        let anchor_of = |index| match index {
            0 => Anchor::Start,
            last if last == runs.len() - 1 => Anchor::End,
            _ => Anchor::Anywhere,
        };
        let anchored = runs
            .iter()
            .enumerate()
            .map(|(index, run)| (anchor_of(index), *run));
        let (anchor, text) = anchored
            .max_by_key(|(anchor, run)| (run.len(), *anchor != Anchor::Anywhere))
            .unwrap_or((Anchor::End, b""));
        if !self.probes.contains(&(anchor, text.len())) {
            self.probes.push((anchor, text.len()));
        }
        let candidates = self.by_text.entry(text);
        let known = candidates
            .iter()
            .position(|(known, _)| **known == *pattern)
            .unwrap_or_else(|| {
                candidates.push((pattern.into(), 0));
                candidates.len() - 1
            });
        &mut candidates[known].1
    }

    fn matching(&self, name: &[u8], mut found: impl FnMut(NodeId)) {
        for &(anchor, length) in &self.probes {
            let Some(last) = name.len().checked_sub(length) else {
                continue;
            };
            let starts = match anchor {
                Anchor::Start => 0..1,
                Anchor::End => last..last + 1,
                Anchor::Anywhere => 0..last + 1,
            };
            for start in starts {
                for (pattern, node) in self
                    .by_text
                    .get(&name[start..start + length])
                    .into_iter()
                    .flatten()
                {
                    if wild_matches(pattern, name) {
                        found(*node);
                    }
                }
            }
        }
    }
}

impl Default for Matcher {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
        }
    }
}

impl Matcher {
    /// Adds the pattern that is the plain steps of `root` followed by `tail`.
    pub(crate) fn insert<'a>(
        &mut self,
        root: impl IntoIterator<Item = &'a [u8]>,
        tail: &[Segment],
        value: usize,
    ) {
        let mut at = root.into_iter().fold(0, |at, name| {
            self.child(at, false, |node| node.literal.entry(name))
        });
        for segment in tail {
            at = match segment {
                Segment::Literal(name) => self.child(at, false, |node| node.literal.entry(name)),
                Segment::Wild(name) => self.child(at, false, |node| {
                    node.wild.get_or_insert_default().entry(name)
                }),
                Segment::AnyDepth => self.child(at, true, |node| node.any_depth.get_or_insert(0)),
            };
        }
        self.nodes[at as usize].values.push(value as u32);
    }

    fn child(
        &mut self,
        parent: NodeId,
        repeats: bool,
        slot: impl FnOnce(&mut Node) -> &mut NodeId,
    ) -> NodeId {
        let fresh = self.nodes.len() as NodeId;
        let child = slot(&mut self.nodes[parent as usize]);
        // The root is nobody's child, so 0 marks a child that is still to be made.
        if *child != 0 {
            return *child;
        }
        *child = fresh;
        self.nodes.push(Node {
            repeats,
            ..Node::default()
        });
        fresh
    }

    fn reach(&self, states: &mut States, id: NodeId) {
        let mut next = Some(id);
        while let Some(id) = next.filter(|id| !states.contains(id)) {
            states.push(id);
            next = self.nodes[id as usize].any_depth;
        }
    }

    pub(crate) fn walk<'a>(&self, steps: impl IntoIterator<Item = &'a [u8]>) -> States {
        let (mut states, mut next) = (&mut States::new(), &mut States::new());
        self.reach(states, 0);
        for name in steps {
            next.clear();
            for &id in states.iter() {
                let node = &self.nodes[id as usize];
                if node.repeats {
                    self.reach(next, id);
                }
                if let Some(&child) = node.literal.get(name) {
                    self.reach(next, child);
                }
                if let Some(wild) = &node.wild {
                    wild.matching(name, |child| self.reach(next, child));
                }
            }
            std::mem::swap(&mut states, &mut next);
        }
        std::mem::take(states)
    }

    /// The numbers of the patterns that match the steps walked.
    pub(crate) fn matches<'a>(&'a self, states: &'a States) -> impl Iterator<Item = usize> + 'a {
        states
            .iter()
            .flat_map(|&id| &self.nodes[id as usize].values)
            .map(|&value| value as usize)
    }

    /// The states that can still match something longer, in an order that can be compared.
    pub(crate) fn live(&self, mut states: States) -> States {
        states.retain(|id| {
            let node = &self.nodes[*id as usize];
            node.repeats || node.wild.is_some() || !matches!(node.literal, Names::None)
        });
        states.sort_unstable();
        states
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn by_definition(pattern: &[Segment], steps: &[String]) -> bool {
        match pattern {
            [] => steps.is_empty(),
            [Segment::AnyDepth, rest @ ..] => {
                (0..=steps.len()).any(|skip| by_definition(rest, &steps[skip..]))
            }
            [first, rest @ ..] => {
                steps
                    .first()
                    .is_some_and(|step| first.matches(step.as_bytes()))
                    && by_definition(rest, &steps[1..])
            }
        }
    }

    fn segment() -> impl Strategy<Value = Segment> {
        prop_oneof![1 => Just(Segment::AnyDepth), 4 => "[ab*?]{1,4}".prop_map(|text| Segment::name(&text))]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]
        #[test]
        fn the_trie_finds_what_trying_each_pattern_finds(
            patterns in prop::collection::vec(prop::collection::vec(segment(), 0..4), 1..24),
            steps in prop::collection::vec("[abé]{1,3}", 0..4),
        ) {
            let mut matcher = Matcher::default();
            patterns.iter().enumerate().for_each(|(index, pattern)| matcher.insert([], pattern, index));
            let states = matcher.walk(steps.iter().map(String::as_bytes));
            let mut found: Vec<usize> = matcher.matches(&states).collect();
            found.sort_unstable();
            let expected: Vec<usize> = (0..patterns.len()).filter(|&at| by_definition(&patterns[at], &steps)).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
