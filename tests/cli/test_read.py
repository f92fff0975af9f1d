"""<grayhound/files.hpp> on the stand-in GPU and on the CPU. tests/python has the real GPU."""

import re
from pathlib import Path

import numpy as np
import pytest

from makers import jpeg, noise, save, scene, write
from pillow_resize import framed, random_box, random_framing, upright
from program import BUILD, assert_same, run
from random_jpeg import damaged, random_jpeg

ON_BOTH = pytest.mark.parametrize("device", [[], ["gpu=0"]], ids=["cpu", "stand-in"])


class Reading:
    def __init__(self, *args, **options):
        result = run(*args, program=(BUILD / "bin/grayhound-read",), **options)
        self.err, self.data = result.err, result.data
        batches = [
            list(map(int, line.split())) for line in re.findall("^batch (.*)", self.err, re.M)
        ]
        self.on_gpu = sum(batch[0] for batch in batches)
        self.shapes = [batch[1:] for batch in batches]
        self.failures = re.findall("^failed (.*)", self.err, re.M)
        self.most_held = max(map(int, re.findall("^holds (.*)", self.err, re.M)), default=0)

    def pixels(self, dtype=np.uint8):
        return np.frombuffer(self.data, dtype).reshape(-1, *self.shapes[0][1:])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Every fifth is lossless. The two BMPs join the others of their batch from the CPU."""
    folder, kinds = tmp_path_factory.mktemp("files"), ["png", "tif", "bmp"]
    return [
        save(
            folder / f"{i:02}.{kinds[i // 10]}",
            noise(50 + i, 70, 3 + i % 2),
            compression="tiff_lzw",
        )
        if i % 5 == 4
        else write(folder / f"{i:02}.jpg", random_jpeg(i, 200))
        for i in range(30)
    ]


def expected_of(names, mode="RGB", **framing):
    return np.stack([framed(upright(name, mode), **framing) for name in names])


@ON_BOTH
@pytest.mark.parametrize("seed", range(12))
def test_random_boxes_flips_and_sizes_give_pillows_pixels(files, device, seed):
    random = np.random.default_rng(100 + seed)
    framing = random_framing(random, has_one_size=True)
    mode = "RGB" if seed % 3 else "L"
    options = [
        f"{name.replace('order', 'resize-order')}={value}"
        for name, value in framing.items()
        if value
    ]
    options += ["rgb=" if mode == "RGB" else "luma=pillow", f"batch={seed % 4 * 4}"]
    sources, expected = [], []
    for name in files:
        box, flip = random_box(random), random.random() < 0.5
        sources.append(
            "flip:" * flip + (f"box:{','.join(map(repr, box))}:" if box else "") + str(name)
        )
        expected.append(framed(upright(name, mode), box=box, flip=flip, **framing))
    reading = Reading(*device, *options, *sources)
    assert_same(reading.pixels(), np.stack(expected))
    if device and not framing["crop"]:
        assert reading.on_gpu == 28


@ON_BOTH
def test_whole_pictures_become_planes_of_floats(files, device):
    for name in files[:6]:
        expected = expected_of([name]).transpose(0, 3, 1, 2) / np.float32(255)
        assert_same(
            Reading(*device, "rgb=", "planar=", "float=", name).pixels(np.float32), expected
        )


def test_damage_gets_the_same_verdict_on_both_devices():
    random = np.random.default_rng(3)
    for seed in range(10):
        data = random_jpeg(seed, 100)
        for i in range(20):
            write(f"in/{seed}-{i}.jpg", damaged(data, random))
    options = ("rgb=", "skip=", "batch=16", "resize=20x20", "max-pixels=1000000", "in")
    on_cpu, on_gpu = Reading(*options), Reading("gpu=0", *options)
    assert (on_gpu.data, on_gpu.shapes, on_gpu.failures) == (
        on_cpu.data,
        on_cpu.shapes,
        on_cpu.failures,
    )
    assert len(on_cpu.failures) > 20 and 10 < on_gpu.on_gpu < len(on_gpu.pixels())


@pytest.fixture
def photos():
    """Each needs about 1.3 MB of the device while it is decoded, and 0.75 MB afterwards."""
    return [write(f"in/{i:02}.jpg", jpeg(scene(500, 500, i))) for i in range(24)]


def test_batches_keep_within_their_device_memory(photos):
    reading = Reading("gpu=0", "rgb=", "batch=2", "memory=8000000", "in", env={"STAND_IN_TELLS": 1})
    assert_same(reading.pixels(), expected_of(photos))
    # The pictures that the caller waits for may come on top.
    assert reading.on_gpu == 24 and 5e6 <= reading.most_held <= 8e6 + 2 * 0.76e6


def test_a_batch_that_is_larger_than_the_device_memory_takes_its_own(photos):
    reading = Reading("gpu=0", "rgb=", "memory=4000000", *photos)
    assert_same(reading.pixels(), expected_of(photos))
    assert reading.on_gpu == 24


def test_a_picture_that_the_device_has_no_room_to_decode_is_uploaded(photos):
    for options, env in (["memory=1000000"], {}), ([], {"STAND_IN_USABLE_MB": 1}):
        reading = Reading("gpu=0", "rgb=", "resize=9x9", "batch=5", *options, "in", env=env)
        assert_same(reading.pixels(), expected_of(photos, resize="9x9"))
        assert reading.on_gpu == 0


@pytest.mark.parametrize("batch", [0, 4])
@pytest.mark.parametrize(
    "env", [{"STAND_IN_USABLE_MB": 0}, *({"STAND_IN_FAILS_AT": n} for n in (1, 4, 9))]
)
def test_a_full_or_failing_gpu_ends_with_an_error(photos, batch, env):
    assert "out of memory" in Reading("gpu=0", f"batch={batch}", *photos, env=env, code=1).err


@ON_BOTH
def test_a_bad_file_abandons_the_batches_behind_it(photos, device):
    Path(photos[2]).write_bytes(Path(photos[2]).read_bytes()[:900])
    reading = Reading(*device, "batch=2", "in", code=1)
    assert len(reading.shapes) == 1 and f"error {photos[2]}: " in reading.err
