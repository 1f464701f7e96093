"""The rule for sharing leases evenly among replicas. Each computes the same plan, and does its part."""

from collections.abc import Mapping


def plan_handovers(held: Mapping[int, int]) -> list[tuple[int, int]]:
    """The fewest moves of one lease, as (from, to), after which no replica has two more than another.

    `held` counts the leases of each replica, including those that have none.
    """
    if not held:
        return []
    share, remainder = divmod(sum(held.values()), len(held))
    busiest_first = sorted(held, key=lambda replica: (-held[replica], replica))
    surplus = {
        replica: held[replica] - share - (rank < remainder) for rank, replica in enumerate(busiest_first)
    }
    givers = [replica for replica, count in surplus.items() for _ in range(count)]
    takers = [replica for replica, count in surplus.items() for _ in range(-count)]
    return list(zip(givers, takers, strict=True))
