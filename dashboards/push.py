"""Uploads the dashboards through Grafana's HTTP API."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from grafana_client.api import GrafanaApi
from grafana_client.client import GrafanaException

from collectors.model.times import SECOND
from collectors.model.urls import is_http_url
from collectors.transports.http_errors import why_unreachable
from dashboards import boards
from monitor.model.errors import UsageError

_TIMEOUT = 15 * SECOND
_CHECK_ADDRESS = "check the address, which ends before /api, /d or /login"


class PushFailed(Exception):
    """Its message is for the user, and says whether the address or the token is at fault."""


class _NotGrafana(Exception):
    pass


def push(url: str, token: str, folder: str, target: float) -> Iterator[str]:
    """Replaces the dashboards that an earlier push left. Yields each one's address."""
    api, address = _connect(url, token)
    try:
        folder_uid = _folder(api, folder)
        for board in boards.build(target):
            upload = {"dashboard": board, "folderUid": folder_uid, "overwrite": True, "message": "linemon grafana push"}
            yield f"{address}/d/{_uid(api.dashboard.update_dashboard(upload))}"
    except GrafanaException as error:
        raise PushFailed(_explained(error, api, address)) from None
    except (_NotGrafana, ValueError):
        raise PushFailed(f"{address} answers, but not as Grafana does; {_CHECK_ADDRESS}") from None
    except OSError as error:
        raise PushFailed(_unreachable(error, address)) from None


def _connect(url: str, token: str) -> tuple[Any, str]:
    """The client, and the address without any password."""
    if not is_http_url(url.strip()):
        raise UsageError('--url: not an address like "https://grafana.example.com"')
    parts, token = urlsplit(url.strip()), token.strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError("the token holds characters that no Grafana token has; copy it again")
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    host, path = parts.netloc.rpartition("@")[2], parts.path.rstrip("/")
    prefix = f"{path}/".lstrip("/")
    api = GrafanaApi(token or login, host, url_path_prefix=prefix, protocol=parts.scheme, timeout=_TIMEOUT / SECOND)
    return api, f"{parts.scheme}://{host}{path}"


def _folder(api: Any, title: str) -> str:
    folders = api.folder.get_all_folders()
    if not isinstance(folders, list) or not all(isinstance(folder, dict) for folder in folders):
        raise _NotGrafana
    # Older versions refuse a title that differs from another only in case.
    known = next((one for one in folders if str(one.get("title")).casefold() == title.casefold()), None)
    return _uid(known or api.folder.create_folder(title))


def _uid(answer: object) -> str:
    if not isinstance(answer, dict) or "uid" not in answer:
        raise _NotGrafana
    return str(answer["uid"])


def _explained(error: GrafanaException, api: Any, address: str) -> str:
    status = error.status_code
    if not status:
        return _unreachable(error, address)
    said = error.response.get("message") if isinstance(error.response, dict) else None
    detail = f"{status}: {said}" if said else str(status)
    if not _is_grafana(api):
        if said and status in (401, 403):
            return f"{address} refused the token ({detail}), and shows no Grafana at /api/health; check both"
        return f"{address} answered {detail}, and has no Grafana at /api/health; {_CHECK_ADDRESS}"
    if status == 401 and api.client.auth is None:
        return f"Grafana at {address} needs a token; set GRAFANA_TOKEN to a service account's"
    if status == 401:
        return f"Grafana at {address} refused the token ({detail}); it is wrong, expired or revoked"
    if status == 403:
        return f"the token may not write folders and dashboards at {address} ({detail}); give it the Editor role"
    return f"Grafana at {address} answered {detail}"


def _is_grafana(api: Any) -> bool:
    """Its health page is open to all, so it tells a wrong token from another server that wants one."""
    health = None
    with suppress(OSError, ValueError):
        try:
            # The client's own health check asks another page, which needs a good token.
            health = api.client.GET("/health")
        except GrafanaException as error:  # a Grafana whose database is down
            health = error.response
    return isinstance(health, dict) and "database" in health


def _unreachable(error: Exception, address: str) -> str:
    return f"{address}: {why_unreachable(error, _TIMEOUT)}; check the address"
