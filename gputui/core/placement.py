"""Which of the GPUs that fit a job it gets."""

from __future__ import annotations

from itertools import combinations

from gputui.core.jobs import Need
from gputui.core.pool import Gpu

NEAREST, FARTHEST = -100, 100


def choose(need: Need, fitting: list[Gpu]) -> tuple[str, ...] | None:
    """`fitting` is in order of preference, which breaks ties."""
    if len(fitting) < need.gpus:
        return None
    if len(fitting) == need.gpus:
        return tuple([gpu.id for gpu in fitting])
    if need.slots > 1 or need.memory == 0:
        ranked = sorted(fitting, key=lambda gpu: (gpu.share, len(gpu.tenants)))
    elif need.slots == 0:
        # Best fit. A desktop's few hundred MiB do not make its GPU the better fit.
        ranked = sorted(
            fitting, key=lambda gpu: gpu.free if gpu.tenants or gpu.seen.intruder else gpu.seen.capacity
        )
        if load := need.load:
            # The least busy. An empty GPU stays whole only while another has the time to spare.
            ranked.sort(key=lambda gpu: (not gpu.tenants or gpu.load + load > 100, gpu.load))
    else:
        ranked = fitting
    if need.gpus == 1:
        return (ranked[0].id,)
    chosen = {gpu.id for gpu in closest(ranked, need.gpus)}
    return tuple(gpu.id for gpu in fitting if gpu.id in chosen)


def closest(ranked: list[Gpu], count: int) -> list[Gpu]:
    """Each GPU proposes itself and its nearest neighbours; the tightest group wins."""

    def distance(one: Gpu, other: Gpu) -> int:
        return NEAREST if one is other else one.seen.distances.get(other.id, FARTHEST)

    def spread(group: list[Gpu]) -> tuple[int, int]:
        distances = [distance(one, other) for one, other in combinations(group, 2)]
        return max(distances), sum(distances)

    def around(centre: Gpu) -> list[Gpu]:
        return sorted(ranked, key=lambda gpu: distance(centre, gpu))[:count]

    return min(map(around, ranked), key=spread)
