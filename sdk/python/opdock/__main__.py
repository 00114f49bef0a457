"""The `opdock` command, which also finds the plugins that other wheels offer."""

import os
import signal
import sys

from opdock._installation import command, command_environment


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(command(), ["opdock", *sys.argv[1:]], command_environment())


if __name__ == "__main__":
    main()
