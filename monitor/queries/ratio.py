"""A part of a whole, as every figure is given."""

from collections.abc import Iterable

from msgspec import Struct


class Ratio(Struct, frozen=True):
    part: int
    total: int

    @property
    def share(self) -> float | None:
        return self.part / self.total if self.total else None

    def __str__(self) -> str:
        """Never rounds a shortfall up to 100%, nor a few down to 0%."""
        if not self.total:
            return "0 of 0"
        percent = min(max(round(100 * self.part / self.total), self.part > 0), 100 - (self.part < self.total))
        return f"{self.part:,} of {self.total:,} ({percent}%)"


def summed(ratios: Iterable[Ratio]) -> Ratio:
    each = list(ratios)
    return Ratio(sum(one.part for one in each), sum(one.total for one in each))
