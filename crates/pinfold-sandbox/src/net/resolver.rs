//! The sandbox's name server.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::outcome::{Context, SandboxError};

/// 198.18.0.0/15 is set aside for tests, and belongs to no host.
const FIRST: u32 = u32::from_be_bytes([198, 18, 0, 1]);
const MAX_NAMES: usize = 20_000;
const HEADER: usize = 12;
const ADDRESS_RECORD: [u8; 4] = [0, 1, 0, 1];
const REFUSED: u8 = 5;
/// Room for a name and a zero after it.
const SLOT: usize = 256;

/// Gives each name an address. The address is the name's index in a file that all gates of a
/// session read.
pub(crate) struct Resolver {
    slots: File,
    positions: Mutex<HashMap<String, u32>>,
}

impl Resolver {
    pub(crate) fn new() -> Result<Self, SandboxError> {
        memfd_create("names", MemfdFlags::CLOEXEC)
            .map(Self::in_file)
            .or_cannot("make the resolver's table")
    }

    pub(crate) fn in_file(slots: OwnedFd) -> Self {
        Self {
            slots: slots.into(),
            positions: Mutex::default(),
        }
    }

    fn address_of(&self, name: String) -> Option<Ipv4Addr> {
        if name.rsplit('.').next() == Some("localhost") {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let mut positions = self
            .positions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let next = positions.len();
        if !positions.contains_key(&name) && next < MAX_NAMES && name.len() < SLOT {
            self.slots
                .write_all_at(name.as_bytes(), (next * SLOT) as u64)
                .ok()?;
            positions.insert(name.clone(), next as u32);
        }
        Some((FIRST + positions.get(&name)?).into())
    }

    pub(crate) fn name_at(&self, address: Ipv4Addr) -> Option<String> {
        let mut slot = [0; SLOT];
        self.slots
            .read_at(
                &mut slot,
                u64::from(u32::from(address).checked_sub(FIRST)?) * SLOT as u64,
            )
            .ok()?;
        Some(
            CStr::from_bytes_until_nul(&slot)
                .ok()?
                .to_str()
                .ok()?
                .to_owned(),
        )
        .filter(|name| !name.is_empty())
    }

    /// Answers one waiting query, if there is one.
    pub(crate) fn serve(&self, socket: &UdpSocket) {
        let mut query = [0; 1500];
        if let Ok((size, asker)) = socket.recv_from(&mut query)
            && let Some(reply) = self.reply(&query[..size])
        {
            let _ = socket.send_to(&reply, asker);
        }
    }

    /// An address for a question about one; for any other question, no records.
    pub(crate) fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let (header, mut rest) = query
            .split_first_chunk::<HEADER>()
            .filter(|(header, _)| header[2] & 0xf8 == 0 && header[4..6] == [0, 1])?;
        let mut labels = Vec::new();
        loop {
            match usize::from(*rest.split_off_first()?) {
                0 => break,
                length @ ..64 => labels.push(str::from_utf8(rest.split_off(..length)?).ok()?),
                _ => return None,
            }
        }
        let wants_address = rest.split_off(..4)? == ADDRESS_RECORD;
        let name = labels.join(".");
        let name = if name.len() < 254 {
            pinfold_policy::normal_host(&name)
        } else {
            None
        };
        let address = match &name {
            Some(name) if wants_address => self.address_of(name.clone()),
            _ => None,
        };
        let code = if name.is_none() || (wants_address && address.is_none()) {
            REFUSED
        } else {
            0
        };
        let mut reply = vec![header[0], header[1], 0x80 | (header[2] & 1), 0x80 | code];
        // The counts of questions, answers, authorities and additional records.
        reply.extend(
            [1, u16::from(address.is_some()), 0, 0]
                .map(u16::to_be_bytes)
                .as_flattened(),
        );
        reply.extend(&query[HEADER..query.len() - rest.len()]);
        if let Some(address) = address {
            // The question's name by reference, the type and class, a day to live, and four bytes
            // of address.
            reply.extend([0xc0, HEADER as u8]);
            reply.extend(ADDRESS_RECORD);
            reply.extend(86_400u32.to_be_bytes());
            reply.extend([0, 4]);
            reply.extend(address.octets());
        }
        Some(reply)
    }
}

impl AsFd for Resolver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.slots.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x01A\x04test\0\0\x01\0\x01";

    #[test]
    fn a_name_keeps_its_address_and_a_cut_query_gets_no_reply() {
        let names = Resolver::new().unwrap();
        let reply = names.reply(QUERY).unwrap();
        assert_eq!(
            names
                .name_at((*reply.last_chunk::<4>().unwrap()).into())
                .as_deref(),
            Some("a.test")
        );
        assert_eq!(names.reply(QUERY), Some(reply));
        assert!((0..QUERY.len()).all(|length| names.reply(&QUERY[..length]).is_none()));
    }
}
