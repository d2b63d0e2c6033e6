"""HTTP calls whose errors say what went wrong, but not where: the URL is a secret."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests

from collectors.model.times import SECOND
from collectors.transports.http_errors import describe_status, why_unreachable
from monitor.delivery.notifications import Rejected, Undelivered

# urllib3's warnings quote the URL.
logging.getLogger("urllib3").setLevel(logging.ERROR)

_TRY_LATER = (408, 429)


@contextmanager
def request(
    method: str, url: str, timeout: int, body: Any = None, headers: Mapping[str, str] | None = None
) -> Iterator[requests.Response]:
    """A 2xx answer, with its body still unread. Raises Undelivered."""
    try:
        with requests.request(
            method,
            url,
            json=body,
            headers={"User-Agent": "linemon", **(headers or {})},
            timeout=timeout / SECOND,
            # A redirected POST becomes a GET, whose 200 would pass for a delivery.
            allow_redirects=method == "GET",
            stream=True,
        ) as answer:
            _check(answer.status_code)
            yield answer
    except requests.JSONDecodeError:
        raise Undelivered("the answer is not JSON") from None
    except (OSError, ValueError) as error:
        raise Undelivered(why_unreachable(error, timeout)) from None


def call(method: str, url: str, timeout: int, body: Any = None, headers: Mapping[str, str] | None = None) -> None:
    with request(method, url, timeout, body, headers):
        pass


def _check(status: int) -> None:
    answered = describe_status(status)
    if status >= 500 or status in _TRY_LATER:
        raise Undelivered(answered)
    if status >= 400:
        raise Rejected(answered)
    if status >= 300:
        raise Undelivered(f"{answered}; configure the address that it redirects to")
