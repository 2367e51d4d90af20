//! The host name check of `verify-full`. libpq's rules differ from OpenSSL's: an IP address also
//! matches a DNS name or the common name that spells it.

use std::net::IpAddr;

use openssl::{nid::Nid, x509::X509Ref};

#[derive(Default)]
pub struct CertificateNames {
    dns_names: Vec<String>,
    ip_addresses: Vec<IpAddr>,
    common_name: Option<String>,
}

impl CertificateNames {
    pub fn from_certificate(certificate: &X509Ref) -> Self {
        let mut names = Self::default();
        for name in certificate.subject_alt_names().into_iter().flatten() {
            names.dns_names.extend(name.dnsname().map(str::to_owned));
            names
                .ip_addresses
                .extend(name.ipaddress().and_then(parse_ip_octets));
        }
        let common_name = certificate
            .subject_name()
            .entries_by_nid(Nid::COMMONNAME)
            .next();
        names.common_name =
            common_name.map(|entry| String::from_utf8_lossy(entry.data().as_slice()).into_owned());
        names
    }

    /// The common name counts only if there is no alternative name of the host's type.
    pub fn check_host(&self, host: &str) -> Result<(), String> {
        let address = host.parse::<IpAddr>().ok();
        let has_alternative_name = match address {
            Some(_) => !self.ip_addresses.is_empty(),
            None => !self.dns_names.is_empty(),
        };
        let common_name = self.common_name.iter().filter(|_| !has_alternative_name);
        let patterns = self.dns_names.iter().chain(common_name);
        if address.is_some_and(|address| self.ip_addresses.contains(&address))
            || patterns
                .clone()
                .any(|pattern| matches_pattern(pattern, host))
        {
            return Ok(());
        }
        let addresses = self.ip_addresses.iter().map(IpAddr::to_string);
        let names: Vec<String> = patterns.cloned().chain(addresses).collect();
        Err(format!(
            "the server certificate for [{}] does not match host name {host}",
            names.join(", ")
        ))
    }
}

fn parse_ip_octets(octets: &[u8]) -> Option<IpAddr> {
    let v4_address = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    let v6_address = <[u8; 16]>::try_from(octets).map(IpAddr::from);
    v4_address.or(v6_address).ok()
}

/// A leading `*.` matches exactly one label.
fn matches_pattern(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((label, host_domain))) => {
            !label.is_empty() && !domain.is_empty() && domain.eq_ignore_ascii_case(host_domain)
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_wildcard_against_one_label() {
        assert!(matches_pattern("*.example.com", "DB.Example.com"));
        for host in ["example.com", "a.b.example.com", ".example.com"] {
            assert!(!matches_pattern("*.example.com", host), "{host}");
        }
    }

    #[test]
    fn uses_common_name_only_without_same_type_san() {
        let mut names = CertificateNames {
            dns_names: vec!["db.example".to_owned()],
            ip_addresses: Vec::new(),
            common_name: Some("192.0.2.1".to_owned()),
        };
        assert!(names.check_host("192.0.2.1").is_ok());
        names.ip_addresses.push([192, 0, 2, 2].into());
        assert!(names.check_host("192.0.2.1").is_err());
        assert!(names.check_host("192.0.2.2").is_ok());
        names.common_name = Some("other.example".to_owned());
        assert!(names.check_host("other.example").is_err());
        names.dns_names.clear();
        assert!(names.check_host("other.example").is_ok());
    }
}
