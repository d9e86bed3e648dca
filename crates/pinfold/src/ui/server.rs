//! Who may talk to the page's server.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pinfold_engine::state::random_id;
use pinfold_policy::hash_of;

use super::http::{Connection, Response};
use super::{Api, FILES};

const TOKEN_HEADER: &str = "x-pinfold-token";
/// Connections that have not shown the token. One more closes the oldest, so that idle ones cannot
/// shut the person out.
const MAX_UNAUTHENTICATED: usize = 64;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

pub(crate) struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
    unauthenticated: Mutex<VecDeque<Arc<TcpStream>>>,
}

impl Server {
    pub(crate) fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: random_id::<32>()?,
            unauthenticated: Mutex::default(),
        })
    }

    /// The token is in the fragment, which a browser gives to the page's script and sends to
    /// nobody.
    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}/#{}", self.port, self.token)
    }

    pub(crate) fn serve(&self, api: &Api) -> ! {
        std::thread::scope(|threads| {
            loop {
                let Ok(stream) = self.listener.accept().map(|(stream, _)| Arc::new(stream)) else {
                    std::thread::sleep(PAUSE_AFTER_FAILURE);
                    continue;
                };
                self.admit(&stream);
                let _ = std::thread::Builder::new()
                    .stack_size(8 << 20)
                    .spawn_scoped(threads, move || {
                        let mut connection = Connection::new(&stream);
                        let response = self
                            .answer(&mut connection, &stream, api)
                            .unwrap_or_else(|refusal| refusal);
                        // A client that has gone is told nothing.
                        let _ = connection.respond(response);
                        self.forget(&stream);
                    });
            }
        })
    }

    fn unauthenticated(&self) -> MutexGuard<'_, VecDeque<Arc<TcpStream>>> {
        self.unauthenticated
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self, stream: &Arc<TcpStream>) {
        let mut unauthenticated = self.unauthenticated();
        unauthenticated.push_back(stream.clone());
        let excess = unauthenticated.len().saturating_sub(MAX_UNAUTHENTICATED);
        unauthenticated
            .drain(..excess)
            .for_each(|oldest| _ = oldest.shutdown(Shutdown::Both));
    }

    fn forget(&self, stream: &Arc<TcpStream>) {
        self.unauthenticated()
            .retain(|each| !Arc::ptr_eq(each, stream));
    }

    fn answer<'a>(
        &self,
        connection: &mut Connection<'_>,
        stream: &Arc<TcpStream>,
        api: &'a Api,
    ) -> Result<Response<'a>, Response<'a>> {
        let head = connection.head()?;
        let host = head.header("host").unwrap_or_default();
        let is_here = ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host == format!("{name}:{}", self.port));
        if !is_here
            || head
                .header("origin")
                .is_some_and(|origin| origin != format!("http://{host}"))
        {
            return Err(Response::refusal(403, "Only Pinfold's own page may ask."));
        }
        let Some(action) = head.path.strip_prefix("/api/") else {
            let file = FILES
                .iter()
                .find(|(path, ..)| *path == head.path && head.method == "GET");
            let (_, kind, content) =
                file.ok_or_else(|| Response::refusal(404, "There is no such file."))?;
            return Ok(Response::Whole(200, kind, (*content).into()));
        };
        // Compared by hash, so that the time taken says nothing of the token.
        if hash_of(head.header(TOKEN_HEADER).unwrap_or_default().as_bytes())
            != hash_of(self.token.as_bytes())
        {
            return Err(Response::refusal(
                401,
                "Open the whole address that `pinfold ui` printed.",
            ));
        }
        self.forget(stream);
        if head.method != "POST" {
            return Err(Response::refusal(405, "Use POST."));
        }
        Ok(api.respond(action, connection.body(&head)?))
    }
}
