"""Runs a command under one of the shell's resource limits."""

import os
import subprocess


def run_limited(limit, command):
    """Python writes no .pyc files there: it takes one that a size limit cut short for whole."""
    limited = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", *command]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(limited, capture_output=True, text=True, check=False, env=environment)
