//! Where the order of an enum decides a verdict, it is written out, so that moving a variant
//! changes nothing.

/// Implements `Ord` from a table that gives each variant its rank. A variant that is left out does
/// not compile.
macro_rules! precedence {
    ($name:ty: $($variant:pat => $rank:expr),+ $(,)?) => {
        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                Ord::cmp(&match self { $($variant => $rank),+ }, &match other { $($variant => $rank),+ })
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}

pub(crate) use precedence;
