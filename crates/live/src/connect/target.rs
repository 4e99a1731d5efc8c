//! Where to connect and how: the arguments, then the service file, then the variables, then the defaults.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslNegotiation, TargetSessionAttrs};

use super::ConnectError;
use super::conninfo::{self, HONOURED, Keywords};
use super::files::{self, Passwords};
use super::tls::{SslMode, TlsOptions};

/// Where builds of psql look for the socket: Debian's and Red Hat's, then PostgreSQL's own.
const DEFAULT_HOSTS: &[&str] = if cfg!(unix) { &["/var/run/postgresql", "/tmp"] } else { &["localhost"] };

/// psql's arguments that name a server.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Arguments {
    /// Each a URL, `key=value` pairs or a database's name. Later ones override earlier ones, and all the rest.
    pub connection_strings: Vec<String>,
    /// `-h`.
    pub host: Option<String>,
    /// `-p`.
    pub port: Option<String>,
    /// `-U`.
    pub user: Option<String>,
}

/// The variables of a process, from which the `PG*` ones and the home directory are taken.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Those of this process.
    pub fn current() -> Self {
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn in_home(&self, file: &str) -> Option<PathBuf> {
        self.get("HOME").map(|home| PathBuf::from(home).join(file))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// One address at which to try.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Server {
    pub(super) host: String,
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
}

impl Server {
    pub(super) fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, port {}", self.host, self.port)
    }
}

/// Everything needed to connect. It has no `Debug`, because it may hold a password.
#[derive(Clone)]
pub struct Target {
    pub(super) servers: Vec<Server>,
    pub(super) user: String,
    pub(super) database: String,
    pub(super) tls: TlsOptions,
    pub(super) timeout: Option<Duration>,
    /// What is the same for every server.
    pub(super) common: tokio_postgres::Config,
    password: Option<String>,
    passwords: Passwords,
    warning: Option<String>,
}

impl Target {
    /// Works out the connection as psql would, without making it.
    pub fn resolve(arguments: &Arguments, environment: &Environment) -> Result<Self, ConnectError> {
        let keywords = gather(arguments, environment)?;
        let get = |key| keywords.get(key).cloned();
        let refused = ["require_auth", "requirepeer", "sslcrldir"].into_iter().find(|key| keywords.contains_key(key));
        if let Some(key) = refused.or(get("gssencmode").filter(|mode| mode == "require").map(|_| "gssencmode")) {
            let reason = format!("vacsim cannot honour {key}; leave it out, or use `vacsim import --script` with psql");
            return Err(ConnectError::Invalid(reason));
        }
        let user = get("user")
            .or_else(|| login_name(environment))
            .ok_or_else(|| ConnectError::Invalid("no user is named; give one with -U".to_owned()))?;
        let passfile = get("passfile").map(PathBuf::from).or_else(|| environment.in_home(".pgpass"));
        let passwords = passfile.map_or_else(|| Ok(Passwords::default()), |path| Passwords::read(&path));
        let timeout_s = get("connect_timeout").map_or(Ok(10), |seconds| seconds.parse::<i32>());
        let timeout_s = timeout_s.map_err(|_| ConnectError::Invalid("give connect_timeout in seconds".to_owned()))?;
        Ok(Self {
            servers: servers(&keywords)?,
            database: get("dbname").unwrap_or_else(|| user.clone()),
            user,
            tls: tls_options(&keywords, environment)?,
            timeout: (timeout_s > 0).then(|| Duration::from_secs(timeout_s.unsigned_abs().into())),
            common: common_config(&keywords)?,
            password: get("password"),
            warning: passwords.as_ref().err().cloned(),
            passwords: passwords.unwrap_or_default(),
        })
    }

    /// The role.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The database.
    pub fn database(&self) -> &str {
        &self.database
    }

    /// Why the password file was ignored, if it was.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Uses a password that the user typed.
    pub fn set_password(&mut self, password: String) {
        self.password = Some(password);
    }

    pub(super) fn password(&self, server: &Server, database: &str) -> Option<&str> {
        let find = |host| self.passwords.find([host, &server.port.to_string(), database, &self.user]);
        let is_default = DEFAULT_HOSTS.contains(&server.host.as_str());
        self.password.as_deref().or_else(|| find(if is_default { "localhost" } else { &server.host }))
    }
}

fn gather(arguments: &Arguments, environment: &Environment) -> Result<Keywords, ConnectError> {
    let mut keywords = Keywords::new();
    for (key, value) in [("host", &arguments.host), ("port", &arguments.port), ("user", &arguments.user)] {
        conninfo::set(&mut keywords, key, value.as_deref().unwrap_or_default())?;
    }
    for text in &arguments.connection_strings {
        keywords.extend(conninfo::parse(text)?);
    }
    let service = keywords.get("service").map(String::as_str).or(environment.get("PGSERVICE"));
    let service = service.map(|name| files::service(name, environment)).transpose()?.unwrap_or_default();
    let variables = HONOURED.iter().filter_map(|(key, name)| Some((*key, environment.get(name)?.to_owned())));
    Ok(variables.chain(service).chain(keywords).collect())
}

fn login_name(environment: &Environment) -> Option<String> {
    #[cfg(unix)]
    if let Ok(Some(user)) = nix::unistd::User::from_uid(nix::unistd::geteuid()) {
        return Some(user.name);
    }
    environment.get("USER").or(environment.get("USERNAME")).map(str::to_owned)
}

fn servers(keywords: &Keywords) -> Result<Vec<Server>, ConnectError> {
    let invalid = |reason: &str| ConnectError::Invalid(reason.to_owned());
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"]
        .map(|key| keywords.get(key).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect()));
    let count = hosts.len().max(addresses.len()).max(1);
    if ![0, count].contains(&hosts.len()) || ![0, count].contains(&addresses.len()) {
        return Err(invalid("give as many values for hostaddr as for host"));
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err(invalid("give one port, or one for each host"));
    }
    let mut servers = Vec::new();
    for at in 0..count {
        let [host, address, port] = [hosts.get(at), addresses.get(at), ports.get(at).or(ports.first())]
            .map(|item| item.filter(|text| !text.is_empty()));
        let port = port.map_or(Ok(5432), |port| port.parse());
        let port =
            port.map_err(|_| invalid("the port is not a number up to 65535; in a URL, %-escape the password"))?;
        let names = host.or(address).map_or(DEFAULT_HOSTS, std::slice::from_ref);
        let address =
            address.map(|text| text.parse()).transpose().map_err(|_| invalid("hostaddr is not an IP address"))?;
        servers.extend(names.iter().map(|name| Server { host: (*name).to_owned(), address, port }));
    }
    Ok(servers)
}

/// The meaning of a keyword that takes one of some words.
fn choice<T: Copy>(keywords: &Keywords, key: &str, words: &[(&str, T)]) -> Result<Option<T>, ConnectError> {
    let Some(given) = keywords.get(key) else { return Ok(None) };
    let meaning = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(given)).map(|(_, meaning)| Some(*meaning));
    meaning.ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
        ConnectError::Invalid(format!("{key} cannot be {given:?}; give one of {}", words.join(", ")))
    })
}

fn tls_options(keywords: &Keywords, environment: &Environment) -> Result<TlsOptions, ConnectError> {
    let file = |key, default| keywords.get(key).map(PathBuf::from).or_else(|| environment.in_home(default));
    let system_roots = keywords.get("sslrootcert").is_some_and(|name| name == "system");
    let mode = choice(keywords, "sslmode", &SslMode::WORDS)?;
    let mode = mode.unwrap_or(if system_roots { SslMode::VerifyFull } else { SslMode::Prefer });
    if system_roots && mode != SslMode::VerifyFull {
        return Err(ConnectError::Invalid("sslrootcert=system needs sslmode=verify-full".to_owned()));
    }
    let versions = [("TLSv1", false), ("TLSv1.1", false), ("TLSv1.2", false), ("TLSv1.3", true)];
    Ok(TlsOptions {
        mode,
        system_roots,
        roots: file("sslrootcert", ".postgresql/root.crt"),
        revocations: file("sslcrl", ".postgresql/root.crl"),
        certificate: file("sslcert", ".postgresql/postgresql.crt"),
        key: file("sslkey", ".postgresql/postgresql.key"),
        only_tls13: choice(keywords, "ssl_min_protocol_version", &versions)?.unwrap_or(false),
    })
}

fn common_config(keywords: &Keywords) -> Result<tokio_postgres::Config, ConnectError> {
    use TargetSessionAttrs::{Any, ReadOnly, ReadWrite};
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    let sessions = [
        ("any", Any),
        ("read-write", ReadWrite),
        ("primary", ReadWrite),
        ("read-only", ReadOnly),
        ("standby", ReadOnly),
        ("prefer-standby", Any),
    ];
    let mut config = tokio_postgres::Config::new();
    config
        .application_name(keywords.get("application_name").map_or("vacsim", String::as_str))
        .keepalives_idle(Duration::from_secs(30))
        .channel_binding(choice(keywords, "channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer))
        .ssl_negotiation(choice(keywords, "sslnegotiation", &negotiations)?.unwrap_or(SslNegotiation::Postgres))
        .target_session_attrs(choice(keywords, "target_session_attrs", &sessions)?.unwrap_or(Any));
    if let Some(options) = keywords.get("options") {
        config.options(options);
    }
    Ok(config)
}
