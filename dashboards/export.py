"""Writes the dashboards, their provisioning files and the Prometheus rules."""

import json
import re
from functools import partial
from importlib.resources import files
from pathlib import Path

from dashboards import boards
from monitor.model.errors import UsageError

_RUNBOOK = re.compile(r'"runbook\.md#([^"]+)"')
_PROVIDER = """\
apiVersion: 1
providers:
  - name: linemon
    type: file
    folder: {folder}
    options:
      path: {path}
"""
_DATA_SOURCE = """\
apiVersion: 1
datasources:
  - name: linemon Prometheus
    uid: linemon-prometheus
    type: prometheus
    access: proxy
    url: {url}
"""


def export(
    into: Path,
    *,
    folder: str,
    job: str,
    target: float,
    runbook: str = "",
    mounted_at: str = "",
    prometheus_url: str = "",
) -> list[Path]:
    """`mounted_at` is where Grafana will see `into`, if that is elsewhere. `runbook` may hold `{kind}`."""
    texts = {f"dashboards/{board['uid']}.json": json.dumps(board, indent=2) + "\n" for board in boards.build(target)}
    seen_at = f"{mounted_at.rstrip('/')}/dashboards" if mounted_at else str(into.absolute() / "dashboards")
    texts["provisioning/dashboards/linemon.yml"] = _PROVIDER.format(folder=_quoted(folder), path=_quoted(seen_at))
    if prometheus_url:
        texts["provisioning/datasources/linemon.yml"] = _DATA_SOURCE.format(url=_quoted(prometheus_url))
    texts["runbook.md"] = files("dashboards").joinpath("runbook.md").read_text("utf-8")
    runbook = runbook or f"{(into.absolute() / 'runbook.md').as_uri()}#{{kind}}"
    for rules in sorted(files("dashboards").joinpath("rules").iterdir(), key=lambda file: file.name):
        text = rules.read_text("utf-8").replace('job="linemon"', f"job={json.dumps(job)}")
        texts[f"prometheus/{rules.name}"] = _RUNBOOK.sub(partial(_runbook_link, runbook), text)
    for name, text in texts.items():
        try:
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            (into / name).write_text(text, "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {into / name}: {error.strerror}") from None
    return [into / name for name in texts]


def _quoted(text: str) -> str:
    """Grafana reads $NAME in these files from its environment."""
    return json.dumps(text.replace("$", "$$"), ensure_ascii=False)


def _runbook_link(url: str, anchor: re.Match[str]) -> str:
    return json.dumps(url.replace("{kind}", anchor[1]).replace("{source}", "{{ $labels.source }}"))
