"""The order of `--help`: commands by what they are for, and examples for each."""

from typing import Any

from typer.core import TyperGroup

# This lists each command, with its examples, under its heading.
COMMANDS = {
    "Get started": {
        "demo": ["demo"],
        "init": ["init /srv/etl"],
        "doctor": ["doctor"],
    },
    "Collect": {
        "collect": ["collect", "collect spark-hook --reread"],
        "run": ["run --config /etc/linemon/linemon.toml"],
    },
    "On call": {
        "tui": ["tui"],
        "status": ["status", "status --json"],
        "alerts": ["alerts", "alerts ack 12"],
        "check": ["check --min-coverage 0.9"],
    },
    "Find and mend gaps": {
        "tables": ["tables --verdict uncovered"],
        "table": ["table dw.orders"],
        "gaps": ["gaps", "gaps --kind missed_runs --json"],
        "failures": ["failures", "failures retry"],
        "lineage": ["lineage dw.orders --down", "lineage dw.orders --at 7d"],
        "parse": ["parse sql/ --dialect spark --var db=dw"],
        "review": ["review --base origin/main", "review --base origin/main --format md"],
    },
    "Share": {
        "report": ["report --format md"],
        "export": ["export openlineage"],
        "grafana": ["grafana export dashboards/"],
    },
    "Maintain": {
        "hook": ["hook spark"],
        "db": ["db backup backup.db", "db copy postgresql://db/linemon"],
    },
}
EXAMPLES = {name: examples for commands in COMMANDS.values() for name, examples in commands.items()}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:8}", self.commands[name].get_short_help_str(80)) for name in names])


def add_examples(root: Any) -> None:
    root.epilog = _epilog(["demo", "init /srv/etl && linemon collect && linemon status", "COMMAND --help"])
    for name, command in root.commands.items():
        command.epilog = _epilog(EXAMPLES[name])


def _epilog(examples: list[str]) -> str:
    # The backspace keeps the lines from being joined into a paragraph.
    return "\b\nExamples:\n" + "\n".join(f"  linemon {example}" for example in examples)
