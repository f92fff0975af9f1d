"""PNG and TIFF on the GPU give the CPU's bytes and the CPU's verdicts."""

import io
import os
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from both_devices import NEEDS_KERNELS, SCALE, convert_on_both, decoded, measure_on_both, only_free
from deflate_maker import COMPRESSORS, as_zlib, by_zlib, damaged, mixed_bytes
from makers import chunk, encoded, exif, luma, noise, png, save, scene, tiff, write
from program import DEVICE, ROOT, assert_same, run, tree

pytestmark = NEEDS_KERNELS
CORPUS = Path(os.environ.get("GRAYHOUND_TEST_CORPUS", ROOT.parent / "shared/corpus"))
SIZES = [(1, 1), (1, 300), (300, 1), (17, 16), (257, 47), (600, 49), (40, 1100)]


def gray_tiff(width, height, strip, compression):
    return tiff(width, height, [strip], {259: [compression]})


def lzw(data):
    """Gives libtiff's stream."""
    file = encoded(Image.frombytes("L", (len(data), 1), data), "TIFF", compression="tiff_lzw")
    page = tifffile.TiffFile(io.BytesIO(file)).pages[0]
    return file[page.dataoffsets[0] :][: page.databytecounts[0]]


def test_streams_of_every_compressor_give_their_bytes():
    expected = {}
    for seed in range(len(COMPRESSORS) * (3 if DEVICE == "gpu" else 1)):
        height = (1, 9, 70, 300, 900 * SCALE // 2)[seed // 3 % 5]
        data = expected[seed] = mixed_bytes(1500 * height, seed)
        stream = COMPRESSORS[seed % len(COMPRESSORS)](data)
        write(f"in/{seed}.tif", gray_tiff(1500, height, as_zlib(stream, data), 8))
    assert convert_on_both("in", "--format", "npy") == len(expected)
    for seed, data in expected.items():
        assert np.load(f"gpu/{seed}.npy").tobytes() == data


def test_lzw_gives_its_bytes():
    expected = {
        seed: mixed_bytes(1000 * (1, 30, 700)[seed % 3], seed) for seed in range(12 * SCALE)
    }
    # Each length ends the stream at another code, and so at each width and just after a clear code.
    random = noise(1, 4000, 1).tobytes()
    for size in [*range(252, 259), *range(765, 775), *range(1800, 1830), *range(3900, 3980)]:
        expected[f"noise-{size}"] = random[:size]
    expected["flat"] = bytes(9_000_000)
    for name, data in expected.items():
        width = 1000 if len(data) % 1000 == 0 else len(data)
        write(f"in/{name}.tif", gray_tiff(width, len(data) // width, lzw(data), 5))
    assert convert_on_both("in", "--format", "npy") == len(expected)
    for name, data in expected.items():
        assert np.load(f"gpu/{name}.npy").tobytes() == data


def test_matches_reach_through_many_chunks():
    # Every byte is a copy of one in the first window.
    pixels = np.tile(noise(1, 32000, 1), (100, 1))
    data = pixels.tobytes()
    write("in/a.tif", gray_tiff(32000, 100, as_zlib(by_zlib(data, 9), data), 8))
    assert convert_on_both("in", "--format", "npy") == 1
    assert_same(np.load("gpu/a.npy"), pixels)


@pytest.fixture(scope="module")
def pngs(tmp_path_factory):
    """The gray of each, by its name."""
    folder, expected = tmp_path_factory.mktemp("png"), {}
    random = np.random.default_rng(1)
    for dtype in (np.uint8, np.uint16):
        for channels in (1, 2, 3, 4):
            for height, width in SIZES:
                pixels = noise(height, width, channels, dtype)
                name = f"{dtype.__name__}-{channels}-{height}x{width}"
                filters = random.integers(0, 5, 23).tolist()
                write(folder / f"{name}.png", png(pixels, filters=filters, piece=997))
                first = pixels.reshape(height, width, -1)[..., 0]
                expected[name] = luma(pixels) if channels > 2 else first
    # A row has more groups than a thread block has threads.
    wide = noise(260, 3200, 4) // 64
    write(folder / "wide.png", png(wide, filters=(4, 4, 3)))
    expected["wide"] = luma(wide)
    for bits in (1, 2, 4, 8):
        for alpha in ({}, {"transparency": bytes([0, 99])}):
            image = Image.fromarray(scene(61, 83 + bits)).quantize(1 << bits)
            save(
                folder / f"{(name := f'palette-{bits}-{len(alpha)}')}.png",
                image,
                bits=bits,
                **alpha,
            )
            expected[name] = luma(np.asarray(image.convert("RGB")))
    return folder, expected


def test_every_filter_depth_and_palette_gives_the_right_gray(pngs):
    folder, expected = pngs
    assert convert_on_both(folder, "--format", "npy", "--alpha", "drop") == len(expected)
    for name, gray in expected.items():
        assert_same(np.load(f"gpu/{name}.npy"), gray)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--format", "jpg", "--luma", "linear"],
        ["--format", "tif", "--alpha", "white", "--depth", 16],
        ["--resize", "33x21"],
        ["--resize", 40, "--crop", 60, "--alpha", "drop", "--weights", "2,-1,0.3"],
    ],
)
def test_pngs_give_the_cpus_files(pngs, options):
    assert convert_on_both(pngs[0], *options) == len(pngs[1])


@pytest.mark.parametrize(
    "options",
    [
        ["hist"],
        ["hist", "--channels", "--bins", 7],
        ["stats", "--channels", "--alpha", "drop"],
        ["stats", "--alpha", "black", "--percentiles", 50],
        ["hist", "--resize", "19x23"],
    ],
)
def test_pngs_give_the_cpus_figures(pngs, options):
    result = measure_on_both(options[0], pngs[0], "--per-file", *options[1:])
    assert decoded(result) == len(pngs[1])


def test_strips_and_tiles_of_every_type_and_predictor():
    expected = {}
    for dtype in ("u1", "u2", "i2", "u4", "f4", "f8"):
        for channels in (1, 3):
            values = noise(70, 101, channels, np.dtype(dtype).type)
            for order in "<>":
                for layout in ({"rowsperstrip": 9}, {"tile": (32, 48)}):
                    for predictor in {False, dtype[0] != "f"}:
                        name = f"in/{len(expected)}.tif"
                        options = {"byteorder": order, "predictor": predictor, **layout}
                        kind = "rgb" if channels == 3 else "minisblack"
                        tifffile.imwrite(
                            write(name, b""),
                            values,
                            compression="zlib",
                            photometric=kind,
                            **options,
                        )
                        expected[name] = values
    # libtiff writes these: LZW, and the predictor for floats.
    for compression in (5, 8):
        for values in (scene(300, 500), noise(90, 70, 4), noise(90, 70, 3, np.uint16)):
            name = f"in/{len(expected)}.tif"
            assert cv2.imwrite(name, values, [cv2.IMWRITE_TIFF_COMPRESSION, compression])
            expected[name] = values
        values = noise(80, 91, 1, np.float32)
        codec = "tiff_lzw" if compression == 5 else "tiff_adobe_deflate"
        for predictor in (2, 3):
            name = save(
                f"in/{len(expected)}.tif", values, compression=codec, tiffinfo={317: predictor}
            )
            expected[name] = values

    result = measure_on_both("stats", "in", "--per-file", "--channels", "--json")
    assert decoded(result) == len(expected)
    assert convert_on_both("in", "--format", "npy", "--depth", 32, code=None) == len(expected)
    for name, values in expected.items():
        if values.ndim == 2 and values.dtype == np.float32:
            assert_same(np.load(f"gpu/{Path(name).stem}.npy"), values)


def test_metadata_and_orientation_are_as_on_the_cpu():
    rgb = scene(50, 70)
    for orientation in range(1, 9):
        save(f"in/{orientation}.png", rgb, exif=exif(orientation), dpi=(300, 150))
        save(f"in/{orientation}.tif", rgb, compression="tiff_lzw", tiffinfo={274: orientation})
    write("in/gamma.png", png(rgb, chunk(b"gAMA", struct.pack(">I", 100000))))
    write("in/nodata.tif", b"")
    tifffile.imwrite(
        "in/nodata.tif", rgb[..., 0], compression="zlib", extratags=[(42113, "s", 0, "255", True)]
    )
    for options in ([], ["--resize", 31]):
        assert convert_on_both("in", *options) == 18
        assert decoded(measure_on_both("stats", "in", "--per-file", *options)) == 18


def test_rare_kinds_are_left_to_the_cpu():
    rgb = scene(60, 80)
    write("in/plain.png", png(rgb))
    write("in/colour-key.png", png(rgb, chunk(b"tRNS", bytes(6))))
    write("in/surplus.png", png(rgb, edit=lambda data: zlib.compress(zlib.decompress(data) + b"x")))
    write("in/padded.png", png(rgb, edit=lambda data: data + bytes(3)))
    save("in/bilevel.png", Image.fromarray(rgb).convert("1"))
    frames = [Image.fromarray(rgb), Image.fromarray(rgb[::-1])]
    save("in/animated.png", frames[0], save_all=True, append_images=frames[1:])
    save("in/pages.tif", frames[0], save_all=True, append_images=frames[1:], compression="tiff_lzw")
    save("in/raw.tif", rgb)
    save("in/palette.tif", frames[0].quantize(), compression="tiff_lzw")
    planes = np.moveaxis(rgb, 2, 0)
    tifffile.imwrite("in/planes.tif", planes, photometric="rgb", planarconfig=2, compression="zlib")
    data = mixed_bytes(300_000, 0)
    write("in/crumbs.tif", gray_tiff(1000, 300, as_zlib(by_zlib(data, flush_every=20), data), 8))
    write("in/tall.png", png(np.zeros((70_000, 1), np.uint8)))
    assert convert_on_both("in") == 1


def test_damage_gets_the_cpus_verdict():
    random = np.random.default_rng(7)
    sources = 12 * SCALE
    for seed in range(sources):
        height = 400 if seed % 6 == 0 else 20
        data = mixed_bytes(300 * height, seed)
        stream = as_zlib(COMPRESSORS[seed * 7 % len(COMPRESSORS)](data), data)
        rgb, strip = scene(height // 4, 100, seed), lzw(data)
        for i in range(21):
            harm = (lambda whole: damaged(whole, random)) if i else bytes
            write(f"in/{seed}-{i}-deflate.tif", gray_tiff(300, height, harm(stream), 8))
            write(f"in/{seed}-{i}-lzw.tif", gray_tiff(300, height, harm(strip), 5))
            # The chunks get right checksums, and in the second the stream does too.
            write(f"in/{seed}-{i}-a.png", png(rgb, filters=(4, 1), edit=harm))
            again = lambda whole, harm=harm: zlib.compress(harm(zlib.decompress(whole)))  # noqa: E731
            write(f"in/{seed}-{i}-b.png", png(rgb, filters=(3, 2), edit=again))
            write(f"in/{seed}-{i}-c.png", harm(encoded(Image.fromarray(rgb).quantize(99), "PNG")))
    taken = convert_on_both("in", "--format", "npy", "--max-pixels", 10**6, code=1)
    written = tree("gpu")
    assert sum("-0-" in name for name in written) == 5 * sources
    # Most damage is refused, but LZW has no checksum.
    assert 6 * sources < taken <= len(written) < 40 * sources


def test_a_match_from_before_the_stream_is_refused():
    # A fixed block has one match of 3 bytes at distance 1. The checksum is that of zeros.
    write("in/a.tif", gray_tiff(3, 1, as_zlib(bytes([0x03, 0x02, 0x00]), bytes(3)), 8))
    assert convert_on_both("in", code=1) == 0


def test_batches_keep_within_a_small_cards_memory():
    megabytes, side = (2000, 3500) if DEVICE == "gpu" else (16, 500)
    save("in/0.png", cv2.resize(scene(9, 9), (side, side), interpolation=cv2.INTER_NEAREST))
    for i in range(1, 6 * SCALE):
        os.link("in/0.png", f"in/{i}.png")
    assert cv2.imwrite("in/too-large.png", np.zeros((4 * side, 4 * side, 3), np.uint8))
    with only_free(megabytes) as env:
        assert decoded(measure_on_both("hist", "in", "--per-file", env=env)) == 6 * SCALE


@pytest.mark.skipif(not CORPUS.is_dir(), reason="there is no corpus")
def test_the_corpus_gives_the_cpus_results():
    paths = [path for path in CORPUS.rglob("*") if path.suffix in (".png", ".tif", ".tiff")]
    for number, path in enumerate(paths):
        write(f"in/{number}-{path.name}", path.read_bytes())
    assert convert_on_both("in", code=None) > len(paths) // 5
    assert decoded(measure_on_both("stats", "in", "--per-file", "--channels", code=None)) > 0


def test_auto_starts_no_gpu_where_decoding_there_cannot_pay():
    for folder, compression in {"raw": None, "lzw": "tiff_lzw"}.items():
        name = save(f"{folder}/0.tif", noise(1000, 1000), compression=compression)
        for i in range(1, 150):
            os.link(name, f"{folder}/{i}.tif")
    told = {
        folder: run("hist", folder, "--device", "auto", "--jobs", 1, "-v").err
        for folder in ("raw", "lzw")
    }
    assert "using the CPU (" in told["raw"]
    assert "using the CPU and the GPU" in told["lzw"]
    slow = run(
        "gray", "lzw", "-o", "out", "--compression", 9, "--crop", 9, "-j1", "-v", "--device=auto"
    )
    assert "gpu:0" not in slow.err


@pytest.mark.skipif(DEVICE != "stand-in", reason="only the stand-in tells of its batches")
def test_the_last_pictures_that_the_cpu_must_encode_are_shared_among_the_workers():
    for i in range(200):
        save(f"in/{i}.png", noise(9, 9))
    told = run("gray", "in", "-o", "out", "-j4", env={"STAND_IN_TELLS": 1}).err
    sizes = [int(line.split()[-1]) for line in told.splitlines()]
    assert sum(sizes) == 200 and 10 < max(sizes) <= 200 // 8 + 1
