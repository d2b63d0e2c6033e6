"""Decides from evidence which addresses are one system, and which system a source without addresses reports on."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

from collectors.model.times import MINUTE
from monitor.model.addresses import scheme_of
from monitor.reconcile.facts import CLOCK_SKEW, Rules, Run
from monitor.reconcile.matching import NEIGHBOURS, gap_between

# A job that has run only once under each address is taken for two copies if the runs are closer than this.
_SHORTEST_PERIOD = 30 * MINUTE

# This is two addresses, sorted.
Pair = tuple[str, ...]


@dataclass
class SystemEvidence:
    # For each two addresses that share a name, this counts the shared names whose locations are and are not equal.
    locations: Mapping[Pair, Counter[bool]]
    # These are the runs of some tables of each address, table by table and in order.
    histories: Sequence[Sequence[Run]]
    first_writes: Mapping[str, int]
    # These pairs were one system until now.
    joined: Collection[Pair]


@dataclass
class Grouping:
    # These are each system's addresses. Both the systems and their addresses are ranked.
    systems: list[list[str]]
    # This maps each source without addresses to the first address of its system.
    sources: dict[str, str]


def group_addresses(evidence: SystemEvidence, rules: Rules, now: int) -> Grouping:
    witnesses = _Witnesses(evidence.histories, now - rules.window)
    in_step = _jobs_in_step(evidence.histories)
    group = {address: {address} for pair in evidence.locations for address in pair}

    def join(one: str, other: str) -> None:
        if not any(rules.names.separates(*pair) for pair in product(group[one], group[other])):
            both = group[one] | group[other]
            group.update(dict.fromkeys(both, both))

    def is_one(pair: Pair) -> bool:
        if len({rules.names.same.get(address, address) for address in pair}) == 1:
            return True
        same_place = _majority(evidence.locations.get(pair, Counter()))
        schemes = set(map(scheme_of, pair))
        # Unity's ids are never two names of one catalog, and a server does not fail over to another kind.
        if len(schemes) > 1 or schemes == {"unity"}:
            return bool(same_place)
        said = {same_place or None, _majority(in_step[pair]), witnesses.sees_as_one(pair)} - {None}
        # Evidence expires, and what it proved still holds.
        return any(said) if said else pair in evidence.joined

    for pair in combinations(sorted(group), 2):
        if is_one(pair):
            join(*pair)

    def rank(address: str) -> tuple[bool, float, int, str]:
        return not witnesses.confirms(address), evidence.first_writes.get(address, float("inf")), len(address), address

    systems = sorted({tuple(sorted(each, key=rank)) for each in group.values()}, key=lambda each: rank(each[0]))
    homes = {
        source: max(systems, key=lambda each: sum(witnesses.matched[source, address] for address in each))[0]
        for source in witnesses.sources
        if any(witnesses.matched[source, address] for address in group)
    }
    return Grouping(list(map(list, systems)), homes)


def _majority(votes: Counter[bool]) -> bool | None:
    return votes[True] > votes[False] if votes.total() else None


def _jobs_in_step(histories: Iterable[Sequence[Run]]) -> dict[Pair, Counter[bool]]:
    """Counts the jobs that write a table under two addresses as one job would, and those that run beside a copy."""
    votes: dict[Pair, Counter[bool]] = defaultdict(Counter)
    for history in histories:
        jobs: dict[tuple[str, int], dict[tuple[int, str], Run]] = defaultdict(dict)
        for run in history:
            if run.lineage.address:
                jobs[run.source, run.job][run.version, run.lineage.address] = run
        for job in jobs.values():
            for pair in combinations(sorted({address for _, address in job}), 2):
                runs = sorted((run for run in job.values() if run.lineage.address in pair), key=lambda r: r.ended_at)
                votes[pair][_keeps_its_pace(runs)] += 1
    return votes


def _keeps_its_pace(runs: Sequence[Run]) -> bool:
    steps = [(b.ended_at - a.ended_at, a.lineage.address != b.lineage.address) for a, b in pairwise(runs)]
    switches = [gap for gap, is_switch in steps if is_switch]
    if len(switches) == 1 and not steps[0][1] and not steps[-1][1]:
        # It ran on under the new address, and never went back.
        return True
    gaps = sorted(gap for gap, _ in steps)
    period = gaps[len(gaps) * 2 // 3] if len(gaps) > 1 else _SHORTEST_PERIOD
    return bool(_majority(Counter(gap >= period * 3 // 4 > 0 for gap in switches)))


class _Witnesses:
    """Holds the runs under each address against those of the logs and inventories, which have no addresses."""

    def __init__(self, histories: Sequence[Sequence[Run]], since: int) -> None:
        runs = [run for history in histories for run in history if not run.vague]
        self.sources = sorted({run.source for run in runs} - {run.source for run in runs if run.lineage.address})
        # Each counts runs by source and address: those that it could have seen, that it saw, and that it saw alone.
        self._comparable: Counter[tuple[str, str]] = Counter()
        self.matched: Counter[tuple[str, str]] = Counter()
        self._alone: Counter[tuple[str, str]] = Counter()
        for source, history in product(self.sources, histories):
            if seen := [run for run in history if run.source == source and not run.vague]:
                self._count(seen, [run for run in history if run.lineage.address], since)

    def _count(self, seen: Sequence[Run], addressed: Sequence[Run], since: int) -> None:
        source, ends = seen[0].source, [run.ended_at for run in addressed]
        matched: dict[int, bool] = {}
        for witness in seen:
            middle = bisect_left(ends, witness.ended_at)
            near = [
                (abs(run.ended_at - witness.ended_at), run)
                for run in addressed[max(middle - NEIGHBOURS, 0) : middle + NEIGHBOURS]
                if gap_between(run, witness) <= CLOCK_SKEW
            ]
            nearest = min((distance for distance, _ in near), default=0)
            is_alone = len({run.lineage.address for _, run in near}) == 1
            for distance, run in near:
                has_its_id = run.engine_run is not None and run.engine_run == witness.engine_run
                if has_its_id or is_alone or distance == nearest:
                    matched[id(run)] = has_its_id or is_alone
        for run in addressed:
            key = source, run.lineage.address
            if id(run) in matched:
                self.matched[key] += 1
                self._alone[key] += matched[id(run)]
            if id(run) in matched or max(since, seen[0].ended_at) < run.ended_at < seen[-1].ended_at:
                self._comparable[key] += 1

    def confirms(self, address: str) -> bool:
        return any(2 * self.matched[one, address] > self._comparable[one, address] for one in self.sources)

    def sees_as_one(self, pair: Pair) -> bool | None:
        """A source that saw runs of each which the other does not have reports on both."""
        said = [
            all(2 * self._alone[source, address] > self._comparable[source, address] for address in pair)
            for source in self.sources
            if all(self._comparable[source, address] for address in pair)
        ]
        return any(said) if said else None
