"""Real CUDA jobs on this machine's own GPUs."""

import ctypes
import sys
from pathlib import Path

import pytest

from tests.lab import eventually
from tests.queue.helpers import queue

TAKEN, CONTEXT = 512, 1536  # MiB: what a job allocates, and the most that CUDA adds to it
JOB = [sys.executable, str(Path(__file__).with_name("cuda_job.py")), str(TAKEN)]


def test_cuda_jobs_get_their_own_device_and_their_memory_is_measured(lab):
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("there is no NVIDIA GPU here (no libcuda.so.1)")
    lab.settings("")
    gpus = [
        gpu
        for gpu in lab.json("gpus")
        if not gpu["error"] and (gpu["memory_total"] or 0) - (gpu["memory_used"] or 0) > 2 * (TAKEN + CONTEXT)
    ][-2:]
    if not gpus:
        pytest.skip("there is no NVIDIA GPU here with 4G free")
    ids = queue(lab, *({"command": JOB, "on": gpu["id"], "gpu_memory": TAKEN + CONTEXT} for gpu in gpus))
    for job, gpu in zip(ids, gpus, strict=True):
        eventually(lambda job=job: lab.log(job).endswith("\n"))
        assert lab.log(job).split() == ["holding", "1", gpu["uuid"][4:]]
    without = lab.add("--gpus", "0", *JOB)
    assert lab.reaches(without)["state"] == "failed"
    assert lab.log(without) == "cuInit failed with 100\n"  # CUDA_ERROR_NO_DEVICE
    if "cannot be traced" in lab.run("doctor", status=None).stdout:
        pytest.skip("each job got its device, but the driver does not trace memory to processes here")
    for job in ids:
        eventually(lambda job=job: (lab.job(job)["peak_gpu_memory"] or 0) >= TAKEN)
        assert lab.job(job)["peak_gpu_memory"] <= TAKEN + CONTEXT
