//! Where to connect and how: the arguments, then the service file, then the variables, then the defaults.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use super::conninfo::{self, HONOURED, Keywords};
use super::environment::Environment;
use super::error::ConnectError;
use super::files::{self, Passwords};
use super::keywords::{choice, common_config, given, tls_options};
use super::tls::TlsOptions;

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

/// `target_session_attrs`: which of several servers will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SessionKind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl SessionKind {
    /// Each word, with what is asked of the servers on each pass over them.
    const WORDS: [(&str, &[Self]); 6] = [
        ("any", &[Self::Any]),
        ("read-write", &[Self::ReadWrite]),
        ("read-only", &[Self::ReadOnly]),
        ("primary", &[Self::Primary]),
        ("standby", &[Self::Standby]),
        ("prefer-standby", &[Self::Standby, Self::Any]),
    ];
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
    pub(super) session_kinds: &'static [SessionKind],
    service: Option<String>,
    on_unencrypted: fn(&str),
    unencrypted_once: Arc<Once>,
    password: Option<String>,
    passwords: Passwords,
    warning: Option<String>,
}

impl Target {
    /// Works out the connection as psql would, without making it.
    pub fn resolve(arguments: &Arguments, environment: &Environment) -> Result<Self, ConnectError> {
        let keywords = gather(arguments, environment)?;
        let get = |key| given(&keywords, key).map(str::to_owned);
        let refused = ["require_auth", "requirepeer"].into_iter().find(|key| get(key).is_some());
        if let Some(key) = refused.or(get("gssencmode").filter(|mode| mode == "require").map(|_| "gssencmode")) {
            let reason = format!("vacsim cannot honour {key}; leave it out, or use `vacsim import --script` with psql");
            return Err(ConnectError::Invalid(reason));
        }
        // No message may repeat such a value, nor may it be sent to a name server or into a server's log.
        let is_misplaced =
            |key: &&'static str| get(key).is_some_and(|value| value.contains("://") || value.contains("password="));
        if let Some(key) = ["host", "hostaddr", "port", "user", "service"].into_iter().find(is_misplaced) {
            return Err(ConnectError::Invalid(format!(
                "the {key} is a connection string; give that alone, or after -d"
            )));
        }
        let user = get("user")
            .or_else(|| login_name(environment))
            .ok_or_else(|| ConnectError::Invalid("no user is named; give one with -U".to_owned()))?;
        let passfile = get("passfile").map(PathBuf::from).or_else(|| environment.in_home(".pgpass"));
        let passwords = passfile.map_or_else(|| Ok(Passwords::default()), |path| Passwords::read(&path));
        let timeout_s = get("connect_timeout").map_or(Ok(10), |seconds| seconds.parse::<i32>());
        let timeout_s = timeout_s.map_err(|_| ConnectError::Invalid("give connect_timeout in seconds".to_owned()))?;
        let tls = tls_options(&keywords, environment)?;
        Ok(Self {
            servers: servers(&keywords)?,
            database: get("dbname").unwrap_or_else(|| user.clone()),
            user,
            timeout: (timeout_s > 0).then(|| Duration::from_secs(timeout_s.unsigned_abs().into())),
            common: common_config(&keywords, tls.mode)?,
            tls,
            session_kinds: choice(&keywords, "target_session_attrs", &SessionKind::WORDS)?
                .unwrap_or(&[SessionKind::Any]),
            service: get("service"),
            on_unencrypted: |_| {},
            unencrypted_once: Arc::new(Once::new()),
            password: get("password"),
            warning: passwords.as_ref().err().cloned(),
            passwords: passwords.unwrap_or_default(),
        })
    }

    /// The first server's host; none if it is reached by a Unix socket.
    pub fn host(&self) -> Option<&str> {
        self.servers.first().filter(|server| !server.is_socket()).map(|server| server.host.as_str())
    }

    /// A name for the server: its service, or else its first host or socket directory, with any port but 5432.
    pub fn label(&self) -> String {
        let first = &self.servers[0];
        let host = if DEFAULT_HOSTS.contains(&first.host.as_str()) { "localhost" } else { &first.host };
        let address = if first.port == 5432 { host.to_owned() } else { format!("{host}:{}", first.port) };
        self.service.clone().unwrap_or(address)
    }

    /// Of several hosts, takes the primary, unless `target_session_attrs` says otherwise.
    pub fn follow_the_primary(&mut self) {
        if self.session_kinds == [SessionKind::Any] && self.servers.len() > 1 {
            self.session_kinds = &[SessionKind::Primary];
        }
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

    /// Has `warn` called with a sentence for the user when a connection over TCP is first made without encryption.
    pub fn on_unencrypted(&mut self, warn: fn(&str)) {
        self.on_unencrypted = warn;
    }

    pub(super) fn warn_unencrypted(&self, server: &Server, why: &str) {
        self.unencrypted_once.call_once(|| {
            (self.on_unencrypted)(&format!(
                "the connection to {server} is not encrypted ({why}); sslmode=require would refuse it"
            ));
        });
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
        conninfo::set_unless_empty(&mut keywords, key, value.as_deref().unwrap_or_default())?;
    }
    for text in &arguments.connection_strings {
        keywords.extend(conninfo::parse(text)?);
    }
    let service = keywords.get("service").map(String::as_str).or(environment.get("PGSERVICE"));
    let service = service.filter(|name| !name.is_empty());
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
        .map(|key| given(keywords, key).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect()));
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
