"""The states of a job."""

QUEUED = "queued"
HELD = "held"
RUNNING = "running"
SUCCEEDED = "succeeded"
FAILED = "failed"
TIMEOUT = "timeout"
CANCELLED = "cancelled"
SKIPPED = "skipped"
LOST = "lost"

WAITING = (QUEUED, HELD)
ACTIVE = (RUNNING, *WAITING)
ENDED = (SUCCEEDED, FAILED, TIMEOUT, CANCELLED, SKIPPED, LOST)
FAILURES = (FAILED, TIMEOUT, LOST)
ALL = (*ACTIVE, *ENDED)


def in_past_tense(state: str) -> str:
    """For a job that did not succeed."""
    return {FAILED: "failed", TIMEOUT: "timed out"}.get(state, f"was {state}")
