//! Line numbers, for messages.

/// Turns offsets in a text into line numbers.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub(super) fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub(super) fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&line_end| line_end < offset) + 1
    }
}
