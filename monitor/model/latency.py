"""Latency as a histogram whose buckets are each 5% wider than the last."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

# Records that arrived before they happened, by the two clocks.
SKEW = -1

_LOG_GROWTH = math.log(1.05)


class Bucket(NamedTuple):
    records: int
    millis: int

    @property
    def mean(self) -> float:
        return self.millis / self.records


def bucket_of(delay: int) -> int:
    return SKEW if delay < 0 else math.ceil(math.log(max(delay, 1)) / _LOG_GROWTH)


def quantile(buckets: Mapping[int, Bucket], share: float) -> float | None:
    """In milliseconds: the mean of the bucket that holds it, so within 5%."""
    measured = [buckets[number] for number in sorted(buckets) if number != SKEW]
    remaining = share * sum(bucket.records for bucket in measured)
    for bucket in measured:
        remaining -= bucket.records
        if remaining <= 0:
            return bucket.mean
    return None


def merged(histograms: Iterable[Mapping[int, Bucket]]) -> dict[int, Bucket]:
    total: dict[int, Bucket] = {}
    for histogram in histograms:
        for number, bucket in histogram.items():
            known = total.get(number, Bucket(0, 0))
            total[number] = Bucket(known.records + bucket.records, known.millis + bucket.millis)
    return total
