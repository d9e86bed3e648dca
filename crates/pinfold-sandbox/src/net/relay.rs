//! Copies between a connection inside and one outside.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const STACK_SIZE: usize = 128 << 10;
/// How long to wait without progress for an ended command's data to be sent.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// How many connections may still have something to send out.
static SENDING: AtomicUsize = AtomicUsize::new(0);
/// Changes whenever something is sent out.
static PROGRESS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn in_background(
    work: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().stack_size(STACK_SIZE).spawn(work)
}

/// Counts a connection from when the command may start to send, until this is dropped.
pub(crate) struct Sending(());

impl Sending {
    pub(crate) fn start() -> Self {
        SENDING.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        SENDING.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Waits until all that the ended command wrote has left, for as long as it keeps moving.
pub(crate) fn drain() {
    let mut last = (PROGRESS.load(Ordering::Relaxed), Instant::now());
    while SENDING.load(Ordering::SeqCst) > 0 && last.1.elapsed() < DRAIN_TIMEOUT {
        thread::sleep(Duration::from_micros(200));
        let progress = PROGRESS.load(Ordering::Relaxed);
        if progress != last.0 {
            last = (progress, Instant::now());
        }
    }
}

/// Whether closing the connection resets it, which tells the other end that what it got is not
/// whole.
pub(crate) fn set_abortive(stream: &TcpStream, is_abortive: bool) {
    let _ = rustix::net::sockopt::set_socket_linger(stream, is_abortive.then_some(Duration::ZERO));
}

/// Copies one direction. A clean end of input is passed on as such; any failure, or the sandbox's
/// end, resets the connection.
fn pump(mut from: &TcpStream, mut to: &TcpStream, progress: &AtomicUsize) {
    let _ = to.set_nodelay(true);
    set_abortive(to, true);
    let (mut buffer, advance) = (vec![0; 128 << 10], || {
        _ = progress.fetch_add(1, Ordering::Relaxed)
    });
    let is_whole = loop {
        match from.read(&mut buffer) {
            Ok(0) => break true,
            #[cfg(target_os = "linux")]
            Ok(size) if size == buffer.len() => {
                if to
                    .write_all(&buffer)
                    .and_then(|()| super::splice::move_rest(from, to, advance))
                    .is_err()
                {
                    break false;
                }
            }
            Ok(size) if to.write_all(&buffer[..size]).is_ok() => advance(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => break false,
        }
    };
    set_abortive(to, !is_whole);
    // Shutting down for reading sends nothing, and ends the other direction's wait.
    let _ = to.shutdown(if is_whole {
        Shutdown::Write
    } else {
        Shutdown::Read
    });
}

pub(crate) fn relay(inside: TcpStream, outside: TcpStream, sending: Sending) {
    thread::scope(|scope| {
        let receive = || pump(&outside, &inside, &AtomicUsize::new(0));
        if thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, receive)
            .is_ok()
        {
            pump(&inside, &outside, &PROGRESS);
        }
        drop(sending);
    });
}

/// Where `localhost` is. A server may listen on either.
pub(crate) fn loopback(port: u16) -> [SocketAddr; 2] {
    [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ]
}

/// Relays a connection from the host to the server inside.
#[cfg(target_os = "linux")]
pub(crate) fn admit(connection: TcpStream, port: u16) {
    // Counted first: the server may answer and end before `connect` returns here.
    let sending = Sending::start();
    let _ = in_background(move || {
        if let Ok(inside) = TcpStream::connect(&loopback(port)[..]) {
            relay(inside, connection, sending);
        }
    });
}
