"""The operating system's plumbing: safe writing, Ctrl-C and narrow consoles."""
