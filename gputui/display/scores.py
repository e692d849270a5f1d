"""A trial's standing in words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from gputui.display.answers import jobs_in_words
from gputui.display.jobs import count_states, id_ranges, pairs
from gputui.logs.text import printable
from gputui.metrics.series import plain_step
from gputui.model import states
from gputui.model.digest import SweepDigest
from gputui.model.records import JobRecord
from gputui.model.units import format_duration, format_number, format_step
from gputui.sweeps.also import mean_over
from gputui.sweeps.gains import Gains
from gputui.sweeps.groups import Group
from gputui.sweeps.naming import no_direction
from gputui.sweeps.ranking import Caveat, Ranking


def caveat_in_words(ranking: Ranking, job: JobRecord) -> str | None:
    """Return why its score is no result, or is to be doubted."""
    match ranking.caveat(job.id):
        case Caveat.UNFINISHED:
            return "diverged" if job.id in ranking.diverged else "unfinished"
        case Caveat.PRUNED:
            return "pruned"
        case Caveat.FAILED:
            return "failed" if job.state == states.FAILED else "unfinished"
        case Caveat.NOT_FINITE:
            return "not finite"
        case Caveat.SHORT:
            return f"short of step {format_step(ranking.rule.at_step)}"
        case Caveat.OTHER_CODE:
            return "other code"
        case Caveat.SEVERAL_RUNS:
            return "several runs"
        case Caveat.SILENT:
            return "no score" if ranking.metric and job.state not in states.WAITING else None
    return "; ".join(ranking.remarks(job.id)) or None


def several_runs_in_words(jobs: list[JobRecord], metric: str) -> str:
    if multirun := next((job for job in jobs if job.notes and "runs" in job.notes), None):
        return f"job {multirun.id}: {multirun.warning}"
    sweep = jobs[0].sweep_word
    keeping = f"; `gputui edit --pick last {sweep}` keeps that choice" if sweep else ""
    return (
        f"in {jobs_in_words([job.id for job in jobs])}, {metric} comes from several trainings and has "
        f"no single score; --pick last takes the last one's value, and --pick best the best of any{keeping}"
    )


def score_heading(ranking: Ranking) -> str:
    goal = ranking.goal
    if goal is None or goal.summary == "last":
        return printable(str(ranking.metric))
    return printable(f"{'best' if goal.takes_the_best else goal.summary} {goal.metric}")


def also_fields(also: Mapping[str, Mapping[int, float]], row: int | Group) -> dict[str, object]:
    """Give the field `also` of a job's or a group's row, where any metric was asked for."""
    if not also:
        return {}
    if isinstance(row, int):
        return {"also": {name: values.get(row) for name, values in also.items()}}
    means = {name: mean_over(row, values) for name, values in also.items()}
    return {"also": {name: {"mean": mean, "std": std} for name, (mean, std) in means.items()}}


def score_fields(ranking: Ranking, job: JobRecord) -> dict[str, str | float | None]:
    score = ranking.scores.get(job.id)
    return {
        "score": score.value if score else None,
        "score_step": None if score is None or score.step is None else plain_step(score.step),
        "score_last": score.last_value if score else None,
        "score_best": score.best_value if score else None,
        "score_caveat": caveat_in_words(ranking, job),
    }


def group_fields(group: Group, ranking: Ranking, first: JobRecord) -> dict[str, object]:
    fields = {key: value for key, value in group._asdict().items() if key not in ("planned", "removed")}
    return {
        "sweep": first.sweep,
        "host": first.host,
        **fields,
        "n": len(group.counted),
        "caveat": note_on_group(group, ranking) or None,
    }


def note_on_group(group: Group, ranking: Ranking) -> str:
    doubts = {doubt: None for job in group.counted for doubt in ranking.doubts(job)}
    return "; ".join(filter(None, (_left_out_in_words(group, ranking), *doubts)))


def _left_out_in_words(group: Group, ranking: Ranking) -> str:
    """Return the trials that its mean is without."""
    counted, counts = set(group.counted), dict[str, int]()
    for job in group.jobs:
        if job not in counted:
            caveat, state = ranking.caveat(job), ranking.shown_state(job)
            words = {
                None: "repeated",
                Caveat.NOT_FINITE: "not finite",
                Caveat.SHORT: "short",
                Caveat.PRUNED: "pruned",
                Caveat.OTHER_CODE: "with other code",
            }.get(caveat)
            words = words or ("with no score" if state == states.SUCCEEDED else state)
            counts[words] = counts.get(words, 0) + 1
    if group.removed:
        counts["removed"] = group.removed
    return ("without " if counts else "") + ", ".join(f"{count} {words}" for words, count in counts.items())


def setting_in_words(params: Mapping[str, str], varying: Iterable[str]) -> str:
    return printable(" ".join(f"{name}={params[name]}" for name in varying if name in params))


def unit_among(jobs: Iterable[JobRecord], metric: str) -> str:
    """Say what the steps of these jobs' curves count."""
    units = {"epoch" if job.counts_epochs(metric) else "step" for job in jobs if metric in job.metrics}
    return " or ".join(sorted(units)) or "step"


def saving_in_words(gains: Gains) -> str | None:
    if not gains.dropped:
        return None
    words = count_states(gains.dropped)
    if gains.saved_seconds is not None:
        words += f", saving about {format_duration(gains.saved_seconds)}"
        if gains.on_gpus:
            words += " of GPU time"
    return words


def sweep_in_words(sweep: SweepDigest) -> str:
    best = no_direction(sweep["metric"]) if sweep["metric"] and not sweep["goal"] else "no result"
    if sweep["metric"] and sweep["score"] is not None:
        remarks = ", ".join(
            filter(None, ("highest first" if sweep["goal"] == "max" else "lowest first", sweep["caveat"]))
        )
        score = pairs({sweep["metric"]: sweep["score"]})
        best = f"best {score}, job {sweep['best']} {pairs(sweep['params'])}".strip() + f"; {remarks}"
    elif sweep["caveat"]:
        best += f", since {sweep['caveat']}"
    return f"{sweep['name']}: {best.strip()} ({count_states(sweep['counts'])})"


def is_ahead(ranking: Ranking, job: int) -> bool:
    """Tell whether a running trial is better than the leader was at the same step."""
    if (leader := ranking.leader_then.get(job)) is None:
        return False
    return ranking.scores[job].value > leader if ranking.maximise else ranking.scores[job].value < leader


def gap_in_words(ranking: Ranking, job: int) -> str:
    """Say how a running trial stands against the leader at the same step."""
    if (leader := ranking.leader_then.get(job)) is None:
        return ""
    gap = ranking.scores[job].value - leader
    side = "ahead" if is_ahead(ranking, job) else "behind"
    return f"{format_number(float(f'{abs(gap):.2g}'))} {side}" if gap else "level"


def versions_in_words(versions: list[list[int]]) -> str:
    some = " | ".join(id_ranges(ids, 3) for ids in versions[:4])
    if len(versions) > 4:
        some += " | ..."
    how = f"`gputui diff {versions[0][0]} {versions[1][0]}` shows a change"
    return f"these jobs ran {len(versions)} different versions of the code (jobs {some}); {how}"
