"""Run the installed commands as a user does."""

import os
import subprocess
import sysconfig
from pathlib import Path


def path_of(name):
    return Path(sysconfig.get_path("scripts")) / name


def command(name, *arguments, **options):
    return subprocess.run([path_of(name), *map(str, arguments)], capture_output=True, text=True, **options)


def shell(script, folder):
    """Lines as a person types them, with the installed commands on the path."""
    path = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    return subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=os.environ | path, capture_output=True, text=True
    )


def assert_refused(done, *words):
    """Status 2, and one line that holds each of `words`."""
    assert done.returncode == 2, done.stderr
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    for word in words:
        assert word in line
