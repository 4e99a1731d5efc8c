//! Connections to a real server. Each case is also run with psql, which must come to the same end.

use std::process::{Command, Stdio};

use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};

use crate::support::{Ran, Sandbox};

/// Certificates as PostgreSQL's manual teaches to make them. Before OpenSSL 3.2, `x509 -req` makes version 1.
const CERTIFICATES: &str = r#"
set -e
curve() { echo "-newkey ec -pkeyopt ec_paramgen_curve:$1"; }
own() { name=$1 cn=$2; shift 2; openssl req -x509 -nodes -subj "/CN=$cn" -keyout $name.key -out $name.crt "$@"; }
signed() {
    name=$1 cn=$2 by=$3; shift 3
    openssl req -new -nodes $(curve P-256) -subj "/CN=$cn" -keyout $name.key -out $name.csr
    openssl x509 -req -in $name.csr -CA $by.crt -CAkey $by.key -CAcreateserial -out $name.crt "$@"
}
echo basicConstraints=CA:TRUE > ca.ext
own root root $(curve P-256)
own other other $(curve P-256)
signed middle middle root -extfile ca.ext
signed plain db.test root
signed chained db.test middle && cat middle.crt >> chained.crt
signed authority db.test root -extfile ca.ext
signed address 127.0.0.1 root
named() { echo "subjectAltName=$2" > $1.ext && signed $1 db.test root -extfile $1.ext; }
named elsewhere 'DNS:*.other.test'
named numbered IP:127.0.0.1
own p521 db.test $(curve P-521) -sha512
own pss db.test -newkey rsa:2048 -sha384 -sigopt rsa_padding_mode:pss
signed client certified root
openssl pkey -in client.key -aes256 -passout pass:secret-phrase -out locked.key
openssl pkey -in client.key -outform DER -out der.key
chmod 600 *.key
printf '[ca]\ndefault_ca=it\n[it]\ndatabase=index\ndefault_md=sha256\n' > ca.cnf && : > index
openssl ca -config ca.cnf -cert root.crt -keyfile root.key -gencrl -crldays 1 -out empty.crl
openssl ca -config ca.cnf -cert root.crt -keyfile root.key -revoke plain.crt
openssl ca -config ca.cnf -cert root.crt -keyfile root.key -gencrl -crldays 1 -out revoked.crl
"#;
const SERVER_CERTIFICATES: [&str; 8] =
    ["elsewhere", "numbered", "plain", "chained", "authority", "address", "p521", "pss"];
const RULES: &str = "hostssl all certified 127.0.0.1/32 cert\n\
                     hostssl all monitor 127.0.0.1/32 scram-sha-256\n\
                     host all reader 127.0.0.1/32 trust";
const ROLES: &str = "SET password_encryption = 'scram-sha-256'; CREATE ROLE monitor LOGIN PASSWORD 'secret-password'; \
                     CREATE ROLE certified LOGIN; CREATE ROLE reader LOGIN; CREATE TABLE orders AS SELECT 1 AS id; \
                     ALTER ROLE reader SET default_transaction_read_only = on";
/// Keywords with the first psql that has them. An older one cannot be asked.
const LATER_KEYWORDS: [(&str, u8); 4] =
    [("sslcertmode", 16), ("sslnegotiation", 17), ("target_session_attrs", 14), ("sslrootcert=system", 16)];

struct Server {
    cluster: Cluster,
    sandbox: Sandbox,
}

impl Server {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let made = Command::new("sh").args(["-c", CERTIFICATES]).current_dir(sandbox.path("")).output().unwrap();
        Ran::from(made).done();
        let mut options = ClusterOptions::default().loopback(RULES).file("root.crt", sandbox.read("root.crt"));
        for file in SERVER_CERTIFICATES.iter().flat_map(|name| [format!("{name}.crt"), format!("{name}.key")]) {
            options = options.file(&file, sandbox.read(&file));
        }
        let options = options.setting("ssl", "on").setting("ssl_ca_file", "root.crt");
        let options = options.setting("ssl_cert_file", "plain.crt").setting("ssl_key_file", "plain.key");
        let binaries = Binaries::find(None, None).unwrap_or_else(|error| panic!("{error}; scripts/test does that"));
        let cluster = Cluster::start(binaries, &options).unwrap();
        cluster.psql("postgres", ROLES).unwrap();
        Self { cluster, sandbox }
    }

    fn restart_with(&mut self, settings: &[(&str, &str)]) {
        for (name, value) in settings {
            self.cluster.psql("postgres", &format!("ALTER SYSTEM SET {name} = '{value}'")).unwrap();
        }
        self.cluster.stop().unwrap();
        self.cluster.resume().unwrap();
    }

    fn present(&mut self, name: &str) {
        self.restart_with(&[("ssl_cert_file", &format!("{name}.crt")), ("ssl_key_file", &format!("{name}.key"))]);
    }

    fn major(&self) -> u8 {
        self.cluster.binaries().major().number()
    }

    fn capture(&self, pairs: &str) -> Ran {
        // With hostaddr, the host's name is only held against the certificate.
        let place = format!("hostaddr=127.0.0.1 port={} dbname=postgres", self.cluster.port());
        let conninfo = format!("{place} user=monitor password=secret-password {pairs}");
        let run = |command: &mut Command| {
            command.env_clear().env("HOME", self.sandbox.path("")).current_dir(self.sandbox.path(""));
            Ran::from(command.stdin(Stdio::null()).output().unwrap())
        };
        let ran =
            run(&mut self.sandbox.command(&["capture", &conninfo, "--for", "10ms", "-o", "shop.toml", "--force"]));
        assert!(!ran.stdout.contains("secret") && !ran.stderr.contains("secret"), "{ran:?}");
        if LATER_KEYWORDS.iter().all(|(keyword, since)| self.major() >= *since || !pairs.contains(keyword)) {
            let psql = run(self.cluster.command("psql").args(["-Xw", "-c", "SELECT", &conninfo]));
            assert_eq!(ran.status == Some(0), psql.status == Some(0), "{pairs}: {ran:?}, but psql {psql:?}");
        }
        ran
    }

    #[track_caller]
    fn assert_encrypts(&self, pairs: &str) {
        let ran = self.capture(pairs);
        assert!(ran.status == Some(0) && !ran.stderr.contains("not encrypted"), "{pairs}: {ran:?}");
    }

    #[track_caller]
    fn assert_refuses(&self, pairs: &str, cause: &str) {
        let error = self.capture(pairs).refused();
        assert!(error.contains(cause), "{pairs}: {error}");
    }
}

#[test]
fn each_sslmode_checks_what_it_promises() {
    let server = Server::new();
    for pairs in [
        "sslmode=allow",
        "sslmode=prefer",
        "sslmode=require channel_binding=require",
        "sslmode=verify-ca sslrootcert=root.crt host=wrong.test",
        "sslmode=verify-full sslrootcert=root.crt host=db.test sslcrl=empty.crl",
    ] {
        server.assert_encrypts(pairs);
    }
    assert!(server.sandbox.read("shop.toml").contains("orders"));
    for (pairs, cause) in [
        ("sslmode=disable", "pg_hba.conf"),
        ("sslmode=verify-full sslrootcert=root.crt host=wrong.test", "mismatch"),
        ("sslmode=verify-full sslrootcert=root.crt host=127.0.0.1", "mismatch"),
        ("sslmode=verify-ca sslrootcert=other.crt", "certificate is refused"),
        ("sslmode=require sslrootcert=other.crt", "certificate is refused"),
        ("sslrootcert=system host=db.test", "certificate is refused"),
        ("sslmode=verify-ca sslrootcert=root.crt sslcrl=revoked.crl", "revoked"),
        ("sslmode=verify-ca", "needs a root certificate"),
        ("sslmode=require password=secret-mistake", "password authentication failed"),
        ("sslmode=require password=''", "wants a password"),
        ("sslmode=prefer sslnegotiation=direct", "needs sslmode=require"),
    ] {
        server.assert_refuses(pairs, cause);
    }
    let direct = server.capture("sslmode=require sslnegotiation=direct");
    assert_eq!(direct.status == Some(0), server.major() >= 17, "{direct:?}");
}

#[test]
fn the_server_certificates_that_psql_takes_are_taken() {
    let mut server = Server::new();
    for (certificate, pairs) in [
        ("chained", "sslrootcert=root.crt host=db.test"),
        ("authority", "sslrootcert=root.crt host=db.test"),
        ("address", "sslrootcert=root.crt host=127.0.0.1"),
        ("p521", "sslrootcert=p521.crt host=db.test"),
        ("pss", "sslrootcert=pss.crt host=db.test"),
    ] {
        server.present(certificate);
        server.assert_encrypts(&format!("sslmode=verify-full channel_binding=require {pairs}"));
    }
}

#[test]
fn the_common_name_counts_only_without_an_alternative_name_of_the_hosts_kind() {
    let mut server = Server::new();
    let verified = |host: &str| format!("sslmode=verify-full sslrootcert=root.crt host={host}");
    server.present("elsewhere");
    server.assert_encrypts(&verified("DB.other.test"));
    for host in ["db.test", "other.test", "a.db.other.test"] {
        server.assert_refuses(&verified(host), "mismatch");
    }
    server.present("numbered");
    server.assert_encrypts(&verified("db.test"));
    server.assert_refuses(&verified("127.0.0.2"), "mismatch");
}

#[test]
fn a_connection_string_in_the_wrong_place_does_not_show_its_password() {
    let sandbox = Sandbox::new();
    let url = "postgres://ann:se\"cret@db.test/shop";
    for args in [
        &["capture", "-h", url][..],
        &["capture", "-U", url],
        &["capture", "-p", url],
        &["capture", "shop", url],
        &["capture", "--for", url],
        &["run", url],
        &["import", "ann:secret@db.test/shop"],
        &["log", "host=db.test password=secret"],
        &["diagnose", "jdbc:postgresql://ann:secret@db.test/shop"],
        &["validate", "demo:healthy", "--set", url],
        &[url],
    ] {
        let message = sandbox.vacsim(args).refused();
        assert!(!message.contains("cret"), "{message}");
    }
}

#[test]
fn a_client_certificate_is_sent_as_sslcertmode_says() {
    let server = Server::new();
    let certified = "user=certified sslmode=require sslcert=client.crt";
    for key in ["client.key", "der.key", "locked.key sslpassword=secret-phrase", "client.key sslcertmode=require"] {
        server.assert_encrypts(&format!("{certified} sslkey={key}"));
    }
    server.assert_refuses(&format!("{certified} sslkey=locked.key sslpassword=secret-mistake"), "sslpassword");
    server.assert_refuses(&format!("{certified} sslkey=other.key"), "not the key");
    server.assert_refuses(&format!("{certified} sslkey=client.key sslcertmode=disable"), "client certificate");
    server.assert_refuses("sslmode=require sslcertmode=require", "sslcertmode=require");
}

#[test]
fn a_read_only_role_is_on_a_primary_and_plain_text_is_pointed_out() {
    let mut server = Server::new();
    for kind in ["primary", "read-only", "prefer-standby"] {
        server.assert_encrypts(&format!("user=reader target_session_attrs={kind}"));
    }
    server.assert_refuses("user=reader target_session_attrs=read-write", "read-only");
    server.assert_refuses("user=reader target_session_attrs=standby", "not a standby");

    let distrusted = server.capture("user=reader sslmode=prefer sslrootcert=other.crt");
    assert!(distrusted.stderr.contains("not encrypted (its certificate is refused"), "{distrusted:?}");
    server.restart_with(&[("ssl", "off")]);
    let plain = server.capture("user=reader");
    assert_eq!((plain.status, plain.stderr.matches("is not encrypted").count()), (Some(0), 1), "{plain:?}");
    server.assert_refuses("user=reader sslmode=require", "does not support TLS");
}
