"""`Fit`, its tables and its file."""
