//! Who listens on the host, found without connecting to anybody.

use std::fs::File;
use std::io::{BufRead, BufReader};

/// The port and inode of every listening TCP socket on the host.
pub(crate) fn listeners() -> Vec<(u16, u64)> {
    let parse = |row: String| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", _, _, _, _, _, inode, ..] => Some((
            u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?,
            inode.parse().ok()?,
        )),
        _ => None,
    };
    // Listeners come first. Small reads spare the kernel from listing every connection after them.
    let rows = |table| {
        BufReader::with_capacity(256, table)
            .lines()
            .skip(1)
            .map_while(|row| parse(row.ok()?))
    };
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(File::open)
        .flat_map(rows)
        .collect()
}
