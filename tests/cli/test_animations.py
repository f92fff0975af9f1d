"""Each frame of an animation is a page that shows what Pillow shows."""

import itertools
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import GifImagePlugin, Image, ImageSequence

from makers import chunk, counts, encoded, luma, noise, png, write
from program import DEVICE, assert_same, gray, info, not_sanitized, refused, run, table

HEIGHT, WIDTH = 48, 64
PALETTE = noise(1, 256)[0]


def boxes(seed, count):
    """The left, top, width and height of frames, of which the first covers the canvas."""
    chance = np.random.default_rng(seed)
    yield 0, 0, WIDTH, HEIGHT
    for _ in range(count - 1):
        left, top = (2 * int(number) for number in chance.integers(0, 12, 2))
        yield left, top, int(chance.integers(1, 41)), int(chance.integers(1, 25))


def gif_frame(indices, left=0, top=0, palette=None, **options):
    image = Image.fromarray(indices, "P")
    image.putpalette((PALETTE if palette is None else palette).tobytes())
    options |= {"include_color_table": palette is not None, "duration": 10}
    return b"".join(GifImagePlugin.getdata(image, (left, top), **options))


def gif(frames, width=WIDTH, height=HEIGHT):
    screen = struct.pack("<HHBBx", width, height, 0xF7, 9)
    return b"GIF89a" + screen + PALETTE.tobytes() + b"".join(frames) + b";"


def seeded_gif(seed, disposals, transparent, local=False):
    frames = []
    for number, (left, top, width, height) in enumerate(boxes(seed, len(disposals))):
        options = {"disposal": disposals[number]}
        if transparent(number):
            options["transparency"] = 3
        if local and disposals[number] != 2:
            options["palette"] = noise(1, 256, seed=number + 1)[0]
        indices = noise(height, width, 1, seed=seed + number) >> 5
        frames.append(gif_frame(indices, left, top, **options))
    return gif(frames)


def apng(frames, *extra, default=None, colour_type=None):
    """Each frame is its pixels, left, top, disposal and blending."""
    numbers = itertools.count()
    still = png(frames[0][0] if default is None else default)
    fields = bytearray(still[16:29])
    fields[9] = fields[9] if colour_type is None else colour_type
    file = still[:8] + chunk(b"IHDR", bytes(fields)) + b"".join(extra)
    file += chunk(b"acTL", struct.pack(">II", len(frames), 0))
    file += b"" if default is None else still[33:-12]
    for index, (pixels, left, top, *modes) in enumerate(frames):
        size = pixels.shape[1::-1]
        control = struct.pack(">5IHHBB", next(numbers), *size, left, top, 1, 10, *modes)
        file += chunk(b"fcTL", control)
        data = png(pixels, filters=(0, 4))[41:-16]
        if index == 0 and default is None:
            file += chunk(b"IDAT", data)
        else:
            for part in data[:9], data[9:]:
                file += chunk(b"fdAT", struct.pack(">I", next(numbers)) + part)
    return file + chunk(b"IEND", b"")


def seeded_frames(seed, modes, channels=4, dtype=np.uint8):
    return [
        (noise(height, width, channels, dtype, seed + number), left, top, *modes[number])
        for number, (left, top, width, height) in enumerate(boxes(seed, len(modes)))
    ]


def riff_chunk(name, data):
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


def webp(frames, width=WIDTH, height=HEIGHT, **options):
    def triples(*numbers):
        return b"".join(number.to_bytes(3, "little") for number in numbers)

    body = riff_chunk(b"VP8X", b"\x12\0\0\0" + triples(width - 1, height - 1))
    body += riff_chunk(b"ANIM", bytes(6))
    for pixels, left, top, disposal, blending in frames:
        still = encoded(pixels, "WEBP", **options)
        head = triples(left // 2, top // 2, pixels.shape[1] - 1, pixels.shape[0] - 1, 10)
        data = still[30:] if still[12:16] == b"VP8X" else still[12:]
        body += riff_chunk(b"ANMF", head + bytes([disposal + 2 * (1 - blending)]) + data)
    return riff_chunk(b"RIFF", b"WEBP" + body)


def pillows(name, mode):
    with Image.open(name) as image:
        return np.stack([np.asarray(each.convert(mode)) for each in ImageSequence.Iterator(image)])


def with_gray(frames):
    return np.stack([np.dstack([luma(frame), frame[..., 3]]) for frame in frames])


def all_pages(count):
    """Converts a page of every file in the folder `in` with each run."""
    for page in range(count):
        options = "--slice", f"page={page}", "--alpha", "keep", "--format", "npy"
        run("gray", "in", "-o", f"out/{page}/", *options)
    return {
        str(path): np.stack([np.load(f"out/{page}/{path.stem}.npy") for page in range(count)])
        for path in Path("in").iterdir()
    }


def assert_pillows(count=4):
    """Both the pictures, and the total of the measures."""
    total = 0
    for name, pages in all_pages(count).items():
        expected = with_gray(pillows(name, "RGBA"))
        np.testing.assert_array_equal(
            pages, expected if pages.ndim == 4 else expected[..., 0], name
        )
        total += counts(expected[..., 0])
    assert_same(table("in"), total)


def test_every_disposal_of_a_gif():
    kinds = {"all": lambda n: True, "none": lambda n: False, "later": lambda n: n > 0}
    for seed, disposals in enumerate(itertools.product((1, 2, 3), repeat=3)):
        for kind, transparent in kinds.items():
            file = seeded_gif(seed, (*disposals, 1), transparent, local=seed % 2)
            write(f"in/{seed}-{kind}.gif", file)
    assert_pillows()


def test_every_disposal_and_blending_of_an_apng():
    """Pillow's own blending is right only for an alpha of all or nothing."""
    modes = list(itertools.product((0, 1, 2), (0, 1)))
    for seed, pair in enumerate(itertools.product(modes, repeat=2)):
        frames = seeded_frames(seed, [(pair[0][0], 0), pair[1], pair[0], pair[1]])
        for pixels, *_ in frames:
            pixels[..., 3] = (pixels[..., 3] > 100) * 255
        write(f"in/{seed}.png", apng(frames))
        write(f"in/{seed}-rgb.png", apng([(each[0][..., :3].copy(), *each[1:]) for each in frames]))
    assert_pillows()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("is_hidden", [False, True])
def test_an_apng_blends_by_the_formula_of_its_specification(dtype, is_hidden):
    frames = seeded_frames(1, [(0, 1)] * 2, 2, dtype)
    write("in/a.png", apng(frames, default=frames[0][0][::-1].copy() if is_hidden else None))
    white = np.iinfo(dtype).max
    expected = frames[0][0] / white
    pixels, left, top, *_ = frames[1]
    above, below = pixels / white, expected[top:, left:][: len(pixels), : pixels.shape[1]]
    weight = below[..., 1] * (1 - above[..., 1])
    below[..., 1] = above[..., 1] + weight
    below[..., 0] = (above[..., 0] * above[..., 1] + below[..., 0] * weight) / below[..., 1]
    first, second = all_pages(2)["in/a.png"]
    assert_same(first, frames[0][0])
    assert np.abs(second - expected * white).max() < 0.501


def test_every_disposal_and_blending_of_a_webp():
    modes = list(itertools.product((0, 1), (0, 1)))
    for seed, pair in enumerate(itertools.product(modes, repeat=2)):
        write(f"in/{seed}.webp", webp(seeded_frames(seed, pair * 2), lossless=seed % 2 == 0))
    assert_pillows()


def pillow_writes_each_kind():
    frames = [np.full((240, 320, 3), 40, np.uint8) for _ in range(8)]
    for number, frame in enumerate(frames):
        frame[20 * number :, 30 * number :][:50, :60] = noise(50, 60, seed=number) & 0xC0
    first, *others = (Image.fromarray(frame) for frame in frames)
    for kind in "gif", "png", "webp":
        write(f"in/{kind}.{kind}", encoded(first, kind, save_all=True, append_images=others))


def test_frames_in_reverse():
    pillow_writes_each_kind()
    for name, pages in all_pages(8).items():
        backwards = gray(name, "--slice", "page=::-3", "--all-pages", "--alpha", "keep")
        assert_same(backwards, pages[::-3])
    write("c.gif", gif([gif_frame(np.zeros((1, 1), np.uint8))] * 100, 1, 1))
    options = "--slice", "page=::-1", "--all-pages", "--max-pixels", 10**6
    refused("gray", "c.gif", "-o", "c.npy", *options, saying="going backwards")


def test_pillows_own_files():
    pillow_writes_each_kind()
    assert_pillows(8)
    for name in map(str, Path("in").iterdir()):
        assert info(name)["pages"] == 8
        assert run("stats", name).err == ""
        assert_same(table("-", stdin=Path(name).read_bytes()), table(name))


def test_a_gif_frame_is_clipped_to_the_canvas():
    indices = noise(HEIGHT, WIDTH, 1)
    frames = [gif_frame(indices, *place) for place in [(0, 0), (60, 40), (70, 0)]]
    write("in/a.gif", gif(frames))
    later = indices.copy()
    later[40:, 60:] = indices[:8, :4]
    assert_same(all_pages(3)["in/a.gif"], luma(PALETTE[None])[0, np.stack([indices, later, later])])


def test_stored_frames_need_one_palette():
    indices = noise(HEIGHT, WIDTH, 1) >> 6
    patch = noise(8, 8, 1, seed=1) >> 6
    second = indices.copy()
    second[4:12, 2:10] = np.where(patch == 1, indices[4:12, 2:10], patch)
    third = second.copy()
    third[4:12, 2:10], third[0, 0] = 1, patch[0, 0]
    dot = patch[:1, :1].copy()
    frames = [(indices, 0, 0, 0, 0), (patch, 2, 4, 1, 1), (dot, 0, 0, 0, 0)]

    def indexed(alphas):
        tables = chunk(b"PLTE", PALETTE[:4].tobytes()), chunk(b"tRNS", bytes(alphas))
        return write("a.png", apng(frames, *tables, colour_type=3))

    middle = gif_frame(patch, 2, 4, PALETTE, transparency=1, disposal=2)
    for name in (
        indexed([255, 0]),
        write("a.gif", gif([gif_frame(indices), middle, gif_frame(dot)])),
    ):
        assert_same(table(name, "--stored"), counts(np.stack([indices, second, third])))
    refused("hist", indexed([255, 128]), "--stored", saying="mixes the colours")
    refused("hist", indexed([255, 255]), "--stored", saying="no index for a cleared area")
    write("a.gif", gif([gif_frame(indices), gif_frame(patch, palette=PALETTE[::-1])]))
    refused("hist", "a.gif", "--stored", saying="different palettes; leave out --stored")


def test_a_damaged_later_frame_is_an_error_when_it_is_reached():
    pillow_writes_each_kind()
    for path in Path("in").iterdir():
        file = path.read_bytes()
        at = len(file) * 2 // 3
        zeroed = write(f"zeroed{path.suffix}", file[:at] + bytes(400) + file[at + 400 :])
        for name in zeroed, write(f"cut{path.suffix}", file[:at]):
            refused("hist", name, saying=name)
            if path.suffix != ".webp":
                assert_same(gray(name), gray(str(path)))
    file = Path("in/png.png").read_bytes()
    starts = [at - 4 for at in range(len(file)) if file.startswith(b"fcTL", at)]
    refused("sum", write("a.png", file[: starts[3]]), saying="truncated")
    refused("sum", write("a.png", file[: starts[3]] + file[starts[4] :]), saying="not in sequence")
    frame = gif_frame(noise(HEIGHT, WIDTH, 1))
    refused("sum", write("a.gif", gif([frame, b"?" + frame[1:]])), saying="no known kind")


def test_a_tiny_file_of_vast_frames_is_refused():
    first, dot = np.zeros((1000, 1000, 4), np.uint8), np.zeros((1, 1, 4), np.uint8)
    frames = [(dot, 0, 0, 0, 0)] * 1001
    write("a.gif", gif([gif_frame(dot[..., 0])] * 1001, 1000, 1000))
    write("a.png", apng([(first, 0, 0, 0, 0), *frames[1:]]))
    write("a.webp", webp(frames, 1000, 1000, lossless=True))
    for name in "a.gif", "a.png", "a.webp":
        refused("hist", name, saying="1001 frames of 1000x1000 are past the limit")
        assert table(name, "--slice", "page=0").sum() == 10**6
    write("b.gif", gif([gif_frame(dot[..., 0])] * 65537, 1, 1))
    refused("hist", "b.gif", saying="past the limit of 65536 frames")


@not_sanitized
@pytest.mark.skipif(DEVICE != "cpu", reason="the driver maps memory of its own")
def test_memory_does_not_grow_with_the_frames():
    """The frames have 400 MB in all."""
    write("a.gif", gif([gif_frame(np.ones((1, 1), np.uint8))] * 100, 1000, 1000))
    assert table("a.gif", "-j", 1, limits={"DATA": 128 << 20}).sum() == 10**8


def test_the_images_of_a_netpbm_file_are_its_pages():
    images = [noise(30 + seed, 41, 1, seed=seed) for seed in range(3)]
    bits = Image.fromarray(images[0] > 99)
    file = b"".join(encoded(image, "PPM") for image in [*images, bits])
    assert info(write("a.pgm", file))["pages"] == 4
    assert_same(table("a.pgm"), sum(map(counts, [*images, np.asarray(bits.convert("L"))])))
    assert_same(gray("a.pgm", "--slice", "page=-2"), images[2])
    refused("hist", write("cut.pgm", file[:-9]), saying="truncated")
    floats = [(image / 256).astype("<f4") for image in images]
    write("a.pfm", b"".join(b"Pf\n41 %d\n-1\n" % len(f) + f[::-1].tobytes() for f in floats))
    assert_same(gray("a.pfm", "--slice", "page=1"), floats[1])
    assert run("stats", "a.pfm", "--json").lines[0]["sum"] == sum(f.sum(dtype="f8") for f in floats)
