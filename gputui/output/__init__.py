"""What jobs print: terminal text, windows of a log, progress, metrics and causes of failure."""
