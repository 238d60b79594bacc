"""Timing a process from its start to its exit."""

import os
import subprocess
import sys
import time


def run_python(*arguments):
    """Return the seconds that a new Python process takes, and its peak megabytes."""
    command = [sys.executable, *arguments]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def run_command(*arguments):
    """Return the seconds that a `tocsin` command takes, and its peak megabytes."""
    return run_python("-m", "tocsin", *arguments)
