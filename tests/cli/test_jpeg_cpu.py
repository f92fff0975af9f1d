"""Our JPEG codec for the CPU gives libjpeg's pixels, bytes and verdicts, on every SIMD target."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from makers import SAMPLINGS, counts, encoded, exif, jpeg, luma, noise, save, scene, write
from program import BUILD, assert_same, run, table, tree
from random_jpeg import damaged, random_jpeg

DECODES, ENCODES = "probe: libjpeg decodes\n", "probe: libjpeg encodes\n"


def probe(target, *args, any_size=True, **options):
    """Runs the real program on a SIMD target; see tests/support/jpeg_probe.cpp."""
    env = {"PROBE_SIMD_TARGET": target, **({"PROBE_ANY_SIZE": 1} if any_size else {})}
    return run(*args, program=(BUILD / "bin/grayhound-jpeg-probe",), env=env, **options)


@pytest.fixture(params=["SSE4", "AVX2", "AVX-512"])
def target(request):
    if request.param not in probe(request.param, "devices").out:
        pytest.skip(f"this processor lacks {request.param}")
    return request.param


def upright_rgb(path):
    return np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))


def check_pixels(target, source):
    """Compares the gray and each colour with Pillow's. Gives how many files libjpeg decoded."""
    left = set()
    for i, weights in enumerate(["1,0,0", "0,1,0", "0,0,1", None]):
        how = ["--weights", weights] if weights else []
        result = probe(target, "gray", source, "-o", f"{i}/", "--format", "npy", *how)
        left.add(result.err.count(DECODES))
    for path in Path(source).iterdir() if Path(source).is_dir() else [Path(source)]:
        rgb = upright_rgb(path)
        planes = [np.load(f"{i}/{path.stem}.npy") for i in range(4)]
        assert np.array_equal(np.dstack(planes), np.dstack([rgb, luma(rgb)])), path
    assert len(left) == 1
    return left.pop()


@pytest.fixture(scope="module")
def random_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    for seed in range(200):
        write(folder / f"{seed}.jpg", random_jpeg(seed, 1500 if seed % 25 == 0 else 300))
    return folder


def test_random_files_give_pillows_pixels(target, random_files):
    assert check_pixels(target, random_files) == 0


def test_random_files_give_pillows_counts(target, random_files):
    result = probe(target, "hist", random_files)
    found = np.loadtxt(result.out.splitlines(), np.uint64, delimiter=",", skiprows=1)[:, 1]
    assert_same(found, sum(counts(luma(upright_rgb(path))) for path in random_files.iterdir()))
    assert DECODES not in result.err


@pytest.mark.parametrize("how", [["--luma", "pillow"], ["--weights", "0.4,0.1,0.3"]])
def test_other_weights_give_the_bytes_of_libjpeg(target, random_files, how):
    ours = probe(target, "gray", random_files, "-o", "ours", "--quality", 80, *how)
    theirs = probe("baseline", "gray", random_files, "-o", "theirs", "--quality", 80, *how)
    assert tree("ours") == tree("theirs")
    assert "probe" not in ours.err
    assert (theirs.err.count(DECODES), theirs.err.count(ENCODES)) == (200, 200)


def test_the_smallest_pictures(target):
    for sampling in SAMPLINGS:
        for height, width in [(1, 1), (2, 3), (3, 4), (4, 5), (5, 2), (15, 17), (1, 300), (300, 1)]:
            write(f"in/{sampling}-{width}x{height}.jpg", jpeg(noise(height, width), sampling))
    assert check_pixels(target, "in") == 0


def large_picture():
    """In its flat part, lanes stay out of step and run out of room."""
    pixels = scene(1700, 1301)
    pixels[300:1200] = 200
    return pixels


@pytest.mark.parametrize(
    "options",
    [[], ["-restart", "1B"], ["-restart", "40"], ["-progressive"], ["-scans", "scans"], ["-rgb"]],
)
def test_threads_share_a_large_picture(target, options):
    write("scans", b"0;1,2;")
    name = write("a.jpg", jpeg(large_picture(), "420", "-optimize", *options))
    result = probe(target, "gray", name, "-o", "a.npy", "-j", 7)
    assert_same(np.load("a.npy"), luma(upright_rgb(name)))
    assert DECODES not in result.err


@pytest.mark.parametrize("options", [[], ["-restart", "3"], ["-progressive"]])
def test_threads_that_share_a_damaged_picture_give_libjpegs_verdict(target, options):
    data = jpeg(large_picture(), "420", *options)
    at = len(data) * 3 // 4
    for i, broken in enumerate([data[:at] + data[at + 999 :], data[:-2] + bytes(3) + data[-2:]]):
        arguments = ("gray", write(f"{i}.jpg", broken), "-o", "-", "--format", "jpg", "-j", 7)
        ours, theirs = (probe(each, *arguments, code=None) for each in (target, "baseline"))
        assert (ours.code, ours.data) == (theirs.code, theirs.data)
        assert ours.err == theirs.err.replace(ENCODES, "")
        assert DECODES in ours.err


@pytest.mark.parametrize("formula", ["bt601", "pillow"])
def test_the_gray_of_every_chroma(target, formula):
    """Where nothing clamps, the decoder takes the luma itself for the gray of these formulas."""
    cb, cr = np.indices((256, 256)) - 128
    reach = [1.402 * cr, 1.772 * cb, -0.344 * cb - 0.714 * cr]
    middle = 128 - (np.max(reach, 0) + np.min(reach, 0)) / 2
    samples = np.dstack([middle, cb + 128, cr + 128]).clip(0, 255).astype(np.uint8)
    flat_blocks = Image.fromarray(samples.repeat(8, 0).repeat(8, 1))
    name = save("a.jpg", Image.merge("YCbCr", flat_blocks.split()), quality=100, subsampling=0)
    assert DECODES not in probe(target, "gray", name, "-o", "a.npy", "--luma", formula).err
    colours = Image.open(name)
    expected = colours.convert("L") if formula == "pillow" else luma(np.asarray(colours))
    assert_same(np.load("a.npy"), np.asarray(expected))


def scan_of(data):
    return data[data.index(b"\xff\xdb") :]


@pytest.mark.parametrize("quality", [1, 50, 95, 100])
def test_the_encoder_gives_cjpegs_bytes(target, quality):
    dots = np.indices((200, 200)).sum(0).astype(np.uint8) % 2
    pictures = {
        "noise": noise(200, 200, 1) // 128 * 255,
        "squares": (np.indices((200, 200)) // 8).sum(0).astype(np.uint8) % 2 * 255,
        "dots": dots * 255,
        # These blocks have long runs of zeros before their last coefficient.
        "faint": dots * 3 + 100,
        "black": np.zeros((8, 8), np.uint8),
        "column": noise(19, 1, 1),
        "large": luma(large_picture()),
    }
    for name, pixels in pictures.items():
        source = save(f"{name}.pgm", pixels)
        result = probe(target, "gray", source, "-o", "a.jpg", "--quality", quality, "-j", 7)
        command = ["cjpeg", "-baseline", "-quality", str(quality), source]
        expected = subprocess.run(command, capture_output=True, check=True).stdout
        assert scan_of(Path("a.jpg").read_bytes()) == scan_of(expected), name
        assert ENCODES not in result.err


def test_a_replaced_file_keeps_steps_of_any_size(target):
    steps = np.random.default_rng(0).integers(1, [[16], [256], [2100], [30000]], (4, 64))
    for folder in ("ours", "theirs"):
        for i, own in enumerate(steps.tolist()):
            save(f"{folder}/{i}.jpg", scene(90, 120), qtables=[own, [1] * 64])
    assert ENCODES not in probe(target, "gray", "ours", "--in-place").err
    assert probe("baseline", "gray", "theirs", "--in-place").err.count(ENCODES) == len(steps)
    assert tree("ours") == tree("theirs")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turned_pictures(orientation):
    name = save("a.jpg", scene(150, 77), exif=exif(orientation))
    run("gray", name, "-o", "a.npy")
    assert_same(np.load("a.npy"), luma(upright_rgb(name)))


def test_rare_kinds_are_left_to_libjpeg(target):
    rgb = scene(60, 80)
    write("in/plain.jpg", data := jpeg(rgb))
    write("in/two.jpg", data * 2)
    # As in Motion JPEG, which leaves the usual Huffman tables out.
    write("in/frame.jpg", data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :])
    assert check_pixels(target, "in") == 0
    write("rare/arithmetic.jpg", jpeg(rgb, "420", "-arithmetic"))
    write("rare/padded.jpg", data[:-2] + bytes(9) + data[-2:])
    write("rare/unended.jpg", data[:-2])
    write("rare/cmyk.jpg", encoded(Image.fromarray(rgb).convert("CMYK"), "JPEG"))
    assert probe(target, "hist", "rare").err.count(DECODES) == 4


def test_thumbnails_and_huge_files_are_left_to_libjpeg(target):
    data = jpeg(scene(128, 128))
    files = {
        "plain.jpg": (data, 0),
        "thumbnail.jpg": (jpeg(scene(127, 128)), 1),
        "huge.jpg": (data + bytes(64 << 20), 1),
    }
    for name, (content, left) in files.items():
        result = probe(target, "hist", write(name, content), any_size=False)
        assert result.err.count(DECODES) == left


def test_slices_and_sums_along_an_axis_take_the_decoders_gray():
    expected = luma(upright_rgb(name := write("a.jpg", jpeg(scene(700, 600)))))
    assert_same(table(name, "--slice", "y=5:650,x=3::2"), counts(expected[5:650, 3::2]))
    run("sum", name, "--axis", "y", "-o", "sums.npy")
    assert np.load("sums.npy").ravel().tolist() == expected.sum(0).tolist()


def test_libjpeg_goes_on_where_our_decoder_finds_a_flaw(target):
    data = jpeg(scene(700, 600))
    assert check_pixels(target, write("a.jpg", data[:-2] + bytes(3) + data[-2:])) == 1


@pytest.fixture(scope="module")
def damaged_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    random = np.random.default_rng(5)
    for seed in range(40):
        data = random_jpeg(seed, 600 if seed % 10 == 0 else 120)
        for i in range(30):
            write(folder / f"{seed}-{i}.jpg", damaged(data, random))
    return folder


def test_damage_gets_libjpegs_verdict(target, damaged_files):
    # A flipped size is no reason to wait for a billion pixels.
    options = ["--format", "pgm", "--max-pixels", 10**6]
    ours = probe(target, "gray", damaged_files, "-o", "ours", *options, code=1).err
    theirs = probe("baseline", "gray", damaged_files, "-o", "theirs", *options, code=1).err
    assert tree("ours") == tree("theirs")
    assert [line for line in ours.replace(DECODES, "").splitlines() if ".jpg" in line] == [
        line for line in theirs.replace(DECODES, "").splitlines() if ".jpg" in line
    ]
    # Much damage is refused, and much cannot be seen by any decoder.
    taken = theirs.count(DECODES) - ours.count(DECODES)
    assert 100 < taken < len(tree("ours")) < 1000
