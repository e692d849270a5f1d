"""Times variants of a kernel, each alone on a GPU, and picks the fastest.

GPUTUI_SIMULATE=2x24G python sample_jobs/python_tuner.py
"""

import sys

import gputui

BLOCK_SIZES = (32, 64, 128, 256, 512, 1024, 2048)

# Stands in for compiling and timing a kernel. It prints milliseconds.
KERNEL = """
import sys
block = int(sys.argv[1])
if block > 1024:
    sys.exit("error: too many threads in a block")
print(1 + 64 / block + block / 1024)
"""


def main() -> None:
    commands = [[sys.executable, "-c", KERNEL, str(block)] for block in BLOCK_SIZES]
    results = gputui.Queue().map(commands, parse=lambda job: float(job.output()), timeout=60, name="tune")
    times = {}
    for block, result in zip(BLOCK_SIZES, results, strict=True):
        if isinstance(result, gputui.JobFailed):
            print(f"{block:>5}  {result}")
        else:
            print(f"{block:>5}  {result:.3f} ms")
            times[block] = result
    print(f"fastest: {min(times, key=times.__getitem__)}")


if __name__ == "__main__":
    main()
