//! Connection parameters from libpq's sources. In order of precedence, those are the connection
//! string, the service file, and the `PG*` environment variables.

use std::{collections::BTreeMap, env, fs, io, path::PathBuf};

use adam_core::diagnostic::{Diagnostic, quote_text};
use adam_investigation::connection_string::{ConnectionParameter, parse_connection_string};
use adam_render::format::format_list;
use clap::ValueEnum;

use crate::files::expand_home;

/// A recognized connection keyword.
struct Keyword {
    name: &'static str,
    /// The environment variable that supplies its default.
    variable: Option<&'static str>,
}

impl Keyword {
    const fn new(name: &'static str) -> Self {
        Self {
            name,
            variable: None,
        }
    }

    const fn with_variable(name: &'static str, variable: &'static str) -> Self {
        Self {
            name,
            variable: Some(variable),
        }
    }
}

const KEYWORDS: &[Keyword] = &[
    Keyword::with_variable("host", "PGHOST"),
    Keyword::with_variable("hostaddr", "PGHOSTADDR"),
    Keyword::with_variable("port", "PGPORT"),
    Keyword::with_variable("dbname", "PGDATABASE"),
    Keyword::with_variable("user", "PGUSER"),
    Keyword::with_variable("password", "PGPASSWORD"),
    Keyword::with_variable("passfile", "PGPASSFILE"),
    Keyword::with_variable("service", "PGSERVICE"),
    Keyword::with_variable("options", "PGOPTIONS"),
    Keyword::with_variable("application_name", "PGAPPNAME"),
    Keyword::new("fallback_application_name"),
    Keyword::with_variable("connect_timeout", "PGCONNECT_TIMEOUT"),
    Keyword::new("tcp_user_timeout"),
    Keyword::new("keepalives"),
    Keyword::new("keepalives_idle"),
    Keyword::new("keepalives_interval"),
    Keyword::new("keepalives_count"),
    Keyword::with_variable("target_session_attrs", "PGTARGETSESSIONATTRS"),
    Keyword::with_variable("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    Keyword::with_variable("channel_binding", "PGCHANNELBINDING"),
    Keyword::with_variable("require_auth", "PGREQUIREAUTH"),
    Keyword::with_variable("requirepeer", "PGREQUIREPEER"),
    Keyword::with_variable("gssencmode", "PGGSSENCMODE"),
    Keyword::with_variable("min_protocol_version", "PGMINPROTOCOLVERSION"),
    Keyword::with_variable("sslmode", "PGSSLMODE"),
    Keyword::with_variable("sslnegotiation", "PGSSLNEGOTIATION"),
    Keyword::with_variable("sslrootcert", "PGSSLROOTCERT"),
    Keyword::with_variable("sslcrl", "PGSSLCRL"),
    Keyword::with_variable("sslcrldir", "PGSSLCRLDIR"),
    Keyword::with_variable("sslcert", "PGSSLCERT"),
    Keyword::with_variable("sslkey", "PGSSLKEY"),
    Keyword::new("sslpassword"),
    Keyword::with_variable("sslcertmode", "PGSSLCERTMODE"),
    Keyword::with_variable("sslsni", "PGSSLSNI"),
    Keyword::with_variable("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    Keyword::with_variable("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    // No value of these changes anything: the client uses UTF-8, protocol 3.0, and neither TLS
    // compression nor GSSAPI.
    Keyword::new("client_encoding"),
    Keyword::new("max_protocol_version"),
    Keyword::new("sslcompression"),
    Keyword::new("krbsrvname"),
    Keyword::new("gsslib"),
    Keyword::new("gssdelegation"),
];

struct ParameterValue {
    value: String,
    /// The keyword or the variable that set it, for error messages.
    origin: String,
}

#[derive(Default)]
pub struct ConnectionParameters(BTreeMap<&'static str, ParameterValue>);

impl ConnectionParameters {
    pub fn from_connection_string(connection_string: &str) -> Result<Self, Diagnostic> {
        let explicit = parse_connection_string(connection_string).map_err(|message| {
            Diagnostic::new(message)
                .with_hint("Write postgres://USER@HOST:PORT/DATABASE?KEYWORD=VALUE.")
        })?;
        let mut parameters = Self::read_environment();
        let service = explicit
            .iter()
            .rfind(|parameter| parameter.keyword == "service")
            .map(|parameter| parameter.value.as_str())
            .or(parameters.get("service"));
        let from_service = service.map(read_service).transpose()?.unwrap_or_default();
        for parameter in from_service.into_iter().chain(explicit) {
            parameters.insert(parameter)?;
        }
        Ok(parameters)
    }

    fn read_environment() -> Self {
        let mut parameters = Self::default();
        if read_env_variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            parameters.set_value("sslmode", "require".to_owned(), "PGREQUIRESSL");
        }
        for keyword in KEYWORDS {
            if let Some(variable) = keyword.variable
                && let Some(value) = read_env_variable(variable)
            {
                parameters.set_value(keyword.name, value, variable);
            }
        }
        parameters
    }

    fn insert(
        &mut self,
        ConnectionParameter { keyword, value }: ConnectionParameter,
    ) -> Result<(), Diagnostic> {
        match keyword.as_str() {
            "requiressl" if value.starts_with('1') => {
                self.set_value("sslmode", "require".to_owned(), &keyword);
            }
            "requiressl" => self.set_value("sslmode", "prefer".to_owned(), &keyword),
            // It would otherwise discard a stricter `PGSSLMODE`.
            "sslmode" if value.is_empty() => return Err(Diagnostic::new("sslmode is empty")),
            _ => {
                let known = KEYWORDS.iter().find(|known| known.name == keyword);
                let known = known.ok_or_else(|| {
                    let keyword = quote_text(&keyword);
                    Diagnostic::new(format!("connection parameter {keyword} is not supported"))
                        .with_hint("Check its spelling, or remove it.")
                })?;
                self.set_value(known.name, value, known.name);
            }
        }
        Ok(())
    }

    fn set_value(&mut self, keyword: &'static str, value: String, origin: &str) {
        let origin = origin.to_owned();
        self.0.insert(keyword, ParameterValue { value, origin });
    }

    /// An empty value overrides those of lower precedence, and selects the default.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        let value = self.0.get(keyword)?.value.as_str();
        (!value.is_empty()).then_some(value)
    }

    pub fn parse_enum<T: ValueEnum>(&self, keyword: &str) -> Result<Option<T>, Diagnostic> {
        let describe_error = |_| {
            let values = T::value_variants().iter().filter_map(T::to_possible_value);
            let names = format_list(values.map(|value| value.get_name().to_owned()), usize::MAX);
            self.build_error(keyword, "is invalid")
                .with_hint(format!("The values are {names}."))
        };
        let parse_value = |value| T::from_str(value, true).map_err(describe_error);
        self.get(keyword).map(parse_value).transpose()
    }

    /// Rejects any value of `keyword` but `supported_values`, since to ignore a security
    /// requirement would be to connect without it.
    pub fn check_supported(
        &self,
        keyword: &str,
        supported_values: &[&str],
    ) -> Result<(), Diagnostic> {
        match self.get(keyword) {
            Some(value) if !supported_values.contains(&&*value.to_lowercase()) => Err(self
                .build_error(keyword, "is not supported")
                .with_hint("Adam cannot enforce it, so it does not connect.")),
            _ => Ok(()),
        }
    }

    /// Returns an error that names the value of `keyword` and where it was set.
    pub fn build_error(&self, keyword: &str, problem: &str) -> Diagnostic {
        Diagnostic::new(match self.0.get(keyword) {
            Some(ParameterValue { value, origin }) => format!("{origin}={value} {problem}"),
            None => format!("the default {keyword} {problem}"),
        })
    }
}

/// An empty variable counts as unset.
pub fn read_env_variable(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// Returns the parameters of the first definition of `service`, in the user's file and then the
/// system's.
fn read_service(service: &str) -> Result<Vec<ConnectionParameter>, Diagnostic> {
    let user_path = read_env_variable("PGSERVICEFILE")
        .map_or_else(|| expand_home("~/.pg_service.conf"), PathBuf::from);
    let system_path = read_env_variable("PGSYSCONFDIR")
        .map(|directory| PathBuf::from(directory).join("pg_service.conf"));
    for path in [&user_path].into_iter().chain(&system_path) {
        let describe_error =
            |cause: String| Diagnostic::new(format!("service file {}: {cause}", path.display()));
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            result => result.map_err(|error| describe_error(error.to_string()))?,
        };
        if let Some(parameters) = parse_service(&text, service).map_err(describe_error)? {
            return Ok(parameters);
        }
    }
    Err(
        Diagnostic::new(format!("service {} is not defined", quote_text(service))).with_hint(
            format!(
                "Define it in {}, or set PGSERVICEFILE or PGSYSCONFDIR.",
                user_path.display()
            ),
        ),
    )
}

fn parse_service(text: &str, service: &str) -> Result<Option<Vec<ConnectionParameter>>, String> {
    let header = format!("[{service}]");
    let mut lines = (1..).zip(text.lines().map(str::trim));
    if !lines.any(|(_, line)| line.starts_with(&header)) {
        return Ok(None);
    }
    let mut parameters = lines
        .take_while(|(_, line)| !line.starts_with('['))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line_number, line)| match line.split_once('=') {
            Some((keyword, value)) if keyword != "service" => {
                Ok(ConnectionParameter::new(keyword, value))
            }
            _ => Err(format!(
                "line {line_number} is not a parameter's keyword=value"
            )),
        })
        .collect::<Result<Vec<_>, _>>()?;
    // In a service file the first value of a keyword wins.
    parameters.reverse();
    Ok(Some(parameters))
}
