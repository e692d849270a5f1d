import pytest

GPUS = "gpu:\n  - {id: 0, memory: 1024}\n  - {id: 2, memory: 512}\njob:\n"
JOBS = """\
  - {name: a, command: "python a.py", num_gpus: 1, memory: 1024}
  - {name: 7, command: "python b.py", num_gpus: 2}
  - {command: "python c.py", memory: -1}
"""


def test_the_gpu_list_confines_and_budgets_the_jobs(submit):
    plan = submit(GPUS + JOBS, "config.yaml")
    assert [(job.name, job.options) for job in plan.jobs] == [
        ("a", {"on": ["0", "2"], "gpus": 1, "gpu_memory": 1024}),
        ("job-7", {"on": ["0", "2"], "gpus": 2, "gpu_memory": 0}),
        (None, {"on": ["0", "2"], "gpus": 1, "gpu_memory": 0}),
    ]
    [sweep] = plan.sweeps
    assert (sweep["name"], sweep["max_parallel"], sweep["budgets"]) == ("config", 2, {"0": 1024, "2": 512})


def test_flags(submit):
    job = submit(GPUS + JOBS, max_workers=5, name="night", on="0,1").jobs[0]
    assert (job.name, job.sweep["name"], job.sweep["max_parallel"]) == ("a", "night", 5)
    assert job.options["on"] == list(job.sweep["budgets"]) == ["0", "1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GPUS + "  - {command: x, num_gpus: 3}", "5: the job needs 3 GPUs, but the file may use 2"),
        (GPUS + "  - {command: x, num_gpus: 2, memory: 600}", "5: the job needs 600 MiB on 2 GPUs, but"),
        (GPUS + "  - {command: x, num_gpu: 1}", "5: unknown key 'num_gpu'; did you mean 'num_gpus'?"),
        (GPUS + "  - {name: a}", "5: this job has no command"),
        (GPUS, "4: a RunIt file needs a list under 'job:'"),
        (GPUS.replace("id: 2", "id: 0") + JOBS, "3: GPU 0 is listed twice"),
    ],
)
def test_mistakes(refusal, text, message):
    assert refusal(text).startswith(f"jobs.yaml:{message}")
