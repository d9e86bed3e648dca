//! A bulk transfer through the relay beside one over the host's own loopback. Needs `curl`.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::fixture::Fixture;
use crate::timing::{medians, row, time};

const MEBIBYTES: usize = 1024;

pub(crate) fn run() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let chunk = vec![0; 1 << 20];
        for mut client in server.incoming().flatten() {
            let _request = client.read(&mut [0; 4096]).unwrap();
            write!(
                client,
                "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n",
                MEBIBYTES << 20
            )
            .unwrap();
            (0..MEBIBYTES).for_each(|_| client.write_all(&chunk).unwrap());
        }
    });
    let fixture = Fixture::new();
    fixture.policy(&format!("[network]\nallow = ['localhost:{port}']"));
    let address = format!("http://127.0.0.1:{port}/");
    let [direct, relayed] = medians(5, |index| {
        time(
            if index == 0 {
                fixture.program("curl")
            } else {
                fixture.command(&["run", "--", "curl"])
            }
            .args(["-s", &address]),
        )
    });
    row(
        "Downloading 1 GiB through the relay",
        relayed,
        ("direct loopback", direct),
        2.0,
    );
}
