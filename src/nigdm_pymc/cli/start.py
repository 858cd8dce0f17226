"""What the `nigdm` script calls."""

from .terminal import quiet_ctrl_c


def main() -> None:
    with quiet_ctrl_c():  # importing the commands takes long enough to be interrupted
        from . import app

    app.main()
