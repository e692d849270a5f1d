"""The queue in SQLite. The scheduler alone writes; anyone reads."""
