"""Exit statuses, other than 0."""

NO_REPORT, BAD_INPUT, NOT_CONVERGED = 1, 2, 3
INTERRUPTED = 130  # as the shell reports Ctrl-C
