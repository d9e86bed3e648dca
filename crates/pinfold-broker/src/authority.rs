//! The certificate authority of one run. It is valid only for the brokered names, and trusted only
//! inside that sandbox.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pinfold_policy::HostPattern;
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;

use crate::message::BodyError;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) fn cryptography() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "the other provider adds megabytes, which every hook call would have to load"
    )]
    rustls::crypto::ring::default_provider().into()
}

/// The library's default curve takes milliseconds, at every launch.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// The names and addresses by which a host is asked for.
fn spellings(host: &str) -> Vec<String> {
    match host {
        "localhost" => ["localhost", "127.0.0.1", "::1"].map(Into::into).into(),
        _ => vec![host.into()],
    }
}

/// A background job may run for weeks. The key ends with the run, whatever this says.
fn parameters(name: &str, spellings: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut parameters = CertificateParams::new(spellings)?;
    (parameters.not_before, parameters.not_after) = (
        (SystemTime::now() - DAY).into(),
        (SystemTime::now() + 90 * DAY).into(),
    );
    parameters.distinguished_name.push(DnType::CommonName, name);
    Ok(parameters)
}

fn authority(hosts: &[HostPattern]) -> Result<CertificateParams, rcgen::Error> {
    let mut names: Vec<String> = hosts
        .iter()
        .flat_map(|host| spellings(host.name()))
        .collect();
    names.sort();
    names.dedup();
    let subtree = |name: String| match name.parse::<IpAddr>() {
        Ok(address) => GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(
            address,
            if address.is_ipv4() { 32 } else { 128 },
        )),
        Err(_) => GeneralSubtree::DnsName(name),
    };
    // A kind of name that has no constraint is unlimited, so each kind gets one that leads nowhere.
    let names = names
        .into_iter()
        .chain(["pinfold.invalid".into(), "192.0.2.0".into()]);
    let mut parameters = parameters("Pinfold, for one run", Vec::new())?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    parameters.name_constraints = Some(NameConstraints {
        permitted_subtrees: names.map(subtree).collect(),
        excluded_subtrees: Vec::new(),
    });
    Ok(parameters)
}

/// A new authority's certificate and its key, both in DER.
pub(crate) fn generate(hosts: &[HostPattern]) -> Result<(Vec<u8>, Vec<u8>), rcgen::Error> {
    let key = new_key()?;
    Ok((
        authority(hosts)?.self_signed(&key)?.der().to_vec(),
        key.serialize_der(),
    ))
}

/// What the broker presents as `host`.
pub(crate) fn server_for(
    host: &str,
    hosts: &[HostPattern],
    authority_key: &[u8],
) -> Result<ServerConfig, BodyError> {
    let issuer = Issuer::new(authority(hosts)?, KeyPair::try_from(authority_key)?);
    let (mut parameters, key) = (parameters("Pinfold's broker", spellings(host))?, new_key()?);
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    parameters.use_authority_key_identifier_extension = true;
    let chain = vec![parameters.signed_by(&key, &issuer)?.der().clone()];
    let builder = ServerConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()?;
    let mut server = builder
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
    server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(server)
}
