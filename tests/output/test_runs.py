"""Several trainings in one job share its curves, and each is a run of its own."""

import json

import pytest

from gputui.metrics.runs import MOST_LAPS
from tests.output.test_formats import bar
from tests.output.test_steps import lines

pytestmark = pytest.mark.usefixtures("unhurried")

LEARNING, LEARNING_ON, FLAT = (2.0, 1.0, 0.5), (0.45, 0.3, 0.25), (2.3, 2.3, 2.3)
FORMS = {
    "epochs": "Epoch {n}/3 loss={loss}",
    "epochs with no total": "epoch {n} loss={loss}",
    "steps": "step {n} loss={loss}",
    "batches": "Epoch {n} [10/10] loss={loss}",
    "headings": "Epoch {n}\nloss: {loss}",
    "dicts": '{{"epoch": {n}, "loss": {loss}}}',
    "boosting": "[{n}]\tloss:{loss}",
}


def fit(losses, form=FORMS["epochs"]):
    return lines(*(form.format(n=n, loss=loss) for n, loss in enumerate(losses, 1)))


def runs(job):
    """For each curve that several share: the values with which they begin."""
    starts = (job.finish().report[3] or {}).get("starts", {})
    return {name: [value for _, value in each] for name, each in starts.items() if each[1:]}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    ("fits", "expected"),
    [
        ([LEARNING, (1.5, 0.75, 0.25)], [2, 1.5]),
        ([LEARNING, LEARNING_ON], None),
        ([LEARNING, LEARNING_ON, LEARNING, LEARNING_ON], [2, 2]),
        ([FLAT, LEARNING, LEARNING_ON], None),
        ([LEARNING, *[LEARNING_ON] * 4, (1.5, 0.3, 0.25)], None),
    ],
    ids=["two models", "two phases", "two of each", "a slow start", "one noisy lap"],
)
def test_a_model_that_begins_afresh_is_another_run(job, form, fits, expected):
    run = job().write("".join(fit(losses, form) for losses in fits))
    assert runs(run).get("loss") == expected
    assert len(run.curves["loss"]) == 3 * len(fits)


def test_a_run_of_another_length_is_one_too(job):
    text = fit(LEARNING, "step {n}/3 loss={loss}") + fit((1.5, 0.75), "step {n}/2 loss={loss}")
    assert runs(job().write(text)) == {"loss": [2, 1.5]}


def test_a_result_that_comes_once_in_a_run_is_split_too(job):
    tested = fit(LEARNING) + "Test accuracy: {}\n"
    text = fit(LEARNING) + tested.format(0.75) + tested.format(0.5) + "bleu: 20.5\n"
    assert runs(job().write(text)) == {
        "loss": [2, 2, 2],
        "test_accuracy": [0.75, 0.5],
    }


def test_a_noisy_batch_does_not_make_a_phase_a_new_model(job):
    noisy = [2.0, *(0.5, 0.01) * 16]
    assert runs(job().write(fit(noisy, FORMS["steps"]) + fit(noisy[1:], FORMS["steps"]))) == {}


@pytest.mark.parametrize(
    "each",
    ["Round {n}\n{epochs}Global accuracy: 0.{n}5\n", "{epochs}iteration {n} accuracy=0.{n}5\n"],
)
def test_a_loop_that_holds_the_epochs_is_one_run(job, each):
    run = job().write("".join(each.format(n=n, epochs=fit(LEARNING)) for n in (1, 2, 3)))
    assert "accuracy" not in runs(run) and len(run.curves["accuracy"]) == 3


def test_a_bar_for_each_epoch_is_one_run(job):
    drawn = "\r 50%|##  | {}/2 [00:01<00:01, 1.00it/s, loss={}]"
    assert runs(job().write((drawn.format(1, 2.0) + drawn.format(2, 0.5) + "\n") * 3)) == {}


@pytest.mark.parametrize("first", [0, 1])
def test_each_runs_last_evaluation_stays_apart(job, first):
    def one(test_loss):
        steps = (f"step {step}/3 val_loss={4 - step}.5" for step in range(first, 4))
        return lines(*steps, f"step 3/3 val_loss={test_loss}")

    curves = job().write(one(0.25) + one(0.75)).finish().curves
    assert curves["val_loss_afterwards"] == [[3, 0.25], [6, 0.75]]
    assert [value for _, value in curves["val_loss"]] == [4.5, 3.5, 2.5, 1.5][first:] * 2


def test_reported_metrics_have_runs(job):
    run = job()
    reports = (json.dumps({"step": n % 3, "metrics": {"loss": loss}}) for n, loss in enumerate(LEARNING * 2))
    assert runs(run.write(lines(*reports), path=run.reports)) == {"loss": [2, 2]}


def test_a_lone_value_after_the_steps_start_over_is_no_training(job):
    assert runs(job().write(fit(LEARNING) + fit(LEARNING[:1]))) == {}


@pytest.mark.parametrize(
    "heading",
    [
        "Fine-tuning",
        "Stage 2: all layers",
        "From here on, every layer of the network is unfrozen",
        "Now for stage 2, in which all of the layers of the network learn",
        "Cycle 2/2",
    ],
)
def test_a_phase_that_is_announced_goes_on_however_far_it_falls_back(job, heading):
    assert runs(job().write(f"{fit(LEARNING)}{heading}\n{fit(LEARNING)}")) == {}


def test_each_seed_may_have_its_own_fine_tuning(job):
    assert runs(job().write(f"{fit(LEARNING)}Fine-tuning\n{fit((1.5, 0.75, 0.25))}" * 2)) == {"loss": [2, 2]}


def test_a_lap_with_a_new_result_is_the_next_stage(job):
    assert runs(job().write(fit(LEARNING) + fit(LEARNING, "Epoch {n}/3 loss={loss} acc=0.{n}5"))) == {}


def test_a_curve_that_keeps_its_progress_speaks_for_the_same_model(job):
    form = "Epoch {n}/3 {loss}"
    first = (f"loss={loss} val_loss={loss} val_error={loss}" for loss in LEARNING)
    second = (
        f"loss={kept} val_loss={lost} val_error={lost}"
        for kept, lost in zip(LEARNING_ON, LEARNING, strict=True)
    )
    assert runs(job().write(fit(first, form) + fit(second, form))) == {}


def test_each_of_a_trainers_runs_has_its_summary(job):
    def one(loss):
        dicts = [
            {"loss": value, "learning_rate": 0.1, "epoch": float(n)} for n, value in enumerate(LEARNING, 1)
        ]
        dicts.append({"train_runtime": 9.0, "train_loss": loss, "epoch": 3.0})
        drawn = (bar("", min(step, 3), 3) for step in (1, 2, 3, 3))
        return (
            bar("", 0, 3)
            + "".join(f"{each}\n{entries}\n{each}" for each, entries in zip(drawn, dicts, strict=True))
            + "\n"
        )

    run = job().write(one(1.25) + one(1.5))
    assert runs(run)["train_loss"] == [1.25, 1.5] and run.curves["train_loss"] == [[3, 1.25], [6, 1.5]]


def test_fits_of_one_epoch_lose_no_point(job):
    text = lines(*(f"4/4 - 0s - 2ms/step - loss: {loss} - val_loss: {loss}5" for loss in LEARNING))
    assert job().write(text).finish().curves["loss"] == [[4, 2], [8, 1], [12, 0.5]]


def test_a_setting_announces_no_phase(job):
    text = f"Namespace(resume='', finetune=False)\n{fit(LEARNING)}" * 2
    assert runs(job().write(text)) == {"loss": [2, 2]}


def test_a_curve_that_starts_over_without_end_keeps_its_points_and_few_runs(job):
    run = job().write(fit(LEARNING) * (MOST_LAPS + 50))
    assert len(runs(run)["loss"]) == MOST_LAPS and len(run.curves["loss"]) == 3 * (MOST_LAPS + 50)
