"""Whom Coordinator trusts over HTTPS."""

import os
import ssl

import truststore

from bot.domain.errors import invalid


def trusted_roots() -> ssl.SSLContext:
    """Make a TLS context that trusts the system's store and the file that SSL_CERT_FILE names.

    The system's store is where a company puts its own authority.
    """
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if path := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            message = f"SSL_CERT_FILE ({path}) cannot be read as certificates: {error.strerror}."
            raise invalid(message, "Name a PEM file, or unset it.") from None
    return context
