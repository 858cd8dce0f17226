"""What the `nigdm` script calls."""

import gc

from .terminal import quiet_ctrl_c


def main() -> None:
    """Run the command that is on the command line."""
    with quiet_ctrl_c():  # importing the commands takes long enough to be interrupted
        from . import app

    try:
        app.main()
    finally:
        gc.freeze()  # at its exit Python would take a second to free what the system frees at once
