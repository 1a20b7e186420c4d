"""The build backend of PEP 517. The release command builds the wheel, for pip as for a release."""

import os
import shutil
import subprocess


class UnsupportedOperation(Exception):
    """PEP 517's name for what a backend cannot build."""


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    go = shutil.which("go")
    if go is None:
        raise SystemExit("Building Covey needs Go, from https://go.dev/dl; a wheel needs none.")
    command = [go, "run", "./internal/release", "-wheel", "-o", wheel_directory]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return os.path.basename(os.fsdecode(printed.strip()))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Covey builds from a git clone, and has no source archive.")
