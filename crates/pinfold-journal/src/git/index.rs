//! Git's index file, as far as is needed to tell what is staged and to mark entries
//! "skip-worktree".

use std::borrow::Cow;
use std::path::Path;

use sha1::Digest;

/// The stat data that precedes an entry's object name.
const STAT_SIZE: usize = 40;
const EXTENDED: u16 = 0x4000;
const SKIP_WORKTREE: u16 = 0x4000;
const NAME_LENGTH: u16 = 0x0fff;

/// A parsed index.
pub struct Index<'a> {
    version: u32,
    hash_size: usize,
    /// The tracked files, ordered by name.
    pub entries: Vec<IndexEntry<'a>>,
    extensions: Vec<&'a [u8]>,
}

/// One tracked file.
pub struct IndexEntry<'a> {
    head: &'a [u8],
    flags: u16,
    more_flags: u16,
    /// The name as it is stored, with its final NUL: version 4 stores only how it differs from the
    /// one before.
    stored_name: &'a [u8],
    /// Its path from the top of the working tree.
    pub name: Cow<'a, [u8]>,
}

impl IndexEntry<'_> {
    pub(crate) fn object(&self) -> &[u8] {
        &self.head[STAT_SIZE..]
    }

    /// Whether git has seen the file with this size and this time of change, in nanoseconds.
    pub(crate) fn has_stat(&self, size: u64, modified: i128) -> bool {
        let (seconds, rest) = (
            (modified / 1_000_000_000) as u32,
            (modified % 1_000_000_000) as u32,
        );
        self.head[8..16] == [seconds.to_be_bytes(), rest.to_be_bytes()].concat()
            && self.head[36..40] == (size as u32).to_be_bytes()
    }

    /// Whether it is marked "skip-worktree".
    pub fn is_skipped(&self) -> bool {
        self.more_flags & SKIP_WORKTREE != 0
    }

    /// Sets or clears that mark.
    pub fn set_skipped(&mut self, skipped: bool) {
        self.more_flags =
            (self.more_flags & !SKIP_WORKTREE) | if skipped { SKIP_WORKTREE } else { 0 };
    }
}

fn take_number<const SIZE: usize>(rest: &mut &[u8]) -> Option<[u8; SIZE]> {
    rest.split_off(..SIZE)?.try_into().ok()
}

fn take_varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value: usize = 0;
    loop {
        let byte = *rest.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}

/// The NULs that end an entry of versions 2 and 3, beyond the name's own.
fn padding(size: usize) -> usize {
    size.next_multiple_of(8) - size
}

impl<'a> Index<'a> {
    /// `None` for a damaged index, a split one, or one of an unknown version. The file does not say
    /// which hash the repository uses, but only one size of hash fits it.
    pub fn parse(content: &'a [u8]) -> Option<Self> {
        Self::with_hash_size(content, 20).or_else(|| Self::with_hash_size(content, 32))
    }

    fn with_hash_size(content: &'a [u8], hash_size: usize) -> Option<Self> {
        let mut rest = content
            .get(..content.len().checked_sub(hash_size)?)?
            .strip_prefix(b"DIRC")?;
        let version = u32::from_be_bytes(take_number(&mut rest)?);
        if !(2..=4).contains(&version) {
            return None;
        }
        let mut index = Self {
            version,
            hash_size,
            entries: Vec::new(),
            extensions: Vec::new(),
        };
        for _ in 0..u32::from_be_bytes(take_number(&mut rest)?) {
            let entry = index.take_entry(&mut rest)?;
            index.entries.push(entry);
        }
        while !rest.is_empty() {
            let size = u32::from_be_bytes(take_number(&mut rest.get(4..)?)?) as usize;
            match rest.split_off(..size.checked_add(8)?)? {
                [b'l', b'i', b'n', b'k', ..] => return None,
                // These only record offsets, which a rewrite changes.
                [b'E', b'O', b'I', b'E', ..] | [b'I', b'E', b'O', b'T', ..] => {}
                extension => index.extensions.push(extension),
            }
        }
        Some(index)
    }

    fn take_entry(&self, rest: &mut &'a [u8]) -> Option<IndexEntry<'a>> {
        let before = rest.len();
        let head = rest.split_off(..STAT_SIZE + self.hash_size)?;
        let flags = u16::from_be_bytes(take_number(rest)?);
        let more_flags = if flags & EXTENDED == 0 {
            0
        } else {
            u16::from_be_bytes(take_number(rest)?)
        };
        let from_name = *rest;
        let dropped = if self.version == 4 {
            Some(take_varint(rest)?)
        } else {
            None
        };
        let text = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_bytes();
        rest.split_off(..=text.len())?;
        let stored_name = &from_name[..from_name.len() - rest.len()];
        let name = match dropped {
            Some(dropped) => {
                let previous = self.entries.last().map_or(&[][..], |entry| &entry.name);
                Cow::Owned([&previous[..previous.len().checked_sub(dropped)?], text].concat())
            }
            None => {
                rest.split_off(..padding(before - rest.len()))?;
                Cow::Borrowed(text)
            }
        };
        let fits = name.len() == usize::from(flags & NAME_LENGTH);
        fits.then_some(IndexEntry {
            head,
            flags,
            more_flags,
            stored_name,
            name,
        })
    }

    /// Whether anything at or beneath this path of the working tree is tracked.
    pub fn tracks(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_encoded_bytes();
        self.entries
            .iter()
            .filter_map(|entry| entry.name.strip_prefix(path))
            .any(|rest| matches!(rest, [] | [b'/', ..]))
    }

    /// What it says of each file, without the times and sizes that only speed git up.
    pub(crate) fn staged(&self) -> Vec<u8> {
        let mut staged = Vec::new();
        for entry in &self.entries {
            let (mode, flags) = (
                &entry.head[24..28],
                [entry.flags, entry.more_flags].map(u16::to_be_bytes),
            );
            staged.extend(
                [
                    mode,
                    entry.object(),
                    flags.as_flattened(),
                    &entry.name,
                    b"\0",
                ]
                .into_iter()
                .flatten(),
            );
        }
        staged
    }

    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let is_extended = self.entries.iter().any(|entry| entry.more_flags != 0);
        let version = if self.version == 4 {
            4
        } else {
            2 + u32::from(is_extended)
        };
        let mut content = [
            *b"DIRC",
            version.to_be_bytes(),
            (self.entries.len() as u32).to_be_bytes(),
        ]
        .concat();
        for entry in &self.entries {
            let start = content.len();
            content.extend(entry.head);
            if entry.more_flags == 0 {
                content.extend((entry.flags & !EXTENDED).to_be_bytes());
            } else {
                content.extend(
                    [entry.flags | EXTENDED, entry.more_flags]
                        .into_iter()
                        .flat_map(u16::to_be_bytes),
                );
            }
            content.extend(entry.stored_name);
            if version < 4 {
                content.resize(content.len() + padding(content.len() - start), 0);
            }
        }
        content.extend(self.extensions.concat());
        match self.hash_size {
            20 => content.extend(sha1::Sha1::digest(&content)),
            _ => content.extend(sha2::Sha256::digest(&content)),
        }
        content
    }
}
