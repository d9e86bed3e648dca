//! Writes a man page for each command into the folder given. `packaging/release` runs this, so that
//! the generator stays out of the `pinfold` binary.

use std::io;

fn main() -> io::Result<()> {
    let folder = std::env::args_os()
        .nth(1)
        .ok_or_else(|| io::Error::other("usage: man_pages FOLDER"))?;
    clap_mangen::generate_to(pinfold::cli::grammar(), folder)
}
