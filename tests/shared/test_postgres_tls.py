"""Connection parameters against a real PostgreSQL, with psql as the reference.

PSQL may name a newer psql than the server's. Without libpq 16, its cases check Adam alone.
"""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

PSQL = os.environ.get("PSQL", "psql")
PASSWORD = "hunter2hunter2"
TLS, PLAINTEXT, FAILURE = "tls", "plaintext", "failure"
# The server reports the transport in an error, which both clients print.
PROBE = """
create function probe() returns int language plpgsql security definer as $$ begin
  raise 'transport=%', (select case when ssl then 'tls' else 'plaintext' end
                        from pg_stat_ssl where pid = pg_backend_pid());
end $$;
create view probe as select current_date as day, 1 as amount where probe() = 1;
grant select on probe to public;
"""
AUTHENTICATION_RULES = """
local     all all        trust
hostssl   all cert_user  127.0.0.1/32 cert
hostssl   all tls_user   127.0.0.1/32 trust
hostnossl all plain_user 127.0.0.1/32 trust
host      all scram_user 127.0.0.1/32 scram-sha-256
host      all ann        127.0.0.1/32 trust
"""
CA_CONFIG = """
[ca]
default_ca = main
[main]
database = index.txt
certificate = ca.crt
private_key = ca.key
default_md = sha256
default_crl_days = 2
"""
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


@dataclass
class Cluster:
    directory: Path
    user: str | None
    # By the certificate that the server presents.
    ports: dict[str, int]

    def run_command(self, *arguments):
        subprocess.run(
            arguments,
            cwd=self.directory,
            user=self.user,
            umask=0o077,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def run_openssl(self, arguments):
        self.run_command("openssl", *arguments.split())

    def write_file(self, name, text):
        (self.directory / name).write_text(text)
        if self.user:
            shutil.chown(self.directory / name, self.user)


def create_certificates(cluster):
    """As PostgreSQL's manual does: leaves have only a common name, and no extensions."""
    for name, subject in ("ca", "ca"), ("other", "other"), ("self", "localhost"):
        cluster.run_openssl(
            f"req -x509 {NEW_KEY} -subj /CN={subject} -keyout {name}.key -out {name}.crt"
        )
    for name, subject in ("server", "localhost"), ("client", "cert_user"):
        cluster.run_openssl(
            f"req {NEW_KEY} -subj /CN={subject} -keyout {name}.key -out {name}.csr"
        )
        cluster.run_openssl(
            f"x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out {name}.crt"
        )
    cluster.write_file("ca.cnf", CA_CONFIG)
    cluster.write_file("index.txt", "")
    cluster.run_command("mkdir", "crls")
    for arguments in (
        "ca -config ca.cnf -gencrl -out empty.crl",
        "ca -config ca.cnf -revoke server.crt",
        "ca -config ca.cnf -gencrl -out crls/revoked.crl",
        "rehash crls",
        "pkey -in client.key -aes128 -passout pass:sesame -out encrypted.key",
        "pkey -in client.key -outform DER -out der.key",
        "pkey -in client.key -out readable.key",
    ):
        cluster.run_openssl(arguments)
    (cluster.directory / "readable.key").chmod(0o644)


@pytest.fixture(scope="module")
def cluster():
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not bin_directory:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as directory:
        cluster = Cluster(Path(directory), "postgres" if os.getuid() == 0 else None, {})
        if cluster.user:
            shutil.chown(directory, cluster.user)
        create_certificates(cluster)
        try:
            for name in "server", "self", "none":
                start_server(cluster, bin_directory, name)
            cluster.write_file(
                "services", "[strict]\nsslmode=verify-ca\nsslrootcert=other.crt\n"
            )
            cluster.write_file("passwords", f"localhost:*:*:scram_user:{PASSWORD}\n")
            (cluster.directory / "passwords").chmod(0o600)
            yield cluster
        finally:
            for name in cluster.ports:
                cluster.run_command(
                    bin_directory / "pg_ctl", "stop", "-D", name, "-m", "immediate"
                )


def start_server(cluster, bin_directory, name):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    directory = cluster.directory
    cluster.run_command(bin_directory / "initdb", name, "-U", "ann", "--no-sync")
    cluster.write_file(f"{name}/pg_hba.conf", AUTHENTICATION_RULES)
    options = f"-h 127.0.0.1 -p {port} -k {directory}"
    if name != "none":
        options += f" -c ssl=on -c ssl_ca_file={directory}/ca.crt"
        options += f" -c ssl_cert_file={directory}/{name}.crt -c ssl_key_file={directory}/{name}.key"
    cluster.run_command(
        bin_directory / "pg_ctl",
        "start",
        "-D",
        name,
        "-l",
        f"{name}.log",
        "-o",
        options,
    )
    cluster.ports[name] = port
    roles = "".join(
        f"create role {kind}_user login password '{PASSWORD}';"
        for kind in ("cert", "tls", "plain", "scram")
    )
    source = f"host={directory} port={port} user=ann dbname=postgres"
    cluster.run_command(bin_directory / "psql", source, "-c", PROBE + roles)


@dataclass
class Client:
    """Connects with a case: tokens that are `keyword=value`, `VARIABLE=value`, `@server`, or
    `~name=file` to install a file in ~/.postgresql."""

    cluster: Cluster
    adam_binary: Path
    home: Path

    def parse_case(self, case):
        parameters = {"host": "localhost", "user": "ann", "dbname": "postgres"}
        parameters["port"] = self.cluster.ports["server"]
        environment = {"HOME": str(self.home), "ADAM_HOME": str(self.home / "adam")}
        (self.home / ".postgresql").mkdir(exist_ok=True)
        for token in case.format(directory=self.cluster.directory).split():
            name, _, value = token.partition("=")
            if name.startswith("@"):
                parameters["port"] = self.cluster.ports[name[1:]]
            elif name.startswith("~"):
                target = self.home / ".postgresql" / name[1:]
                shutil.copy(self.cluster.directory / value, target)
            else:
                (environment if name.isupper() else parameters)[name] = value
        return {name: value for name, value in parameters.items() if value}, environment

    def run_probe(self, arguments, environment):
        result = subprocess.run(
            arguments,
            env=environment | {"PATH": os.environ["PATH"]},
            cwd=self.cluster.directory,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode in (1, 2), result.stderr
        match = re.search(r"transport=(\w+)", result.stderr)
        return match[1] if match else FAILURE, result.stderr

    def run_psql(self, case):
        parameters, environment = self.parse_case(case)
        arguments = [PSQL, "-Xw", format_pairs(parameters), "-c", "table probe"]
        return self.run_probe(arguments, environment)

    def run_adam(self, case, format_source):
        parameters, environment = self.parse_case(case)
        arguments = [self.adam_binary, "detect", format_source(parameters)]
        arguments += ["--table", "probe", "--time", "day", "--metric", "count()"]
        return self.run_probe(arguments, environment)


def format_pairs(parameters):
    return " ".join(f"{name}={value}" for name, value in parameters.items())


def format_url(parameters):
    return "postgres://?" + format_pairs(parameters).replace(" ", "&")


def get_psql_version():
    return int(re.search(r"\d+", subprocess.getoutput(f"{PSQL} --version"))[0])


@pytest.fixture
def client(cluster, adam_binary, tmp_path):
    return Client(cluster, adam_binary, tmp_path)


CLIENT_CERTIFICATE = "user=cert_user sslcert=client.crt"
LIBPQ_CASES = [
    ("", TLS),
    ("@none", PLAINTEXT),
    ("sslmode=disable", PLAINTEXT),
    ("sslmode=disable user=tls_user", FAILURE),
    ("sslmode=allow", PLAINTEXT),
    ("sslmode=allow user=tls_user", TLS),
    ("sslmode=prefer user=plain_user", PLAINTEXT),
    ("sslmode=prefer sslrootcert=other.crt", PLAINTEXT),
    ("sslmode=require", TLS),
    ("sslmode=require @none", FAILURE),
    ("sslmode=require user=plain_user", FAILURE),
    ("sslmode=require sslrootcert=other.crt", FAILURE),
    ("sslmode=require ~root.crt=other.crt", FAILURE),
    ("sslmode=require sslrootcert=ca.crt host=127.0.0.1", TLS),
    ("sslmode=verify-ca", FAILURE),
    ("sslmode=verify-ca sslrootcert=ca.crt host=127.0.0.1", TLS),
    ("sslmode=verify-ca sslrootcert=other.crt SSL_CERT_FILE=ca.crt", FAILURE),
    ("sslmode=verify-full", FAILURE),
    ("sslmode=verify-full sslrootcert=ca.crt", TLS),
    ("sslmode=verify-full ~root.crt=ca.crt", TLS),
    ("sslmode=verify-full sslrootcert=self.crt @self", TLS),
    ("sslmode=verify-full sslrootcert=ca.crt @self", FAILURE),
    ("sslmode=verify-full sslrootcert=ca.crt host=127.0.0.1", FAILURE),
    ("sslmode=verify-full sslrootcert=ca.crt hostaddr=127.0.0.1", TLS),
    ("sslmode=verify-full sslrootcert=ca.crt hostaddr=127.0.0.1 host=", FAILURE),
    ("sslmode=verify-full host={directory}", PLAINTEXT),
    ("sslmode=require hostaddr=127.0.0.1 host=", TLS),
    ("sslmode=require host={directory}/missing,localhost", TLS),
    ("sslmode=strict", FAILURE),
    ("requiressl=1 @none", FAILURE),
    ("PGSSLMODE=verify-full", FAILURE),
    ("PGSSLMODE=verify-full @none PGSSLROOTCERT=ca.crt", FAILURE),
    ("PGSSLMODE=verify-full PGSSLROOTCERT=ca.crt", TLS),
    ("PGSSLMODE=verify-full PGSSLROOTCERT=other.crt sslrootcert=ca.crt", TLS),
    ("PGSSLMODE=verify-full sslmode=disable", PLAINTEXT),
    ("PGREQUIRESSL=1 @none", FAILURE),
    ("PGREQUIRESSL=1 PGSSLMODE=disable", PLAINTEXT),
    ("host= user= PGHOST=localhost PGUSER=plain_user", PLAINTEXT),
    ("PGSERVICEFILE=services PGSERVICE=strict PGSSLMODE=disable", FAILURE),
    ("PGSERVICEFILE=services service=strict sslrootcert=ca.crt", TLS),
    ("PGSERVICEFILE=services service=undefined", FAILURE),
    ("sslmode=verify-ca sslrootcert=ca.crt sslcrl=empty.crl", TLS),
    ("sslmode=verify-ca sslrootcert=ca.crt PGSSLCRL=crls/revoked.crl", FAILURE),
    ("sslmode=verify-ca sslrootcert=ca.crt sslcrldir=crls", FAILURE),
    ("sslmode=verify-ca sslrootcert=ca.crt ~root.crl=crls/revoked.crl", FAILURE),
    ("user=cert_user", FAILURE),
    (f"{CLIENT_CERTIFICATE} sslkey=client.key", TLS),
    (f"{CLIENT_CERTIFICATE} sslkey=der.key", TLS),
    (f"{CLIENT_CERTIFICATE} sslkey=encrypted.key sslpassword=sesame", TLS),
    (f"{CLIENT_CERTIFICATE} sslkey=encrypted.key sslpassword=wrong", FAILURE),
    (f"{CLIENT_CERTIFICATE} sslkey=readable.key", FAILURE),
    (f"{CLIENT_CERTIFICATE} sslkey=other.key", FAILURE),
    ("user=cert_user PGSSLCERT=client.crt PGSSLKEY=client.key", TLS),
    ("user=cert_user ~postgresql.crt=client.crt ~postgresql.key=client.key", TLS),
    ("user=scram_user", FAILURE),
    ("user=scram_user PGPASSFILE=passwords channel_binding=require", TLS),
    (f"user=scram_user password={PASSWORD} PGPASSWORD=wrong", TLS),
    ("user=scram_user passfile=passwords PGCHANNELBINDING=require @none", FAILURE),
    ("sslmode=require ssl_max_protocol_version=TLSv1.2 sslsni=0", TLS),
    (
        "sslmode=require ssl_min_protocol_version=TLSv1.3 PGSSLMAXPROTOCOLVERSION=TLSv1.2",
        FAILURE,
    ),
    ("PGGSSENCMODE=require", FAILURE),
    ("requirepeer=nobody host={directory}", FAILURE),
]
LIBPQ_16_CASES = [
    ("sslrootcert=system", FAILURE),
    ("sslrootcert=system SSL_CERT_FILE=ca.crt", TLS),
    ("sslrootcert=system SSL_CERT_FILE=ca.crt host=127.0.0.1", FAILURE),
    ("sslrootcert=system SSL_CERT_FILE=ca.crt sslmode=verify-ca", FAILURE),
    (f"{CLIENT_CERTIFICATE} sslkey=client.key sslcertmode=disable", FAILURE),
    ("PGREQUIREAUTH=scram-sha-256", FAILURE),
]


@pytest.mark.parametrize(("case", "expected"), LIBPQ_CASES + LIBPQ_16_CASES)
def test_transport_matches_psql(client, case, expected):
    for format_source in format_pairs, format_url:
        transport, stderr = client.run_adam(case, format_source)
        assert transport == expected, stderr
        assert PASSWORD not in stderr and "sesame" not in stderr
    if (case, expected) in LIBPQ_CASES or get_psql_version() >= 16:
        transport, stderr = client.run_psql(case)
        assert transport == expected, stderr


@pytest.mark.parametrize(
    ("case", "expected_message"),
    [
        ("sslrootcert=other.crt", "certificate failed verification"),
        ("sslrootcert=ca.crt host=127.0.0.1", "does not match host name 127.0.0.1"),
        ("sslmode=require sslrootcert=missing.crt", "sslrootcert file missing.crt"),
        ("sslmode=require sslcert=missing.crt", "sslcert file missing.crt"),
        ("sslrootcert=ca.crt sslcrl=missing.crl", "sslcrl file missing.crl"),
        ("sslmode=require PGSSLCRL=empty.crl", "PGSSLCRL=empty.crl cannot be checked"),
    ],
)
def test_rejects_tls_settings_that_psql_ignores(client, case, expected_message):
    assert client.run_psql(case)[0] != FAILURE
    transport, stderr = client.run_adam(case, format_url)
    assert transport == FAILURE and expected_message in stderr


def test_secrets_in_url_or_keyword_form_are_not_stored(client):
    case = f"user=scram_user password={PASSWORD} sslpassword=sesame"
    for format_source in format_pairs, format_url:
        assert client.run_adam(case, format_source)[0] == TLS
    stored = [path.read_bytes() for path in client.home.rglob("*") if path.is_file()]
    assert stored
    assert not any(PASSWORD.encode() in data or b"sesame" in data for data in stored)
