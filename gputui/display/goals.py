"""What the sweeps of a submission are ranked by, in words."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.model.plan import Plan


def goals_in_words(plan: Plan) -> list[str]:
    ranked = [(sweep, metric) for sweep in plan["sweeps"] if (metric := sweep["metric"])]
    if not ranked:
        return []
    from gputui.sweeps.naming import ranking_in_words

    return [ranking_in_words(sweep["name"], metric, sweep["pick"]) for sweep, metric in ranked]
