"""How many of a public repository's writing files give a named target and sources, after `linemon init`.

    python -m benchmarks.repositories FOLDER

FOLDER holds a checkout of each repository, under a name such as `mozilla+bigquery-etl`.
"""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from collectors.formats.sql_files.rules import fits, ruling_for
from collectors.model.facts import FEEDING_KINDS
from collectors.sql.engine import SqlEngine
from collectors.sql.text.comments import strip_comments
from linemon.review.trees import Tree
from linemon.setup.config_text import config_text
from linemon.setup.discovery import discover
from monitor.config import Source, load_config

_SNOWPLOW = (
    'entropy = "", scratch_schema = "scratch", output_schema = "derived", input_schema = "atomic", model = "web"'
)
_OHDSI = ("etl", "bq_target", "wf", "atlas", "voc", "source", "hosp", "core", "icu")
_SYNTHEA = 'cdm_schema = "cdm", synthea_schema = "native", vocab_schema = "cdm", cdm_source_schema = "cdm"'
# Each has the folder that is given to `init`, and the lines that are then added to each of its sources.
REPOSITORIES = {
    "mozilla+bigquery-etl": ("sql", ""),
    "wikimedia+analytics-refinery": ("", 'files = [{ match = "*.hql", usage = true }]'),
    "MIT-LCP+mimic-code": ("mimic-iv/concepts", ""),
    "OHDSI+MIMIC": ("etl", "vars = { " + ", ".join(f'{x}_project = "p", {x}_dataset = "{x}"' for x in _OHDSI) + " }"),
    "snowplow+data-models": ("web", f"vars = {{ {_SNOWPLOW} }}"),
    "blockchain-etl+ethereum-etl-airflow": ("", ""),
    "NYCPlanning+db-pluto": ("", ""),
    "gtoonstra+etl-with-airflow": ("examples", ""),
    "OHDSI+ETL-Synthea": ("inst", f"vars = {{ {_SYNTHEA} }}"),
    "hortonworks+hive-testbench": ("", 'vars = { DB = "tpc", SOURCE = "tpc_text" }'),
}
# This counts the writing files without the engine's help.
_WRITES = re.compile(
    r"\b(?:insert\s+(?:into|overwrite\s+table)|merge\s+\S+|update\s+\S+\s+(?:\w+\s+){0,2}set)\s"
    r"|\bcreate\s+(?:or\s+replace\s+)?(?:materialized\s+)?(?:table|view)\s[^;]*?\bas\b[\s(]*(?:select|with)\b",
    re.IGNORECASE,
)


def writing_files(source: Source) -> Iterator[str]:
    root, rules = Path(source.endpoint.address), source.format.options.files
    for file in root.rglob("*"):
        name = file.relative_to(root).as_posix()
        if fits(name, ["*.sql", "*.hql"]) and source.format.wants(name):
            text = strip_comments(file.read_text("utf-8", "replace"))
            if _WRITES.search(text) or (ruling_for(name, rules).targets and re.search(r"(?i)\bselect\b", text)):
                yield name


def outcomes(source: Source, engine: SqlEngine) -> Iterator[tuple[str, str]]:
    account = Tree([(source, Path(source.endpoint.address))], engine).read(lambda _: None)
    named = {one.place.file for one in account.statements if one.lineage.kind in FEEDING_KINDS}
    spots = defaultdict(list)
    for place, why in account.blind_spots.items():
        spots[place.file].append(why)
    for name in writing_files(source):
        if not spots[name]:
            yield "named" if name in named else "nothing", name
        else:
            yield "gap" if all("run time" in why for why in spots[name]) else "failed", f"{name}: {spots[name][0]}"


def measure(checkout: Path, lines: str, engine: SqlEngine) -> tuple[dict[str, list[str]], float]:
    found = defaultdict(list)
    began = time.process_time()
    discovery = discover(checkout)
    seconds = time.process_time() - began
    with TemporaryDirectory() as folder:
        config = Path(folder, "linemon.toml")
        config.write_text(config_text(discovery, config.parent).replace('type = "sql"\n', f'type = "sql"\n{lines}\n'))
        for source in load_config(config).sources:
            for outcome, about in outcomes(source, engine) if source.type == "sql" else ():
                found[outcome].append(about)
    return found, seconds


def main() -> None:
    print("repository, writing files, named, a name known only at run time, failed, no lineage, init in CPU-seconds")
    with SqlEngine(workers=1) as engine:
        for name, (inside, lines) in REPOSITORIES.items():
            if (checkout := Path(sys.argv[1], name, inside).resolve()).is_dir():
                found, seconds = measure(checkout, lines, engine)
                counts = [len(found[key]) for key in ("named", "gap", "failed", "nothing")]
                print(name, sum(counts), *counts, f"{seconds:.1f}", sep=", ")
                for key in ("gap", "failed", "nothing") if "--why" in sys.argv else ():
                    print(*(f"    {key}: {about}" for about in found[key][:12]), sep="\n")


if __name__ == "__main__":
    main()
