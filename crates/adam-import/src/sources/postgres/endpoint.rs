//! The servers that connection parameters name, and the client configuration for each.

use std::{net::IpAddr, path::Path};

use adam_core::diagnostic::Diagnostic;
use clap::ValueEnum;
use tokio_postgres::Config;

use super::{
    connection::format_error,
    parameters::{ConnectionParameters, read_env_variable},
    password_file::{PasswordKey, find_password},
};
use crate::{files::expand_home, network::is_loopback};

const DEFAULT_PORT: u16 = 5432;

/// The keywords whose values tokio-postgres parses.
const DRIVER_KEYWORDS: [&str; 10] = [
    "connect_timeout",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "target_session_attrs",
    "load_balance_hosts",
    "channel_binding",
    "sslnegotiation",
];

/// An environment variable that supplies the session's default for a server setting.
struct SessionVariable {
    variable: &'static str,
    setting: &'static str,
}

const SESSION_VARIABLES: [SessionVariable; 2] = [
    SessionVariable {
        variable: "PGTZ",
        setting: "TimeZone",
    },
    SessionVariable {
        variable: "PGDATESTYLE",
        setting: "DateStyle",
    },
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum HostOrder {
    Disable,
    Random,
}

pub struct PostgresEndpoint {
    /// A host name, an IP address, or the directory of a Unix socket.
    host: Option<String>,
    /// The address to connect to, instead of resolving `host`.
    address: Option<IpAddr>,
    port: u16,
}

impl PostgresEndpoint {
    /// Returns at least one endpoint, in the order in which they are to be tried.
    pub fn parse_endpoints(parameters: &ConnectionParameters) -> Result<Vec<Self>, Diagnostic> {
        let split_list = |keyword| -> Vec<&str> {
            let items = parameters.get(keyword).into_iter();
            items
                .flat_map(|list| list.split(','))
                .map(str::trim)
                .collect()
        };
        let hosts = split_list("host");
        let addresses = split_list("hostaddr");
        let mut ports = split_list("port");
        let count = hosts.len().max(addresses.len()).max(1);
        if let [port] = ports[..] {
            ports = vec![port; count];
        }
        for (keyword, list) in [("host", &hosts), ("hostaddr", &addresses), ("port", &ports)] {
            if !list.is_empty() && list.len() != count {
                let problem = format!("has {} items; expected {count}", list.len());
                return Err(parameters.build_error(keyword, &problem));
            }
        }
        let parse_endpoint = |index: usize| {
            let [host, address, port] = [&hosts, &addresses, &ports]
                .map(|list| list.get(index).copied().filter(|item| !item.is_empty()));
            Ok(Self {
                host: host.map(str::to_owned),
                address: address
                    .map(str::parse)
                    .transpose()
                    .map_err(|_| parameters.build_error("hostaddr", "is not an IP address"))?,
                port: port
                    .map_or(Ok(DEFAULT_PORT), str::parse)
                    .map_err(|_| parameters.build_error("port", "is not a port number"))?,
            })
        };
        let mut endpoints = (0..count)
            .map(parse_endpoint)
            .collect::<Result<Vec<_>, Diagnostic>>()?;
        if parameters.parse_enum("load_balance_hosts")? == Some(HostOrder::Random) {
            fastrand::shuffle(&mut endpoints);
        }
        Ok(endpoints)
    }

    /// Returns the name that the server's certificate must have under `verify-full`.
    pub fn get_host_name(&self) -> Option<&str> {
        self.host.as_deref()
    }

    pub fn is_unix_socket(&self) -> bool {
        self.address.is_none()
            && self
                .get_host_name()
                .is_none_or(|host| host.starts_with('/'))
    }

    pub fn is_loopback(&self) -> bool {
        match self.address {
            Some(address) => address.is_loopback(),
            None => self.get_host_name().is_some_and(is_loopback),
        }
    }

    fn resolve_host(&self) -> String {
        let address = self.address.map(|address| address.to_string());
        let host = self.host.clone().or(address);
        host.unwrap_or_else(|| find_socket_directory().to_owned())
    }

    /// Builds the client configuration, except for the TLS mode, which may differ between attempts.
    pub fn build_config(&self, parameters: &ConnectionParameters) -> Result<Config, Diagnostic> {
        parameters.check_supported("require_auth", &[])?;
        parameters.check_supported("min_protocol_version", &["3.0"])?;
        if self.is_unix_socket() {
            parameters.check_supported("requirepeer", &[])?;
        } else {
            parameters.check_supported("gssencmode", &["disable", "prefer"])?;
        }
        let host = self.resolve_host();
        let user = match parameters.get("user") {
            Some(user) => user.to_owned(),
            None => whoami::username().map_err(|cause| {
                parameters.build_error("user", &format!("cannot be determined: {cause}"))
            })?,
        };
        let dbname = parameters.get("dbname").unwrap_or(&user);
        let application_name = ["application_name", "fallback_application_name"]
            .into_iter()
            .find_map(|keyword| parameters.get(keyword));
        let mut config = parse_driver_config(parameters)?;
        config
            .host(&host)
            .port(self.port)
            .user(&user)
            .dbname(dbname)
            .application_name(application_name.unwrap_or("adam"));
        if let Some(address) = self.address {
            config.hostaddr(address);
        }
        if let Some(options) = build_session_options(parameters) {
            config.options(options);
        }
        let password = parameters.get("password").map(str::to_owned).or_else(|| {
            let path = expand_home(parameters.get("passfile").unwrap_or("~/.pgpass"));
            let is_default_socket = host == find_socket_directory();
            let host = if is_default_socket {
                "localhost"
            } else {
                &host
            };
            let key = PasswordKey {
                host,
                port: &self.port.to_string(),
                dbname,
                user: &user,
            };
            find_password(&path, key)
        });
        if let Some(password) = password {
            config.password(password);
        }
        Ok(config)
    }
}

/// Returns the socket directory that Linux distributions build libpq with, if it exists, or else
/// PostgreSQL's default, `/tmp`.
fn find_socket_directory() -> &'static str {
    const DISTRIBUTION_DIRECTORY: &str = "/var/run/postgresql";
    if Path::new(DISTRIBUTION_DIRECTORY).is_dir() {
        DISTRIBUTION_DIRECTORY
    } else {
        "/tmp"
    }
}

fn parse_driver_config(parameters: &ConnectionParameters) -> Result<Config, Diagnostic> {
    let mut pairs = Vec::new();
    for keyword in DRIVER_KEYWORDS {
        let driver_keyword = match keyword {
            "keepalives_count" => "keepalives_retries",
            _ => keyword,
        };
        if let Some(value) = parameters.get(keyword) {
            let escaped = escape_option(&value.to_lowercase());
            let pair = format!("{driver_keyword}={escaped}");
            pair.parse::<Config>()
                .map_err(|_| parameters.build_error(keyword, "is invalid or not supported"))?;
            pairs.push(pair);
        }
    }
    let config = pairs.join(" ").parse();
    config.map_err(|error| Diagnostic::new(format_error(&error)))
}

/// The variables come last, since in libpq they override `options`.
fn build_session_options(parameters: &ConnectionParameters) -> Option<String> {
    let from_variables =
        SESSION_VARIABLES
            .into_iter()
            .filter_map(|SessionVariable { variable, setting }| {
                let value = read_env_variable(variable).filter(|value| value != "default")?;
                Some(format!("-c {setting}={}", escape_option(&value)))
            });
    let explicit = parameters.get("options").map(str::to_owned);
    let options: Vec<String> = explicit.into_iter().chain(from_variables).collect();
    (!options.is_empty()).then(|| options.join(" "))
}

fn escape_option(value: &str) -> String {
    value.replace('\\', r"\\").replace(' ', r"\ ")
}
