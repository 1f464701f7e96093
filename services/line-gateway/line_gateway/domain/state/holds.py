"""The company's quality holds, as a line's leader keeps them in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct


class HeldNames(Struct, omit_defaults=True):
    """What a held unit may be called besides its id."""

    containers: list[str] = []
    packages: list[str] = []


@dataclass
class OpenHold:
    id: str
    lot: str | None
    reason: str
    units: dict[str, HeldNames] = field(default_factory=dict)


class HoldIndex:
    """Finds the holds on a lot, a unit, a container or a package by its name.

    Each change returns the names that it concerns.
    """

    def __init__(self) -> None:
        self._holds: dict[str, OpenHold] = {}
        #: By name: each (hold, unit) that it stands for. The unit is None for a hold's lot.
        self._by_name: dict[str, set[tuple[str, str | None]]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def reason_for(self, name: str) -> str:
        return self._holds[min(hold_id for hold_id, _ in self._by_name[name])].reason

    def inherited_by(self, unit_id: str, lots: Iterable[str]) -> set[str]:
        """The further holds that a unit comes under by consuming these lots. A package is not consumed."""
        return {
            hold_id
            for lot in lots
            for hold_id, part in self._by_name.get(lot, ())
            if unit_id not in (hold := self._holds[hold_id]).units
            and (part is None or part == lot or lot in hold.units[part].containers)
        }

    def open(self, hold_id: str, lot: str | None, reason: str) -> set[str]:
        if hold_id in self._holds:
            return set()
        self._holds[hold_id] = OpenHold(hold_id, lot, reason)
        return self._link(hold_id, None, {lot} if lot else set())

    def add(self, hold_id: str, unit_id: str, names: HeldNames) -> set[str]:
        """Replaces the unit's names, if the hold has it already."""
        hold = self._holds[hold_id]
        former = self._remove(hold, unit_id)
        hold.units[unit_id] = names
        return former | self._link(hold_id, unit_id, {unit_id, *names.containers, *names.packages})

    def release(self, hold_id: str, unit_id: str) -> set[str]:
        hold = self._holds.get(hold_id)
        return self._remove(hold, unit_id) if hold else set()

    def end(self, hold_id: str) -> set[str]:
        if not (hold := self._holds.pop(hold_id, None)):
            return set()
        lot = self._unlink(hold_id, None, {hold.lot} if hold.lot else set())
        return lot.union(*(self._remove(hold, unit_id) for unit_id in list(hold.units)))

    def _remove(self, hold: OpenHold, unit_id: str) -> set[str]:
        if (names := hold.units.pop(unit_id, None)) is None:
            return set()
        return self._unlink(hold.id, unit_id, {unit_id, *names.containers, *names.packages})

    def _link(self, hold_id: str, unit_id: str | None, names: set[str]) -> set[str]:
        for name in names:
            self._by_name.setdefault(name, set()).add((hold_id, unit_id))
        return names

    def _unlink(self, hold_id: str, unit_id: str | None, names: set[str]) -> set[str]:
        for name in names:
            self._by_name[name].remove((hold_id, unit_id))
            if not self._by_name[name]:
                del self._by_name[name]
        return names
