//! A stand-in for the user's ssh-agent that makes git signatures with one key, and does nothing
//! else.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;

use crate::Signing;
use crate::outcome::{Attempt, Block};

const FAILURE: u8 = 5;
const LIST: u8 = 11;
const KEYS: u8 = 12;
const SIGN: u8 = 13;
/// Far above any key and digest.
const MAX_MESSAGE: usize = 64 << 10;

/// The connection to the real agent, and the one key that may be used.
pub(crate) struct Signer {
    agent: UnixStream,
    turn: Mutex<()>,
    key: Vec<u8>,
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}

fn read_message(mut stream: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = vec![0; length];
    stream.read_exact(&mut message).map(|()| message)
}

/// Whether a request is exactly that for an SSH signature, in git's namespace, with `key`. What a
/// login signs starts with a length, and so never with these letters.
fn is_git_signature(mut request: &[u8], key: &[u8]) -> Option<bool> {
    let (named, data) = (take_string(&mut request)?, take_string(&mut request)?);
    let mut data = data.strip_prefix(b"SSHSIG")?;
    let [namespace, reserved, algorithm, digest] = [(); 4].map(|()| take_string(&mut data));
    let is_digest = matches!(
        (algorithm?, digest?.len()),
        (b"sha256", 32) | (b"sha512", 64)
    );
    Some(
        named == key
            && namespace? == b"git"
            && reserved?.is_empty()
            && is_digest
            && data.is_empty()
            && request.len() == 4,
    )
}

impl Signing {
    /// Has git sign with this key, through the stand-in at `socket`.
    pub(crate) fn add_variables(&self, socket: &Path, all: &mut BTreeMap<OsString, OsString>) {
        let given = all
            .get(OsStr::new("GIT_CONFIG_COUNT"))
            .and_then(|count| count.to_str()?.parse().ok());
        let index: u64 = given.unwrap_or(0u32).into();
        let added = [
            ("GIT_CONFIG_COUNT".into(), (index + 1).to_string()),
            (format!("GIT_CONFIG_KEY_{index}"), "user.signingKey".into()),
            (
                format!("GIT_CONFIG_VALUE_{index}"),
                format!("key::{}", self.public_key),
            ),
        ];
        all.extend(added.map(|(name, value): (String, String)| (name.into(), value.into())));
        all.insert("SSH_AUTH_SOCK".into(), socket.into());
    }
}

impl Signer {
    /// `None` if the agent does not answer: git then says that it cannot sign, and other commands
    /// run as usual.
    pub(crate) fn connect(signing: &Signing) -> Option<Arc<Self>> {
        let key = base64::prelude::BASE64_STANDARD
            .decode(signing.public_key.split(' ').nth(1)?)
            .ok()?;
        Some(
            Self {
                agent: UnixStream::connect(&signing.agent).ok()?,
                turn: Mutex::default(),
                key,
            }
            .into(),
        )
    }

    /// Answers one client until it hangs up. `on_block` is called for each signature that is
    /// refused.
    pub(crate) fn serve(
        &self,
        mut client: &UnixStream,
        on_block: impl Fn(Block),
    ) -> io::Result<()> {
        loop {
            let request = read_message(client)?;
            let answer = match request.split_first() {
                Some((&LIST, [])) => [
                    &[KEYS, 0, 0, 0, 1],
                    &framed(&self.key)[..],
                    &framed(b"git signatures only"),
                ]
                .concat(),
                Some((&SIGN, rest)) if is_git_signature(rest, &self.key) == Some(true) => {
                    let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
                    (&self.agent).write_all(&framed(&request))?;
                    read_message(&self.agent)?
                }
                Some((&SIGN, _)) => {
                    let cause = "The agent in the sandbox makes git signatures with the configured key, and no logins.";
                    on_block(Block::new(
                        Attempt::Connect,
                        "ssh-agent",
                        Some(cause.into()),
                    ));
                    vec![FAILURE]
                }
                _ => vec![FAILURE],
            };
            client.write_all(&framed(&answer))?;
        }
    }
}

impl AsFd for Signer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.agent.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(key: &[u8], namespace: &[u8], more: &[u8]) -> Vec<u8> {
        let data = [
            b"SSHSIG",
            &framed(namespace)[..],
            &framed(b""),
            &framed(b"sha512"),
            &framed(&[7; 64]),
            more,
        ]
        .concat();
        [framed(key), framed(&data), vec![0; 4]].concat()
    }

    #[test]
    fn only_a_whole_git_signature_with_the_one_key_passes() {
        let passes = |request: &[u8]| is_git_signature(request, b"key") == Some(true);
        let good = request(b"key", b"git", b"");
        assert!(passes(&good));
        assert!((0..good.len()).all(|length| !passes(&good[..length])));
        for bad in [
            request(b"other", b"git", b""),
            request(b"key", b"file", b""),
            request(b"key", b"git", b"x"),
        ] {
            assert!(!passes(&bad));
        }
    }
}
