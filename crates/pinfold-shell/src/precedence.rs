//! Orders that decide a verdict are written out as a `rank` method, so that moving a variant changes nothing.

/// Implements `Ord` by comparing what `rank` returns.
macro_rules! order_by_rank {
    ($name:ty) => {
        impl Ord for $name {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.rank().cmp(&other.rank())
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}

pub(crate) use order_by_rank;
