//! The limits of the analysis. A line that passes one gets a finding, and is not analysed further.

/// The longest line, or script, that is analysed.
pub const MAX_SIZE: usize = 256 << 10;
/// The largest script in another language that is searched, in bytes. Bundles are large.
pub const MAX_SCRIPT_SIZE: usize = 16 << 20;
/// How deeply commands can nest in substitutions, groups, `sh -c`, functions and the like.
pub const MAX_DEPTH: usize = 32;
/// How many scripts deep the scripts that a line runs are read.
pub const MAX_SCRIPT_DEPTH: usize = 3;
/// How many commands a line can have, with its loops unrolled and its scripts read.
pub const MAX_COMMANDS: usize = 5000;
