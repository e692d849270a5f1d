"""A job queue, GPU monitor and sweep leaderboard on one terminal screen."""

__version__ = "0.1.0"
