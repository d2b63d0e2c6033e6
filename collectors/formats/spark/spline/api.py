"""The producer API that the Spline agent calls."""

import re

from collectors.formats.spark.spline.messages import API_VERSIONS, version_problem
from collectors.model.producer_api import ProducerApi

# The agent adds its paths to any URL. Spline's own server has them under /producer.
_PREFIXES = ("", "/producer")
_VERSIONED_TYPE = re.compile(r"application/vnd\.absa\.spline\.producer\.v([\w.]+)\+json", re.IGNORECASE)
# The agent starts only if its probe succeeds, and takes the highest version that both sides know.
_STATUS = [
    ("ABSA-Spline-Accept-Request-Encoding", "gzip"),
    *((f"ABSA-Spline-API-{name}", version) for version in API_VERSIONS for name in ("Version", "LTS-Version")),
]


def _refusal(content_type: str) -> str | None:
    versioned = _VERSIONED_TYPE.match(content_type)
    return version_problem(versioned[1]) if versioned else None


API = ProducerApi(
    posts={f"{prefix}/execution-{what}": 201 for prefix in _PREFIXES for what in ("plans", "events")},
    probes={f"{prefix}/status": _STATUS for prefix in _PREFIXES},
    refusal=_refusal,
)
