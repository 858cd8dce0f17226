"""The public models, and `load`. They are thin, and tie the folders before them together."""
