"""A later attempt takes nothing from an earlier one but the steps that it repeats."""

import pytest

from gputui.metrics.history import joined, whole
from gputui.metrics.series import Series

FIRST = {"acc": [1, 2, 3, 4, 5, 6], "test_acc": [6]}


def attempts_of(*reported):
    """Each point's value is its attempt's number."""
    return {
        attempt: {name: Series(steps, [attempt] * len(steps), steps) for name, steps in each.items()}
        for attempt, each in enumerate(reported, 1)
    }


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"acc": [5, 6, 7]}, {"acc": "1111222", "test_acc": "1"}),
        ({"acc": [0, 7, 8]}, {"acc": "11111122", "test_acc": "1"}),
        ({"acc": [0, 5, 6, 7]}, {"acc": "1111222", "test_acc": "1"}),
        ({"acc": [7]}, {"acc": "1111112", "test_acc": "1"}),
        ({"acc": [0, 1, 2]}, {"acc": "222"}),
        ({"acc": [2, 4]}, {"acc": "22"}),
        ({"acc": [1]}, {"acc": "111111", "acc_afterwards": "2", "test_acc": "1"}),
        ({"bleu": [1, 2]}, {"bleu": "22"}),
        ({"test_acc": [6]}, {"acc": "111111", "test_acc": "2"}),
        ({"acc": [6]}, {"acc": "111111", "acc_afterwards": "2", "test_acc": "1"}),
        ({"acc": [0.5]}, {"acc": "111111", "acc_afterwards": "2", "test_acc": "1"}),
        ({}, {"acc": "111111", "test_acc": "1"}),
    ],
    ids=str,
)
def test_whose_points_are_kept(second, expected):
    curves = joined(attempts_of(FIRST, second))
    owners = {
        name: "".join(f"{value:g}" for value in whole(pieces).values) for name, pieces in curves.items()
    }
    assert owners == expected


@pytest.mark.parametrize(("step", "expected"), [(1, [2]), (3, [1, 2])])
def test_a_lone_report_with_a_training_loss_is_training(step, expected):
    curves = joined(attempts_of({"acc": [1, 2, 3], "loss": [1, 2, 3]}, {"acc": [step], "loss": [step]}))
    assert [attempt for attempt, _ in curves["acc"]] == expected


@pytest.mark.parametrize(
    ("second", "expected"),
    [({"acc": [6]}, [2]), ({"acc": [3, 4]}, [2]), ({"acc": [6, 7]}, [1, 2]), ({"test_acc": [1]}, [1])],
    ids=str,
)
def test_a_job_that_succeeded_starts_afresh_unless_it_trains_for_longer(second, expected):
    assert [attempt for attempt, _ in joined(attempts_of(FIRST, second), [1])["acc"]] == expected


def test_an_evaluation_that_is_run_again_replaces_the_first():
    assert [attempt for attempt, _ in joined(attempts_of({"acc": [1]}, {"acc": [1]}))["acc"]] == [2]


def retried(lab, first, second):
    line = f"if [ $GPUTUI_ATTEMPT = 1 ]; then {first}; exit 1; else {second}; fi"
    lab.run(
        "add",
        "--wait",
        "--retries",
        1,
        "--name",
        "s",
        "--metric",
        "val_acc",
        "--matrix",
        "x=1",
        f"{line} # {{x}}",
    )
    [row] = lab.json("results")
    assert lab.json("summary")["sweeps"][0]["score"] == row["score"]
    return row["score"], row["score_caveat"]


@pytest.mark.parametrize(
    "second", ["true", "echo test_acc=0.125", "echo step 20 val_acc=0.25", "echo Final val_acc: 0.875"]
)
def test_a_retry_that_finds_training_done_keeps_its_score(lab, second):
    trains = "echo step 10 val_acc=0.25; echo step 20 val_acc=0.75"
    assert retried(lab, trains, second) == (0.75, "from an earlier attempt")


def folds(*numbers):
    return (
        "; ".join(f"echo Fold {n}/4; echo epoch 1 val_acc=0; echo epoch 2 val_acc=0.{n}" for n in numbers)
        or ":"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((1, 2), (3, 4)),
        ((1, 2, 3), (3, 4)),
        ((1,), (2, 3, 4)),
        ((1, 2, 3), (4,)),
        ((1, 2), (1, 2, 3, 4)),
        ((1, 2, 3, 4), ()),
    ],
    ids=str,
)
def test_folds_that_a_retry_skips_are_in_its_mean(lab, first, second):
    assert retried(lab, folds(*first), folds(*second))[0] == pytest.approx(0.25)
    points = lab.json("metrics", 1)
    assert {point["value"] for point in points} == {0, 0.1, 0.2, 0.3, 0.4}
    assert [point["step"] for point in points] == list(range(1, len(points) + 1))


def reports(*values):
    return "; ".join(f"echo val_acc={value}" for value in values)


@pytest.mark.parametrize(
    ("second", "expected"),
    [((0.8, 0.7), [0.2, 0.6, 0.9, 0.8, 0.7]), ((0.25, 0.5), [0.25, 0.5])],
    ids=["resumes", "starts over"],
)
def test_where_no_step_is_stated_the_values_show_whether_a_retry_resumed(lab, second, expected):
    retried(lab, reports(0.2, 0.6, 0.9), reports(*second))
    assert [(point["step"], point["value"]) for point in lab.json("metrics", 1)] == list(
        enumerate(expected, 1)
    )
    assert lab.json("results", "--pick", "best")[0]["score"] == max(expected)


def test_stated_steps_are_taken_at_their_word_however_well_a_retry_begins(lab):
    retried(lab, *("; ".join(f"echo epoch {n} val_acc=0.{lead}{n}" for n in (1, 5)) for lead in (1, 8)))
    assert [(point["step"], point["value"]) for point in lab.json("metrics", 1)] == [(1, 0.81), (5, 0.85)]


def test_folds_that_a_retry_says_it_skips_are_in_its_mean(lab):
    skips = "echo Skipping fold 1; echo Fold 2/4 is done already"
    assert retried(lab, folds(1, 2), f"{skips}; {folds(3, 4)}")[0] == pytest.approx(0.25)


def test_a_requeue_is_not_scored_by_the_run_that_it_replaces(lab):
    lab.write("t.sh", "for e in 1 2 3 4; do echo epoch $e val_acc=0.9$e; done")
    lab.run("add", "--wait", "bash t.sh")
    lab.write("t.sh", "echo epoch 4 val_acc=0.5")
    lab.run("requeue", 1)
    lab.run("wait")
    assert [(job["score"], job["score_caveat"]) for job in lab.json("results", "--pick", "best", 1)] == [
        (0.5, None)
    ]


def test_a_resumed_attempt_carries_on_only_the_curves_that_count_their_reports():
    notes = {"stale": [], "troubles": [], "counted": ["loss"]}
    attempts = attempts_of({"acc": [0, 1, 2, 3], "loss": [1, 2, 3]}, {"acc": [2, 3, 4], "loss": [1, 2]})
    curves = joined(attempts, notes={1: notes, 2: notes})
    assert {name: list(whole(pieces).steps) for name, pieces in curves.items()} == {
        "acc": [0, 1, 2, 3, 4],
        "loss": [1, 2, 3, 4, 5],
    }


@pytest.mark.parametrize(("first_value", "steps"), [(0.8125, [1, 2, 3, 4, 5]), (0.25, [1, 2])])
def test_a_retry_that_resumes_with_a_new_counter_goes_on_if_its_model_does(first_value, steps):
    curves = {1: [0.25, 0.5, 0.75], 2: [first_value, 0.875]}
    attempts = {
        attempt: {"acc": Series(range(1, len(values) + 1), values, values)}
        for attempt, values in curves.items()
    }
    notes = {2: {"stale": [], "troubles": [], "has_resumed": True}}
    assert list(whole(joined(attempts, notes=notes)["acc"]).steps) == steps


def test_a_resumed_attempt_counts_its_epochs_from_0_as_the_first_did(lab):
    line = "e=$((GPUTUI_ATTEMPT * 2)); for n in $((e - 2)) $((e - 1)); "
    line += "do echo Epoch: [$n][1/40] Loss $((9 - n)).5; done"
    lab.run("add", "--wait", "--retries", 1, f"set -f; echo loaded checkpoint; {line}; [ $e = 4 ]")
    assert [(point["step"], point["value"]) for point in lab.json("metrics", 1)] == [
        (1, 9.5),
        (41, 8.5),
        (81, 7.5),
        (121, 6.5),
    ]


def test_a_bar_over_the_remaining_epochs_goes_on_from_the_resumed_ones(lab):
    draw = 'echo " 0%|#| $n/3 [00:01<00:02, 8.28it/s, val_acc=0.$((GPUTUI_ATTEMPT * 3 + n))]"'
    resume = "[ $GPUTUI_ATTEMPT = 1 ] || echo Resuming from epoch 3"
    lab.run(
        "add", "--wait", "--retries", 1, f"{resume}; for n in 1 2 3; do {draw}; done; [ $GPUTUI_ATTEMPT = 2 ]"
    )
    assert [(point["step"], point["value"]) for point in lab.json("metrics", 1)] == [
        (n, (n + 3) / 10) for n in range(1, 7)
    ]
