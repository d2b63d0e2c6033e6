"""The short form of benchmarks/kills.py."""

import pytest


@pytest.mark.parametrize(("database", "replicas"), [("sqlite", 1), ("postgresql", 2)])
def test_kill_9_under_load_loses_and_doubles_nothing_and_opens_no_second_incident(
    database, replicas, tmp_path, request, unavailable
):
    try:
        from benchmarks.kills import trial
    except ImportError:
        unavailable("needs confluent-kafka")
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else f"sqlite:///{tmp_path}/l.db"
    result = trial(tmp_path, url, kills=1, replicas=replicas)
    assert result.holds, result
