"""A certificate for localhost that nobody trusts until told to."""

import ssl
import subprocess

from tests.support.shared import program


def self_signed(folder):
    """Its file, and a server's context that presents it."""
    certificate = folder / "localhost.pem"
    options = ["-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-newkey", "rsa:2048"]
    command = [program("openssl"), "req", "-x509", *options, "-keyout", certificate, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    return certificate, tls
