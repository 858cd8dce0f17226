"""Text for an output whose encoding lacks some of its characters."""

import sys

_PLAIN = str.maketrans(
    {"−": "-", "–": "-", "·": "*", "×": "x", "÷": "/", "…": "...", "≤": "<=", "≥": ">=", "’": "'"}
)


def in_ascii(text: str) -> str:
    """Mathematical signs become their keyboard forms, and other characters their escapes."""
    return text.translate(_PLAIN).encode("ascii", "backslashreplace").decode()


def printable(text: str) -> str:
    """The text, with `in_ascii` in place of each character that `print` would fail on."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = (char for char in set(text) if not char.encode(encoding, "ignore"))
    return text.translate({ord(char): in_ascii(char) for char in lacking})
