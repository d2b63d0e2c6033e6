"""`python -m tests.stores.keep` writes a store of the current format, for all later releases to open.

Run it once for each format, before its release. A released format's files never change.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from monitor.store.migrations import CURRENT
from tests.stores.sample import make_sample, receiving

HERE = Path(__file__).parent


def keep(into):
    with tempfile.TemporaryDirectory() as folder:
        sample = make_sample(Path(folder))
        with receiving():
            answers = sample.answers()
        (into / f"{CURRENT}.json").write_text(json.dumps(answers, indent=1, ensure_ascii=False) + "\n", "utf-8")
        with tarfile.open(into / f"{CURRENT}.tar.xz", "w:xz") as archive:
            for path in sorted(path for path in Path(folder).rglob("[!.]*") if path.is_file()):
                # A bare entry, which names no user and no time.
                entry = tarfile.TarInfo(str(path.relative_to(folder)))
                entry.size = path.stat().st_size
                with path.open("rb") as file:
                    archive.addfile(entry, file)


if __name__ == "__main__":
    keep(HERE)
