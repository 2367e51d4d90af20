//! PostgreSQL connection strings in libpq's two forms: a URL, and `keyword=value` pairs.

use percent_encoding::percent_decode_str;

const URL_SCHEMES: [&str; 2] = ["postgres://", "postgresql://"];
/// A keyword/value string is recognized by having one of these.
const TARGET_KEYWORDS: [&str; 4] = ["host", "hostaddr", "dbname", "service"];
const SECRET_KEYWORDS: [&str; 2] = ["password", "sslpassword"];

#[derive(Clone, Debug, PartialEq)]
pub struct ConnectionParameter {
    pub keyword: String,
    pub value: String,
}

impl ConnectionParameter {
    pub fn new(keyword: &str, value: &str) -> Self {
        Self {
            keyword: keyword.to_owned(),
            value: value.to_owned(),
        }
    }
}

/// Whether `source` is a connection string. A lone pair with a `/` or a `.` is a partitioned file's
/// path, such as `service=api/part-0.parquet`.
pub fn is_database(source: &str) -> bool {
    let is_path = !source.contains(char::is_whitespace) && source.contains(['/', '.']);
    let is_target =
        |parameter: &ConnectionParameter| TARGET_KEYWORDS.contains(&&*parameter.keyword);
    is_database_url(source)
        || !is_path && parse_pairs(source).is_ok_and(|pairs| pairs.iter().any(is_target))
}

pub fn is_database_url(source: &str) -> bool {
    strip_scheme(source).is_some()
}

/// Returns the parameters in source order. A later one overrides an earlier one.
pub fn parse_connection_string(source: &str) -> Result<Vec<ConnectionParameter>, String> {
    match strip_scheme(source) {
        Some(url) => ConnectionUrl::split_components(url).decode_parameters(),
        None => parse_pairs(source),
    }
}

fn strip_scheme(source: &str) -> Option<&str> {
    URL_SCHEMES
        .into_iter()
        .find_map(|scheme| source.strip_prefix(scheme))
}

fn is_keyword(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte == b'_';
    !text.is_empty() && text.bytes().all(is_allowed)
}

/// Errors quote no input, which may be part of a password.
fn parse_pairs(source: &str) -> Result<Vec<ConnectionParameter>, String> {
    let mut parameters = Vec::new();
    let mut remainder = source.trim_start();
    while !remainder.is_empty() {
        let position = parameters.len() + 1;
        let (keyword, suffix) = remainder
            .split_once('=')
            .filter(|(keyword, _)| is_keyword(keyword.trim_end()))
            .ok_or_else(|| format!("parameter {position} is not keyword=value"))?;
        remainder = suffix.trim_start();
        let value = take_value(&mut remainder)
            .ok_or_else(|| format!("parameter {position} has an unterminated quote"))?;
        parameters.push(ConnectionParameter::new(keyword.trim_end(), &value));
        remainder = remainder.trim_start();
    }
    Ok(parameters)
}

/// Consumes a value, which ends at whitespace unless it is in single quotes. A backslash escapes
/// the next character.
fn take_value(input: &mut &str) -> Option<String> {
    let quoted = input.strip_prefix('\'');
    let mut characters = quoted.unwrap_or(input).chars();
    let mut value = String::new();
    loop {
        match characters.next() {
            None if quoted.is_some() => return None,
            None => break,
            Some('\'') if quoted.is_some() => break,
            Some(character) if quoted.is_none() && character.is_whitespace() => break,
            Some('\\') => value.extend(characters.next()),
            Some(character) => value.push(character),
        }
    }
    *input = characters.as_str();
    Some(value)
}

/// A URL after its scheme. Passwords are often left unescaped, so one may contain any of `@/?'`.
struct ConnectionUrl<'a> {
    /// `user` or `user:password`.
    userinfo: Option<&'a str>,
    /// `host:port,host:port/dbname`, in which every part is optional.
    location: &'a str,
    /// Each is `keyword=value`.
    query: Vec<&'a str>,
}

impl<'a> ConnectionUrl<'a> {
    fn split_components(url: &'a str) -> Self {
        let starts_query = |&(index, _): &(usize, &str)| {
            let first_pair = url[index + 1..].split_once('=');
            first_pair.is_some_and(|(keyword, _)| is_keyword(keyword))
        };
        let (base, query) = match url.match_indices('?').find(starts_query) {
            Some((index, _)) => (&url[..index], &url[index + 1..]),
            None => (url, ""),
        };
        let (userinfo, location) = match base.rsplit_once('@') {
            Some((userinfo, location)) => (Some(userinfo), location),
            None => (None, base),
        };
        Self {
            userinfo,
            location: location.trim_end_matches('?'),
            query: query.split('&').filter(|pair| !pair.is_empty()).collect(),
        }
    }

    fn decode_parameters(&self) -> Result<Vec<ConnectionParameter>, String> {
        if self.location.contains('?') {
            return Err("the URL's query does not start with a lowercase keyword and =".to_owned());
        }
        let userinfo = self.userinfo.unwrap_or_default();
        let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
        let (authority, dbname) = self.location.split_once('/').unwrap_or((self.location, ""));
        let addresses = authority.split(',').map(split_port);
        let hosts = Vec::from_iter(addresses.clone().map(|address| address.host)).join(",");
        let ports = Vec::from_iter(addresses.map(|address| address.port)).join(",");
        let mut pairs = vec![
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", dbname),
        ];
        pairs.retain(|(_, value)| !value.is_empty());
        for pair in &self.query {
            pairs.push(match pair.split_once('=') {
                // JDBC's spelling.
                Some(("ssl", "true")) => ("sslmode", "require"),
                Some(pair) => pair,
                None => return Err("a parameter in the URL's query has no =".to_owned()),
            });
        }
        let decode_pair = |(keyword, value): (&str, &str)| {
            let value = percent_decode_str(value).decode_utf8();
            let value = value.map_err(|_| format!("{keyword} is not percent-encoded UTF-8"))?;
            Ok(ConnectionParameter::new(keyword, &value))
        };
        pairs.into_iter().map(decode_pair).collect()
    }
}

struct HostAndPort<'a> {
    host: &'a str,
    /// Empty if there is none.
    port: &'a str,
}

/// Splits `host:port` or `[IPv6]:port`.
fn split_port(address: &str) -> HostAndPort<'_> {
    let (host, port) = match address.strip_prefix('[').and_then(|ip| ip.split_once(']')) {
        Some((ip, suffix)) => (ip, suffix.trim_start_matches(':')),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    HostAndPort { host, port }
}

/// Returns `text` without the passwords of any connection string in it, so that it can be displayed
/// or stored.
pub fn redact_passwords(text: &str) -> String {
    if !is_database_url(text)
        && is_database(text)
        && let Ok(parameters) = parse_pairs(text)
    {
        return format_public_pairs(&parameters);
    }
    let text = URL_SCHEMES.into_iter().fold(text.to_owned(), redact_urls);
    text.split_inclusive('\n').map(redact_pairs).collect()
}

fn format_public_pairs(parameters: &[ConnectionParameter]) -> String {
    let format_pair = |ConnectionParameter { keyword, value }: &ConnectionParameter| {
        let is_special = |character: char| character.is_whitespace() || "'\\".contains(character);
        if value.is_empty() || value.contains(is_special) {
            let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
            format!("{keyword}='{escaped}'")
        } else {
            format!("{keyword}={value}")
        }
    };
    let pairs: Vec<String> = parameters
        .iter()
        .filter(|parameter| !SECRET_KEYWORDS.contains(&&*parameter.keyword))
        .map(format_pair)
        .collect();
    match pairs.join(" ") {
        // Without whitespace it would be taken for a path.
        text if !is_database(&text) => text + " ",
        text => text,
    }
}

fn redact_urls(text: String, scheme: &str) -> String {
    let redact_prefix = |segment: &str| {
        let is_delimiter =
            |character: char| character.is_whitespace() || "\"`\\".contains(character);
        let end = segment.find(is_delimiter).unwrap_or(segment.len());
        let original = segment[..end].trim_end_matches(['\'', ',', ')', ']', '}']);
        let mut url = ConnectionUrl::split_components(original);
        url.query.retain(|pair| {
            let keyword = pair.split('=').next().unwrap_or_default();
            !SECRET_KEYWORDS.contains(&keyword)
        });
        let user = url.userinfo.and_then(|userinfo| userinfo.split(':').next());
        format!(
            "{scheme}{}{}{}{}{}",
            user.map(|user| format!("{user}@")).unwrap_or_default(),
            url.location,
            if url.query.is_empty() { "" } else { "?" },
            url.query.join("&"),
            &segment[original.len()..]
        )
    };
    let mut segments = text.split(scheme);
    let prefix = segments.next().unwrap_or_default().to_owned();
    prefix + &segments.map(redact_prefix).collect::<String>()
}

/// Redacts a keyword/value string embedded in a command line, a log record or a TOML file, whose
/// quoting hides where it starts and ends.
fn redact_pairs(line: &str) -> String {
    let has_target = TARGET_KEYWORDS
        .into_iter()
        .any(|keyword| find_value(line, keyword).is_some());
    let mut line = line.to_owned();
    for keyword in SECRET_KEYWORDS.into_iter().filter(|_| has_target) {
        while let Some(pair) = find_value(&line, keyword) {
            let end = pair.value_index + measure_embedded_value(&line[pair.value_index..]);
            line.replace_range(pair.keyword_index..end, "");
        }
    }
    line
}

/// Byte offsets in a line.
struct PairPosition {
    keyword_index: usize,
    value_index: usize,
}

fn find_value(line: &str, keyword: &str) -> Option<PairPosition> {
    line.match_indices(keyword).find_map(|(keyword_index, _)| {
        let is_in_word =
            line[..keyword_index].ends_with(|last: char| last.is_alphanumeric() || last == '_');
        let suffix = line[keyword_index + keyword.len()..].trim_start_matches(' ');
        let value = suffix.strip_prefix('=')?.trim_start_matches(' ');
        (!is_in_word).then_some(PairPosition {
            keyword_index,
            value_index: line.len() - value.len(),
        })
    })
}

/// Returns the length of the value at the start of `text`, without the delimiters of the enclosing
/// string.
fn measure_embedded_value(text: &str) -> usize {
    if text.starts_with('\'') {
        let is_closing = |&(index, _): &(usize, &str)| {
            let next = text[index + 1..].chars().next();
            !text[..index].ends_with('\\')
                && next.is_none_or(|next| next.is_whitespace() || next == '"')
        };
        let closing_quote = text.match_indices('\'').skip(1).find(is_closing);
        return closing_quote.map_or(text.trim_end().len(), |(index, _)| index + 1);
    }
    let is_separator = |&(index, _): &(usize, &str)| !text[..index].ends_with('\\');
    let separator = text.match_indices(char::is_whitespace).find(is_separator);
    let word = &text[..separator.map_or(text.len(), |(index, _)| index)];
    word.trim_end_matches(['"', '\'', ',', ')', ']', '}']).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_parsed(source: &str) -> String {
        let parameters = parse_connection_string(source).unwrap();
        let pairs = parameters
            .iter()
            .map(|ConnectionParameter { keyword, value }| format!("{keyword}={value}"));
        pairs.collect::<Vec<_>>().join("|")
    }

    #[test]
    fn parses_url_and_keyword_forms() {
        for (source, expected) in [
            ("postgresql://", ""),
            ("postgresql://localhost:5433", "host=localhost|port=5433"),
            (
                "postgresql://u:s%20t@a:123,b/db?connect_timeout=10",
                "user=u|password=s t|host=a,b|port=123,|dbname=db|connect_timeout=10",
            ),
            (
                "postgresql://[2001:db8::1234]/db?ssl=true",
                "host=2001:db8::1234|dbname=db|sslmode=require",
            ),
            ("postgresql://%2Fvar%2Frun/db", "host=/var/run|dbname=db"),
            (
                r"host = a  password='it\'s b' options='' user=c\ d",
                "host=a|password=it's b|options=|user=c d",
            ),
        ] {
            assert_eq!(format_parsed(source), expected);
        }
        for source in ["postgres://a/db?SSLMODE=require", "host=a password='b"] {
            assert!(parse_connection_string(source).is_err(), "{source}");
        }
    }

    #[test]
    fn distinguishes_partition_path_from_connection_string() {
        assert!(is_database("service=shop") && is_database("host=/tmp dbname=shop"));
        assert!(!is_database("service=api/part-0.parquet") && !is_database("region=eu"));
        assert!(is_database(&redact_passwords("host=db.lan password=x")));
    }

    #[test]
    fn redacts_passwords_in_urls() {
        assert_eq!(
            redact_passwords("see 'postgres://ann:p@ss@db:5432/shop' now"),
            "see 'postgres://ann@db:5432/shop' now"
        );
        assert_eq!(
            redact_passwords("postgresql://db/shop?password=x&sslmode=require&sslpassword=y a@b:c"),
            "postgresql://db/shop?sslmode=require a@b:c"
        );
        for password in ["it's", "wh?at", "a/b?c@d"] {
            assert_eq!(
                redact_passwords(&format!("postgres://ann:{password}@db/shop?password=a'b@c")),
                "postgres://ann@db/shop"
            );
        }
    }

    #[test]
    fn redacts_passwords_in_pairs_with_any_quoting() {
        for value in ["XX", "'XX XX'", r"'XX\' XX'", r"XX\ XX", "XX\"XX"] {
            let source = format!("host=db password={value} user=ann sslpassword = {value}");
            assert_eq!(redact_passwords(&source), "host=db user=ann");
            let command_line = format!("/detect {}", shlex::try_quote(&source).unwrap());
            for text in [command_line, format!("source = {source:?}\ntime = 'at'")] {
                let redacted = redact_passwords(&text);
                assert!(
                    !redacted.contains('X') && redacted.contains("user=ann"),
                    "{redacted}"
                );
            }
        }
        assert_eq!(redact_passwords("password=1 is weak"), "password=1 is weak");
    }
}
