"""The peak memory of a backend on this machine, with the child process that grows its trees."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from timing import Connection, seconds

PAUSE = 0.02


def _family(pid: int) -> list[Path]:
    folders = [Path(f"/proc/{pid}")]
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                folders.append(stat.parent)
    return folders


def _megabytes(pid: int) -> float:
    """Pages that the child shares with the backend count once; shared buffers do not count."""
    total = 0
    for folder in _family(pid):
        with suppress(OSError):
            rollup = (folder / "smaps_rollup").read_text()
            total += sum(map(int, re.findall(r"^Pss_Anon: +(\d+)", rollup, re.MULTILINE)))
    return total / 1024


def seconds_and_megabytes(db: Connection, work: Callable[[], object]) -> tuple[float, float]:
    """Memory is sampled, so a brief peak may be missed. It is NaN if /proc does not show it."""
    pid = db.info.backend_pid
    samples: list[float] = []
    done = threading.Event()

    def sample() -> None:
        # Reading a large process is slow and holds it up, so the pause grows with the reading.
        while not done.wait(PAUSE + 20 * seconds(lambda: samples.append(_megabytes(pid)))):
            pass

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        elapsed = seconds(work)
    finally:
        done.set()
        sampler.join()
    return elapsed, max(*samples, _megabytes(pid)) or float("nan")
