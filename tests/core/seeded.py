"""Hypothesis settings under which every run tries the same examples."""

from hypothesis import HealthCheck, Phase, settings

# Shrinking a failure of these takes minutes; add Phase.shrink when hunting one.
SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
