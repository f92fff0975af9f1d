"""JPEG on the GPU gives the CPU's bytes and the CPU's verdicts."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from both_devices import NEEDS_KERNELS, SCALE, convert_on_both, decoded, only_free
from makers import SAMPLINGS, encoded, exif, jpeg, noise, pillow_luma, save, scene, write
from program import DEVICE, assert_same, run, tree
from random_jpeg import damaged, large_jpegs, random_jpeg

pytestmark = NEEDS_KERNELS

SIZES = [(1, 1), (2, 3), (3, 4), (4, 5), (5, 2), (8, 8), (15, 17), (16, 16), (1, 300), (300, 1)]


@pytest.fixture(scope="module")
def random_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    for seed in range(200 * SCALE):
        write(folder / f"{seed}.jpg", random_jpeg(seed, 1500 if seed % 25 == 0 else 300))
    return folder


@pytest.mark.parametrize(
    "options",
    [
        ["--quality", 95],
        ["--quality", 100, "--luma", "linear"],
        ["--quality", 7, "--weights", "2,-1,0.3"],
        ["--format", "npy"],
    ],
)
def test_random_files_give_the_cpus_bytes(random_files, options):
    assert convert_on_both(random_files, *options) == 200 * SCALE


@pytest.mark.parametrize("options", [[], ["--channels", "--bins", 7]])
def test_random_files_give_the_cpus_counts(random_files, options):
    result = run("hist", random_files, "--per-file", "-v", *options)
    assert result.out == run("hist", random_files, "--per-file", "--device", "cpu", *options).out
    assert decoded(result) == 200 * SCALE


def test_the_smallest_pictures_give_pillows_pixels():
    names = [
        write(f"in/{sampling}-{width}x{height}.jpg", jpeg(noise(height, width), sampling))
        for sampling in SAMPLINGS
        for height, width in SIZES
    ]
    assert convert_on_both("in", "--format", "npy") == len(names)
    for name in names:
        assert_same(np.load(f"gpu/{Path(name).stem}.npy"), pillow_luma(name))


@pytest.mark.parametrize("quality", [1, 50, 100])
def test_the_harshest_pictures_are_encoded_as_by_the_cpu(quality):
    harsh = {
        "noise": noise(200, 200, 1) // 128 * 255,
        "squares": (np.indices((200, 200)) // 8).sum(0).astype(np.uint8) % 2 * 255,
        "dots": np.indices((200, 200)).sum(0).astype(np.uint8) % 2 * 255,
        # The last piece of 128 blocks has one block, of six bits.
        "black": np.zeros((8, 129 * 8), np.uint8),
    }
    for name, pixels in harsh.items():
        save(f"in/{name}.jpg", pixels, quality=100, exif=exif(3), dpi=(300, 150))
    assert convert_on_both("in", "--quality", quality) == len(harsh)


def test_large_flat_pictures_and_files_without_tables():
    flat = np.full((2000, 3000, 3), 255, np.uint8)
    flat[:40, :70] = scene(40, 70)
    for name, options in {"a": [], "b": ["-optimize"], "c": ["-progressive"]}.items():
        write(f"in/{name}.jpg", jpeg(flat, "420", *options))
    # As in Motion JPEG, which leaves the usual Huffman tables out.
    data = jpeg(scene(90, 70))
    write("in/frame", data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :])
    assert convert_on_both("in") == 4


def test_files_that_libjpeg_is_given_in_several_parts():
    for name, data in large_jpegs().items():
        write(f"in/{name}", data)
    assert convert_on_both("in") == 3


def test_rare_kinds_are_left_to_libjpeg():
    rgb = scene(60, 80)
    write("in/plain.jpg", data := jpeg(rgb))
    write("in/arithmetic.jpg", jpeg(rgb, "420", "-arithmetic"))
    write("in/padded.jpg", data[:-2] + bytes(9) + data[-2:])
    write("in/coarse.jpg", jpeg(rgb, "420", "-scans", write("s", b"0,1,2: 0 0 0 0; 0: 1 5 0 1;")))
    write("in/two.jpg", data * 2)
    write("in/bmp.jpg", encoded(rgb, "BMP"))
    save("in/cmyk.jpg", Image.fromarray(rgb).convert("CMYK"))
    save("in/other.ppm", rgb)
    assert convert_on_both("in") == 1


def test_damage_gets_the_cpus_verdict():
    random = np.random.default_rng(5)
    sources = 40 * SCALE
    for seed in range(sources):
        write(f"in/{seed}.jpg", data := random_jpeg(seed, 600 if seed % 10 == 0 else 120))
        for i in range(30):
            write(f"in/{seed}-{i}.jpg", damaged(data, random))
    # A flipped size is no reason to wait for a billion pixels.
    taken = convert_on_both("in", "--quality", 95, "--max-pixels", 10**6, code=1)
    written = tree("gpu")
    assert all(f"{seed}.jpg" in written for seed in range(sources))
    # Much damage is refused, and much cannot be seen on either device.
    assert 3 * sources < taken < len(written) < 25 * sources


def test_spare_bytes_get_the_cpus_verdict():
    random = np.random.default_rng(6)
    for seed in range(20 * SCALE):
        write(f"in/{seed}.jpg", data := random_jpeg(seed, 120))
        for size in (1, 2, 4, 9, 300):
            spare = random.integers(1, 255, size, np.uint8).tobytes()
            write(f"in/{seed}-{size}.jpg", data[:-2] + spare + data[-2:])
    assert convert_on_both("in", "--format", "npy", code=None) == 20 * SCALE
    assert len(tree("gpu")) > 100 * SCALE


def test_batches_keep_within_a_small_cards_memory():
    # Small files with large pictures, so that device memory is what fills a batch.
    megabytes, side = (2000, 3500) if DEVICE == "gpu" else (16, 600)
    write("in/0.jpg", jpeg(cv2.resize(scene(50, 50), (side, side)), "420", "-quality", "50"))
    for i in range(1, 12 * SCALE):
        os.link("in/0.jpg", f"in/{i}.jpg")
    write("in/5-small.jpg", jpeg(scene(20, 20)))
    write("in/too-large.jpg", jpeg(np.zeros((4 * side, 4 * side, 3), np.uint8), "444"))
    with only_free(megabytes) as env:
        assert convert_on_both("in", env=env) == 12 * SCALE + 1


def test_in_place_never_decodes_on_the_gpu():
    write("a.jpg", data := encoded(scene(110, 100), "JPEG"))
    run("gray", write("cpu.jpg", data), "--in-place", "--device", "cpu")
    assert "decoded" not in run("gray", "a.jpg", "--in-place", "-v").err
    assert Path("a.jpg").read_bytes() == Path("cpu.jpg").read_bytes()
