"""Watching a server's processes from outside."""

import os
import time
from pathlib import Path

PATIENCE = 60


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def shown(watcher, pid):
    query = "SELECT application_name FROM pg_stat_activity WHERE pid = %s"
    return watcher.execute(query, (pid,)).fetchone()[0]


def status(pid):
    """The fields of /proc/PID/stat from the state on, or none if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def children(pid):
    processes = (path.name for path in Path("/proc").glob("[0-9]*"))
    return [int(other) for other in processes if status(other)[1:2] == [str(pid)]]


def cpu_seconds(pid):
    """Its children's included. Unlike the clock, this does not depend on the machine's load."""
    ticks = sum(int(n) for each in (pid, *children(pid)) for n in status(each)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")
