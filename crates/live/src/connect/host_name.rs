//! Whether a certificate names a host.
//!
//! Mirrors `pgtls_verify_peer_name_matches_certificate_guts` in libpq. OpenSSL's own check has other rules, which also
//! change between its versions.

use std::net::IpAddr;

use openssl::nid::Nid;
use openssl::x509::X509Ref;

/// The Common Name counts only if no alternative name is of the host's kind: an address for an address, or else a name.
pub(super) fn names_host(certificate: &X509Ref, host: &str) -> bool {
    let alternatives: Vec<_> = certificate.subject_alt_names().into_iter().flatten().collect();
    let names: Vec<_> = alternatives.iter().filter_map(|name| name.dnsname()).collect();
    let addresses: Vec<_> = alternatives.iter().filter_map(|name| name.ipaddress()).collect();
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let has_own_kind = if address.is_some() { !addresses.is_empty() } else { !names.is_empty() };
    let common_name = certificate.subject_name().entries_by_nid(Nid::COMMONNAME).next().filter(|_| !has_own_kind);
    address.is_some_and(|address| addresses.contains(&address.as_slice()))
        || names.iter().any(|name| matches(name.as_bytes(), host))
        || common_name.is_some_and(|name| matches(name.data().as_slice(), host))
}

/// A leading `*` stands for exactly one label.
fn matches(name: &[u8], host: &str) -> bool {
    let below = name.strip_prefix(b"*.").zip(host.split_once('.'));
    name.eq_ignore_ascii_case(host.as_bytes())
        || below.is_some_and(|(domain, (label, rest))| {
            !domain.is_empty() && !label.is_empty() && domain.eq_ignore_ascii_case(rest.as_bytes())
        })
}
