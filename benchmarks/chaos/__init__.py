"""The crash test: jobs with known outcomes, on a queue that is attacked while they run.

    python -m benchmarks.chaos [--jobs 5000 --kills 250 --seed N]
    python -m benchmarks.chaos --short                  # for CI
    python -m benchmarks.chaos --short --break journal  # must fail

The seed fixes the jobs and the order of the mishaps, but not the instants at which they land.
"""
