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
