"""Says why an HTTP call failed. No message holds the URL, as it may be a secret."""

import ssl
from http.client import responses

from collectors.model.times import format_duration


def why_unreachable(error: BaseException, timeout: int) -> str:
    """Describes the system's own error, under the layers that HTTP libraries wrap it in."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return f"no answer within {format_duration(timeout)}"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its TLS certificate is not trusted, or is for another host"
        if isinstance(cause, ssl.SSLError):
            return "the TLS handshake failed; is it http rather than https?"
        if isinstance(cause, OSError) and cause.errno and cause.strerror:
            return f"cannot connect: {cause.strerror}"
        error, cause = cause, cause.__cause__ or cause.__context__
    return f"no valid HTTP answer ({type(error).__name__})"


def describe_status(status: int) -> str:
    return f"answered {status} {responses.get(status, '')}".rstrip()
