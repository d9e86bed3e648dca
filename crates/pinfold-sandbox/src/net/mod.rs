//! The network by host name.
//!
//! The sandbox has only loopback. Its resolver gives every name an address of its own and asks
//! nobody, so the verdict falls at `connect`, where host and port are both known. The launcher then
//! dials outside, and init relays.

pub(crate) mod dial;
#[cfg(target_os = "linux")]
pub(crate) mod listeners;
pub(crate) mod relay;
#[cfg(target_os = "linux")]
pub(crate) mod resolver;
#[cfg(target_os = "linux")]
mod splice;
