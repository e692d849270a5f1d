"""`gputui demo`: a sweep of real processes on a throw-away queue with simulated GPUs."""
