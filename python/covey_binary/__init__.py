"""Covey's binary, which the wheel puts beside this file. Importing it is quick, unlike `covey`."""

import os
import subprocess
import sys

PATH = os.path.join(
    os.path.dirname(os.path.abspath(__file__)), "covey.exe" if os.name == "nt" else "covey"
)


def main() -> None:
    """Run the `covey` command."""
    if os.name == "nt":  # where exec does not wait
        sys.exit(subprocess.call([PATH, *sys.argv[1:]]))
    os.execv(PATH, ["covey", *sys.argv[1:]])
