"""The limit on threads. Each case has its own process, since the pool keeps its threads."""

import os
import subprocess
import sys

import pytest

import grayhound
from libraries import need, on_cpu

pytestmark = on_cpu
needs_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")

PRELUDE = """
import os, grayhound
def started():
    # A count would be wrong if another thread ended meanwhile, as those of a DataLoader do.
    before = set(os.listdir("/proc/self/task"))
    assert grayhound.sum(bytes([1]) * 50_000_000) == 50_000_000
    return len(set(os.listdir("/proc/self/task")) - before)
"""


def run(script):
    subprocess.run([sys.executable, "-c", PRELUDE + script], check=True, timeout=120)


@needs_cores
def test_the_limit_and_the_default():
    run("""
grayhound.set_threads(1)
assert started() == 0
if os.fork() == 0:
    os._exit(started())
assert os.wait()[1] == 0
grayhound.set_threads(None)
assert started() > 0
grayhound.set_threads(10**30)
assert started() == 0
""")


@needs_cores
def test_a_loaders_worker_uses_one_thread_unless_it_asks():
    need("torch")
    run("""
import torch
def in_worker(**options):
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=lambda _: started(),
        multiprocessing_context="fork", **options
    )
    return next(iter(loader))
assert in_worker() == 0
assert in_worker(worker_init_fn=lambda _: grayhound.set_threads(2)) == 1
grayhound.set_threads(2)
assert in_worker() == 0
assert started() == 1
""")


@pytest.mark.parametrize(("n", "kind"), [(0, ValueError), (-1, ValueError), (1.5, TypeError)])
def test_wrong_limits(n, kind):
    with pytest.raises(kind):
        grayhound.set_threads(n)
