"""Jobs on a Slurm cluster. Slurm places them; a keeper inside each allocation writes down how they end."""

from gputui.backends.slurm.backend import SlurmBackend

__all__ = ["SlurmBackend"]
