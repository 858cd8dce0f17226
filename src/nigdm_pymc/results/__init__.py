"""`Fit`, its tables and its file, and the checks and comparisons of fits."""
