//! Links the command for a quick start on Linux: statically, where the C library has an archive for
//! that, and with the functions that most runs need side by side. Every hook and launch is then
//! spared the loader, and the binary runs on any distribution.
//!
//! Rust's own switch, `crt-static`, needs flags that `cargo install` would not pass. So the linker
//! is given stand-ins for the shared libraries, which lead it to the archives.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

/// What the standard library links with, besides the unwinder.
const LIBRARIES: [&str; 6] = ["c", "m", "dl", "pthread", "rt", "util"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot.ld");
    println!("cargo::rerun-if-env-changed=PINFOLD_LINK_SHARED");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    let is_glibc = is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu");
    // Not every linker takes such a script, so one that the user has chosen does not get it.
    let has_own_linker = env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|it| it.contains("link"))
        || env::var("RUSTC_LINKER").is_ok_and(|name| !name.ends_with("gcc"));
    if is_glibc && is("PROFILE", "release") && !has_own_linker {
        let script = env::current_dir()?.join("hot.ld");
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    if !is_glibc || is("PINFOLD_LINK_SHARED", "1") || !has_archive() {
        return Ok(());
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    for name in LIBRARIES {
        let script = format!("INPUT(-l:lib{name}.a)\n");
        fs::write(folder.join(format!("lib{name}.so")), script)?;
    }
    fs::write(folder.join("libgcc_s.so"), "INPUT(-l:libgcc_eh.a)\n")?;
    // At a fixed address, none of the binary's 20,000 pointers has to be adjusted at each start.
    for flag in [&format!("-L{}", folder.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={flag}");
    }
    Ok(())
}

/// Before 2.34, glibc loads its name services at run time even into a static binary. That version
/// also moved threads into `libc.a`, and left `libpthread.a` empty.
fn has_archive() -> bool {
    let read = |name: &str| {
        let said = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
            .arg(format!("-print-file-name={name}"))
            .output()?;
        fs::read(String::from_utf8_lossy(&said.stdout).trim())
    };
    read("libc.a").is_ok() && read("libpthread.a").is_ok_and(|bytes| bytes == b"!<arch>\n")
}
