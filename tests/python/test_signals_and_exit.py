"""Ctrl-C ends a call, and a call on a daemon thread does not harm the exit."""

import subprocess
import sys

import pytest

from libraries import need, on_cpu, on_gpu

# One element stands for all, so each call on `endless` would take hours.
ENDLESS = """
import os, signal, sys, threading, time
import numpy as np, grayhound
endless = np.broadcast_to(np.float32(1), (1 << 10, 1 << 34))
"""


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@on_cpu
@pytest.mark.parametrize("cores", ["", "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"])
def test_ctrl_c_ends_each_call(cores):
    script = f"""{ENDLESS}
{cores}
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in (
    grayhound.sum,
    grayhound.exact_sum,
    grayhound.histogram,
    lambda x: grayhound.sum(x, 1),
    lambda x: grayhound.stats(x, [50]),
):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        call(endless)
    except KeyboardInterrupt:
        print(grayhound.sum(np.ones(3_000_000, "u1")))
"""
    assert run(script) == (0, "3000000\n" * 5, "")


@on_cpu
def test_a_handler_that_returns_leaves_the_result_right():
    """The handler makes a call of its own, with other bins, in the middle of the outer one."""
    script = f"""{ENDLESS}
def handle(number, frame):
    if frame.f_code.co_name == "histogram":
        inner.append(grayhound.histogram(np.arange(4, dtype="u2"), 2, (0, 4)).tolist())
inner, size = [], 1 << 24
signal.signal(signal.SIGALRM, handle)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
# Python runs the handler once after each call, so a second run was inside it.
while len(inner) < 3:
    inner, size = [], 2 * size
    counts = grayhound.histogram(endless[0, :size], 4, (0, 4))
signal.setitimer(signal.ITIMER_REAL, 0)
print(counts.tolist() == [0, size, 0, 0], inner[:3])
"""
    assert run(script) == (0, "True [[2, 2], [2, 2], [2, 2]]\n", "")


DAEMONS = """
def work(call, started):
    call(short)
    started.set()
    while True:
        call(x)
for call in (grayhound.sum, grayhound.histogram, grayhound.exact_sum, grayhound.stats):
    started = threading.Event()
    threading.Thread(target=work, args=(call, started), daemon=True).start()
    started.wait()
sys.exit(7)
"""


@on_cpu
@pytest.mark.parametrize("x", ["short", "np.ones(1 << 20)", "endless"])
def test_the_exit_beside_daemon_threads(x):
    assert run(f"{ENDLESS}\nshort = np.ones(10)\nx = {x}\n{DAEMONS}") == (7, "", "")


@on_cpu
def test_a_forked_child_does_not_wait_for_its_parents_calls():
    script = f"""{ENDLESS}
threading.Thread(target=grayhound.sum, args=(endless,), daemon=True).start()
time.sleep(0.1)
if os.fork() == 0:
    sys.exit(3)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script)[0] == 3


@on_gpu
def test_the_exit_beside_daemon_threads_on_a_gpu():
    need("cupy")
    script = f"{ENDLESS}\nimport cupy\nshort = x = cupy.ones(1 << 26)\n{DAEMONS}"
    assert run(script) == (7, "", "")
