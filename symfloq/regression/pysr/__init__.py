"""Open-ended symbolic regression by PySR, in a child process."""
