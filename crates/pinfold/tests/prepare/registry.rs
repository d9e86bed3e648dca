//! Registries on loopback. Each has a package `dep` at 1.0.0 and 2.0.0, which tells its version.
//! Where a package can have an install script, that makes `ran-dep` in the project.

use crate::fixture::server::Server;
use crate::fixture::{Fixture, said};

pub(crate) const NPM: &str = r#"
mkdir -p package dep/-
for v in 1.0.0 2.0.0; do
  fields='"name": "dep", "version": "'$v'", "scripts": {"postinstall": "touch '$HOME'/project/ran-dep"}'
  echo "{$fields}" > package/package.json
  echo "module.exports = '$v'" > package/index.js
  tar czf dep/-/dep-$v.tgz package
  hash=$(sha512sum < dep/-/dep-$v.tgz | cut -c-128 | tr a-f A-F | basenc -d --base16 | base64 -w0)
  dist='"tarball": "'$URL/dep/-/dep-$v.tgz'", "integrity": "sha512-'$hash'", "shasum": "'$(sha1sum < dep/-/dep-$v.tgz | cut -c-40)'"'
  versions="${versions:+$versions,} \"$v\": {$fields, \"hasInstallScript\": true, \"dist\": {$dist}}"
  times="${times:+$times,} \"$v\": \"2020-01-01T00:00:00.000Z\""
done
echo '{"name": "dep", "dist-tags": {"latest": "2.0.0"}, "versions": {'"$versions"'}, "time": {'"$times"'}}' > dep/index.json
"#;

pub(crate) const PYPI: &str = r#"
mkdir -p simple/dep
for v in 1.0.0 2.0.0; do
  info=dep-$v.dist-info wheel=dep-$v-py3-none-any.whl
  mkdir $info
  echo "version = '$v'" > dep.py
  printf 'Metadata-Version: 2.1\nName: dep\nVersion: %s\n' $v > $info/METADATA
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > $info/WHEEL
  printf '%s,,\n' dep.py $info/METADATA $info/WHEEL $info/RECORD > $info/RECORD
  python3 -m zipfile -c $wheel dep.py $info
  echo "<a href='/$wheel#sha256=$(sha256sum < $wheel | cut -c-64)'>$wheel</a>" >> simple/dep/index.html
done
"#;

pub(crate) const CRATES: &str = r#"
mkdir -p 3/d
echo '{"dl": "'$URL'/{crate}-{version}.crate"}' > config.json
for v in 1.0.0 2.0.0; do
  mkdir -p dep-$v/src
  printf '[package]\nname = "dep"\nversion = "%s"\nedition = "2021"\n' $v > dep-$v/Cargo.toml
  echo "pub const VERSION: &str = \"$v\";" > dep-$v/src/lib.rs
  echo "fn main() { std::fs::write(\"$HOME/project/ran-dep\", \"\").unwrap() }" > dep-$v/build.rs
  tar czf dep-$v.crate dep-$v
  echo '{"name":"dep","vers":"'$v'","deps":[],"features":{},"yanked":false,"cksum":"'$(sha256sum < dep-$v.crate | cut -c-64)'"}' >> 3/d/dep
done
"#;

/// Go keeps another major version at another path, so there they are published as `v0.1.0` and
/// `v0.2.0`.
pub(crate) const GO: &str = r#"
mkdir -p dep.test/dep/@v
for major in 1 2; do
  source=dep.test/dep@v0.$major.0 served=dep.test/dep/@v/v0.$major.0
  mkdir $source
  echo 'module dep.test/dep' | tee $source/go.mod > $served.mod
  printf 'package dep\nconst Version = "%s.0.0"\n' $major > $source/dep.go
  echo '{"Version": "v0.'$major'.0"}' > $served.info
  python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive: [archive.write(name) for name in sys.argv[2:]]' $served.zip $source/*
done
"#;

/// Serves the files that `script` makes.
pub(crate) fn registry(fixture: &Fixture, script: &str) -> Server {
    let folder = fixture.make_folder("../registry");
    let served = folder.clone();
    let server = Server::start(move |path| {
        let kinds = [("", "octet-stream"), ("/index.json", "json")]
            .map(|(name, kind)| (name, format!("application/{kind}")));
        let found = kinds
            .into_iter()
            .chain([("/index.html", "text/html".into())])
            .find_map(|(name, kind)| {
                let body = std::fs::read(format!("{}{path}{name}", served.display())).ok()?;
                Some((format!("200 OK\r\nContent-Type: {kind}"), body))
            });
        found.unwrap_or(("404 Not Found".into(), Vec::new()))
    });
    said(
        fixture
            .program("sh")
            .args(["-ec", script])
            .current_dir(folder)
            .env("URL", &server.url),
    )
    .ok();
    server
}
