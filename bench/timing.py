"""Times commands, and has the options that the benchmarks share."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path | int]
# run_once() sets this variable, and own_clock() then prints a line with its name and the seconds.
OWN_SECONDS = "BENCH_OWN_SECONDS"


@dataclass
class Timing:
    seconds: float
    stdout: str


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--program", type=Path, required=True)
    result.add_argument(
        "--work", type=Path, default=Path("build/bench-data"), help="keeps the inputs"
    )
    result.add_argument("--photos", type=Path, help="photographs to make the images from")
    result.add_argument("--only", nargs="+", default=[], metavar="NAME", help="which to run")
    result.add_argument("--seconds", type=float, default=5, help="repeat each command this long")
    return result


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def peer(name: str, *arguments: str | Path) -> Command:
    """The command that runs one of the peers in peers.py."""
    return [sys.executable, Path(__file__).with_name("peers.py"), name, *arguments]


@contextmanager
def own_clock() -> Iterator[None]:
    """Lets a script time its work apart from its imports and the interpreter's start and exit."""
    start = time.perf_counter()
    yield
    if OWN_SECONDS in os.environ:
        print(OWN_SECONDS, time.perf_counter() - start)


def run_once(command: Command, prepare: Callable[[], None] = lambda: None) -> Timing:
    """Times the whole process, unless it uses own_clock(). `prepare` is not timed."""
    prepare()
    words, variables = list(map(str, command)), {**os.environ, OWN_SECONDS: "1"}
    start = time.perf_counter()
    done = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=variables)
    seconds = time.perf_counter() - start
    before, found, rest = done.stdout.partition(OWN_SECONDS)
    own_seconds, _, after = rest.partition("\n")
    return Timing(float(own_seconds) if found else seconds, before + after)


def median_of(runs: Sequence[Timing]) -> Timing:
    return Timing(statistics.median(run.seconds for run in runs), runs[-1].stdout)


def measure(command: Command, seconds: float, prepare: Callable[[], None] = lambda: None) -> Timing:
    """The median of as many runs as start within `seconds`."""
    end = time.perf_counter() + seconds
    runs = [run_once(command, prepare)]
    while time.perf_counter() < end and len(runs) < 200:
        runs.append(run_once(command, prepare))
    return median_of(runs)


def measure_in_turns(
    commands: Mapping[str, Command], seconds: float, prepare: Callable[[], None] = lambda: None
) -> dict[str, Timing]:
    """Three rounds at least. A change in the machine's speed reaches every command alike."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    order, end = list(commands), time.perf_counter() + seconds * len(commands)
    while len(runs[order[0]]) < 3 or time.perf_counter() < end:
        for name in order:
            runs[name].append(run_once(commands[name], prepare))
        # The system may still be clearing up after one command when the next starts.
        order.reverse()
    return {name: median_of(own) for name, own in runs.items()}


def peak_bytes(command: Command) -> int:
    """The most resident memory of one run."""
    done = subprocess.run(
        ["time", "-f", "%M", *map(str, command)], check=True, capture_output=True, text=True
    )
    return 1024 * int(done.stderr.splitlines()[-1])


def describe_machine(program: Path) -> str:
    cpu = next(
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    )
    devices = run_once([program, "devices"]).stdout.splitlines()
    gpu = [line.split(": ")[1].split(",")[0] for line in devices if line.startswith("gpu:0")]
    return ", ".join([f"{len(os.sched_getaffinity(0))} cores of {cpu.split(': ')[1]}", *gpu])


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
