"""Hands requests to whichever GPU is free and reports their progress, as an image server would.

GPUTUI_SIMULATE=2x24G python sample_jobs/python_server.py
"""

import asyncio
import time
from collections.abc import Callable

import gputui

STEPS = 10


def pipeline(prompt: str, steps: int, callback: Callable[[int, int, list[float]], None]) -> str:
    """Stands in for a diffusion pipeline."""
    for step in range(steps):
        time.sleep(0.03)
        callback(step, steps - step, [])
    return f"a picture of {prompt}"


def generate(prompt: str) -> str:
    """Runs as a job. Cancelling it on the screen stops it at its next step."""
    job = gputui.current_job()
    picture = pipeline(prompt, STEPS, callback=job.step_callback(STEPS))
    return f"{picture}, from GPU {','.join(job.devices)}"


async def handle(pool: gputui.Executor, prompt: str) -> None:
    future = await asyncio.to_thread(pool.submit, generate, prompt)  # it waits for the disk
    answer = asyncio.wrap_future(future)
    while not answer.done():
        print(f"{prompt}: {future.job.state}, {future.job.progress or 0:.0%}")
        await asyncio.wait([answer], timeout=0.5)
    try:
        print(f"{prompt}: {answer.result()}")
    except (gputui.Cancelled, gputui.JobFailed) as error:
        print(f"{prompt}: {error}")
    future.job.remove()  # or its argument, result and log stay on the disk


async def main() -> None:
    with gputui.Executor(timeout="5m") as pool:
        await asyncio.gather(*(handle(pool, prompt) for prompt in ("a fox", "a harbour", "a teapot")))


if __name__ == "__main__":
    asyncio.run(main())
