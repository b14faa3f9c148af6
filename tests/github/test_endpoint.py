"""What every request carries, and whom it trusts."""

import ssl
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from bot.domain.errors import Refusal
from bot.github.connection import Connection
from bot.github.manifest import public_account_type
from bot.sandbox.github.auth import private_key


def test_every_request_names_the_version_of_the_api(github, reads, writes, issue):
    writes.create_comment(reads.item(issue).ref, "Hello")
    assert [public_account_type(github.url, login) for login in ("octo-owner", "nobody")] == ["User", None]
    assert github.versions_asked == {"2022-11-28"}


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"[]")


@pytest.fixture
def enterprise(tmp_path, signing_key, monkeypatch):
    """Asks a server on loopback whose certificate, `authority.pem`, no public authority has signed."""
    name, now = x509.Name.from_rfc4514_string("CN=Private authority"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, signing_key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    (tmp_path / "authority.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    (tmp_path / "key.pem").write_text(private_key())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "authority.pem", tmp_path / "key.pem")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("no_proxy", "*")

    def ask():
        with closing(Connection(1, private_key(), f"https://127.0.0.1:{server.server_port}/api/v3")) as conn:
            return conn.get(None, "/app/installations", list)

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield ask
        server.shutdown()


def test_unknown_authority_is_refused_with_the_way_to_trust_it(enterprise):
    with pytest.raises(Refusal, match=r"(?i)certificate") as caught:
        enterprise()
    assert "SSL_CERT_FILE" in caught.value.reason.next_step


def test_authority_in_ssl_cert_file_is_trusted(enterprise, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert enterprise() == []


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system's store is not OpenSSL's")
def test_authority_in_the_systems_store_is_trusted(enterprise, tmp_path, monkeypatch):
    """A test may not change the real store, so OpenSSL is given one more file when it is asked to load that."""
    authority = tmp_path / "authority.pem"
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda self: self.load_verify_locations(authority))
    assert enterprise() == []


@pytest.mark.parametrize("name", ["absent.pem", "key.pem"])
def test_ssl_cert_file_that_holds_no_certificate_is_named(enterprise, tmp_path, monkeypatch, name):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    with pytest.raises(Refusal, match=f"SSL_CERT_FILE .*{name}"):
        enterprise()
