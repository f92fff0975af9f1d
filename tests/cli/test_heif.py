"""How the items of a HEIC or AVIF make a picture. The coded tiles are libheif's and libavif's."""

import random
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from heif_maker import (
    Essential,
    alpha_of,
    box,
    coded,
    container,
    crop_of,
    decode,
    encode,
    full_box,
    grid,
    having,
    identity,
    size_of,
    tool,
)
from makers import exif, luma, noise, png, scene, write
from program import assert_same, gray, info, needs_modules, refused, run

pytestmark = needs_modules
both_kinds = pytest.mark.parametrize("kind", ["heic", "avif"])

TILE = noise(64, 64, 1)
MASK = noise(64, 64, 1, seed=7)
TURNS = {
    "left": (Essential(box(b"irot", b"\1")), np.rot90),
    "half": (Essential(box(b"irot", b"\2")), lambda a: np.rot90(a, 2)),
    "right": (Essential(box(b"irot", b"\3")), lambda a: np.rot90(a, 3)),
    "flip": (Essential(box(b"imir", b"\0")), np.flipud),
    "flop": (Essential(box(b"imir", b"\1")), np.fliplr),
}
LEFT, HALF = TURNS["left"][0], TURNS["half"][0]


def cropped(pixels, left, top, width, height):
    """The property, and its result."""
    rows, columns = pixels.shape[:2]
    x, y = left + (width - columns) / 2, top + (height - rows) / 2
    return crop_of(width, height, x, y), pixels[top : top + height, left : left + width]


def transformed(pixels, rng, side=None):
    """Properties for a random crop and random turns in any order, and their result."""
    steps = ["crop", rng.choice(["left", "half", "right", ""]), rng.choice(["flip", "flop", ""])]
    properties = []
    for step in filter(None, rng.sample(steps, 3)):
        if step == "crop":
            height, width = (side or rng.randint(n * 3 // 4, n) for n in pixels.shape[:2])
            top, left = (rng.randint(0, n) for n in np.subtract(pixels.shape[:2], (height, width)))
            each, pixels = cropped(pixels, left, top, width, height)
        else:
            each, pixels = TURNS[step][0], TURNS[step][1](pixels)
        properties.append(each)
    return properties, pixels


def with_alpha(name):
    return gray(name, "--alpha", "keep")


@both_kinds
@pytest.mark.parametrize("threads", [1, 3])
def test_a_grid_goes_by_the_order_of_its_references_and_is_trimmed(kind, threads):
    pixels = [noise(64, 64, 1, seed=seed) for seed in range(4)]
    order = [3, 0, 2, 2, 1, 0]
    items = [grid(2, 3, 131, 99), *(coded(each, kind) for each in pixels)]
    name = write(f"a.{kind}", container(items, [(b"dimg", 1, *(i + 2 for i in order))]))
    whole = np.block([[pixels[i] for i in row] for row in (order[:3], order[3:])])
    assert_same(gray(name, "-j", threads), whole[:99, :131])


@both_kinds
def test_transforms_apply_in_their_order_and_exif_not_again(kind):
    tile, tags = coded(TILE, kind), (b"Exif", b"\0\0\0\6" + exif(6), [])
    for seed in range(8):
        properties, expected = transformed(TILE, random.Random(seed))
        write(f"a.{kind}", container([having(tile, *properties), tags], [(b"cdsc", 2, 1)]))
        run("gray", f"a.{kind}", "-o", "b.png")
        assert_same(np.asarray(Image.open("b.png")), expected)
        assert Image.open("b.png").getexif()[274] == 1


def derived_file(tile, mask, rng):
    """An identity item of a grid, and its gray and alpha. Each item has transforms of its own, and
    the alpha belongs to the last three tiles."""
    items, links, cells = [None, None], [(b"dimg", 1, 2), (b"dimg", 2, 3, 4, 5, 6)], []
    masks = []
    for number in range(3, 7):
        properties, colour = transformed(TILE, rng, 51)
        items.append(having(tile, *properties))
        alpha = np.full_like(colour, 255)
        if number > 3:
            properties, alpha = transformed(MASK, rng, 51)
            masks.append(having(alpha_of(mask), *properties))
            links.append((b"auxl", number + 3, number))
        cells.append(np.dstack([colour, alpha]))
    whole = np.vstack([np.hstack(cells[:2]), np.hstack(cells[2:])])[:97, :100]
    properties, whole = transformed(whole, rng)
    items[1] = grid(2, 2, 100, 97, *properties)
    properties, shown = transformed(whole, rng)
    items[0] = identity(*whole.shape[1::-1], *properties)
    return container(items + masks, links), shown


@both_kinds
def test_tiles_inputs_and_alpha_have_transforms_of_their_own(kind):
    tile, mask = coded(TILE, kind), coded(MASK, kind)
    for seed in range(25):
        file, expected = derived_file(tile, mask, random.Random(seed))
        assert_same(with_alpha(write(f"a.{kind}", file)), expected)
    assert run("gray", f"a.{kind}", "-o", "b.png").err == ""


@both_kinds
def test_the_primary_images_alpha_has_transforms_of_its_own(kind):
    tile, mask = coded(TILE, kind), alpha_of(coded(MASK, kind))
    for seed in range(8):
        rng = random.Random(seed)
        (first, colour), (second, alpha) = transformed(TILE, rng, 40), transformed(MASK, rng, 40)
        items = [having(tile, *first), having(mask, *second)]
        name = write(f"a.{kind}", container(items, [(b"auxl", 2, 1)]))
        assert_same(with_alpha(name), np.dstack([colour, alpha]))


def test_alpha_without_transforms_is_read_as_its_formats_library_means_it():
    items = [having(coded(TILE), HALF), alpha_of(coded(MASK))]
    name = write("a.heic", container(items, [(b"auxl", 2, 1)]))
    assert_same(with_alpha(name), np.dstack([np.rot90(TILE, 2), MASK]))
    assert_same(with_alpha(name)[..., 1], decode(name)[..., -1])
    pixels = noise(40, 40, 4)
    encode("a.avif", pixels, "--lossless", "--irot", 1)
    assert_same(with_alpha("a.avif"), np.rot90(np.dstack([luma(pixels[..., :3]), pixels[..., 3]])))


@pytest.mark.parametrize("width", [128, 192])
def test_the_transforms_that_avifenc_copies_from_a_grid_to_its_tiles_apply_once(width):
    pixels = noise(128, width, 4)
    options = "--lossless --grid 2x2 --crop 4,6,100,80 --irot 3 --imir 1"
    encode("a.avif", pixels, *options.split())
    whole = np.dstack([luma(pixels[..., :3]), pixels[..., 3]])
    assert_same(with_alpha("a.avif"), np.fliplr(np.rot90(whole[6:86, 4:104], 3)))


@pytest.mark.parametrize("kind, options", [("heic", "-q 80"), ("avif", "-y 420 -d 10")])
def test_a_crop_of_a_tile_may_part_pixels_that_share_their_chroma(kind, options):
    tile = coded(noise(64, 64), kind, options)
    whole = gray(write(f"a.{kind}", container([tile])), "--weights", "0,0,1")
    (first, left), (second, right) = cropped(whole, 1, 3, 33, 33), cropped(whole, 5, 2, 33, 33)
    items = [grid(1, 2, 66, 33), having(tile, first), having(tile, second, LEFT)]
    name = write(f"a.{kind}", container(items, [(b"dimg", 1, 2, 3)]))
    assert_same(gray(name, "--weights", "0,0,1"), np.hstack([left, np.rot90(right)]))


@both_kinds
def test_an_unknown_essential_property_is_an_error_where_the_picture_needs_it(kind):
    tile = coded(TILE, kind)
    items = [identity(64, 64), grid(1, 1, 64, 64), tile, alpha_of(tile), tile]
    links = [(b"dimg", 1, 2), (b"dimg", 2, 3), (b"auxl", 4, 1), (b"thmb", 5, 1)]

    def file_with(index, unknown):
        changed = [*items[:index], having(items[index], unknown), *items[index + 1 :]]
        return write(f"a.{kind}", container(changed, links))

    for index in range(4):
        name = file_with(index, Essential(box(b"wxyz", b"\1")))
        refused("gray", name, "-o", "b.png", saying="essential property 'wxyz'")
        assert_same(with_alpha(file_with(index, box(b"wxyz", b"\1"))), np.dstack([TILE, TILE]))
    assert_same(with_alpha(file_with(4, Essential(box(b"wxyz")))), np.dstack([TILE, TILE]))


@both_kinds
def test_items_that_make_no_picture_are_an_error(kind):
    tile = coded(TILE, kind)
    small = having(tile, crop_of(32, 32, 0, 0))
    for items, links, words in [
        ([identity(64, 64), identity(64, 64), tile], [(1, 2), (2, 1)], "derived from itself"),
        ([identity(64, 64), tile], [], "one input"),
        ([grid(1, 1, 64, 64), grid(1, 1, 64, 64), tile], [(1, 2), (2, 3)], "inside a grid"),
        ([grid(1, 2, 96, 32), tile, small], [(1, 2, 3)], "differ in size"),
        ([grid(1, 2, 65, 32), small], [(1, 2, 2)], "do not cover"),
        ([grid(1, 2, 128, 64), tile], [(1, 2)], "number of tiles"),
        ([(b"iovl", bytes(18), identity(64, 64)[2]), tile], [(1, 2)], "type 'iovl'"),
    ]:
        name = write(f"a.{kind}", container(items, [(b"dimg", *link) for link in links]))
        refused("hist", name, saying=words)


def test_tiles_that_a_crop_hides_count_against_max_pixels():
    tile = having(coded(np.zeros((1024, 1024), np.uint8), "avif"), crop_of(2, 2, 0, 0))
    write("a.avif", container([grid(200, 200, 400, 400), tile], [(b"dimg", 1, *[2] * 40_000)]))
    refused("hist", "a.avif", saying="--max-pixels")


def test_the_primary_image_is_taken_and_the_others_are_named():
    other = coded(255 - TILE)
    depth = having(other, full_box(b"auxC", b"urn:mpeg:hevc:2015:auxid:2\0"))
    gain = having(other, full_box(b"auxC", b"urn:com:apple:photo:2020:aux:hdrgainmap\0"))
    # Since iOS 18, an iPhone's auxiliary images also belong to a tone-mapped version.
    toned = (b"tmap", bytes(62), identity(64, 64)[2])
    links = [(b"auxl", 3, 2, 6), (b"auxl", 4, 2), (b"thmb", 5, 2), (b"dimg", 6, 2, 4)]
    write("a.heic", container([other, coded(TILE), depth, gain, other, toned], links, primary=2))
    assert_same(gray("a.heic"), TILE)
    notes = run("gray", "a.heic", "-o", "b.png").err
    assert notes.count("\n") == 3 and info("a.heic")["pages"] == 2
    assert all(words in notes for words in ("depth map", "gain map", "only the first"))


def test_an_animation_keeps_its_alpha_and_turn_with_or_without_a_still_image():
    frames = [write(f"{i}.png", png(noise(16, 24, 4, seed=i))) for i in range(3)]
    tool("avifenc", "-s", 10, "--lossless", "--irot", 1, *frames, "a.avif")
    first = noise(16, 24, 4, seed=0)
    expected = np.rot90(np.dstack([luma(first[..., :3]), first[..., 3]]))
    write("b.avif", Path("a.avif").read_bytes().replace(b"meta", b"free", 1))
    for name in ("a.avif", "b.avif"):
        assert_same(with_alpha(name), expected)
        assert info(name)["pages"] == 3


def test_an_avif_that_has_its_colour_tags_only_in_the_av1_stream():
    pixels = scene(64, 64)
    options = "-y 444 -r limited --cicp 9/16/9 --min 0 --max 0"
    write("a.avif", container([coded(pixels, "avif", options)]))
    assert_same(gray("a.avif"), gray("tile.avif"))
    notes = run("gray", "a.avif", "-o", "b.png").err
    assert notes != "" and notes == run("gray", "tile.avif", "-o", "b.png").err.replace(
        "tile.", "a."
    )


def test_the_selected_layer_of_a_progressive_avif_is_shown():
    # libavif 1.4 coded this gray ramp of 16 by 16 in three layers, of quality 0, 20 and 50.
    stream = bytes.fromhex(
        "12000a0d002701018080404067fe6d7c9532161000f607ff8b3f00bff7f62dc83fc83cdeb9b1d9529436081d"
        "30038040000006de034d0a0da0001af0bd2521cd5a54b4170c62ac5a7036102b30058040000006c801a68a04"
        "a0001e3b336fa06f2def09a7328312165b37ed7308ad1afbd0bf50cf2ba099"
    )
    depth = full_box(b"pixi", b"\1\x08")
    item = b"av01", stream, [Essential(box(b"av1C", b"\x81\0\x1c\0")), size_of(16, 16), depth]
    seen = set()
    for selectors in [[], [b"lsel\xff\xff"], [b"lsel\0\0"], [b"lsel\0\1"], [b"a1op\1"]]:
        properties = (Essential(box(each[:4], each[4:])) for each in selectors)
        pixels = gray(write("a.avif", container([having(item, *properties)])))
        assert_same(pixels, np.atleast_3d(decode("a.avif"))[..., 0])
        seen.add(pixels.tobytes())
    assert len(seen) == 3
    write("a.avif", container([having(item, Essential(box(b"lsel", b"\0\3")))]))
    refused("hist", "a.avif", saying="damaged AVIF")


@pytest.mark.parametrize(
    "options", ["--lossless", "--lossless --grid 2x2", "--min 0 --max 0 -y 420"]
)
def test_in_place_keeps_a_lossless_avif_lossless(options):
    expected = with_alpha(encode("a.avif", noise(128, 192, 4), *options.split()))
    run("gray", "a.avif", "--in-place")
    assert info("a.avif")["channels"] == 2
    assert_same(decode("a.avif")[..., ::3], expected)


@pytest.mark.parametrize("quantiser", [8, 24, 50])
def test_in_place_keeps_the_quantiser_of_a_lossy_avif(quantiser):
    options = "--min", quantiser, "--max", quantiser
    before = gray(encode("a.avif", scene(200, 300), *options))
    size = Path("a.avif").stat().st_size
    run("gray", "a.avif", "-o", "b.avif", "--quality", 100 - round(quantiser * 100 / 63))
    run("gray", "a.avif", "--in-place")
    assert_same(gray("a.avif"), gray("b.avif"))
    assert (gray("a.avif") != before).any() and Path("a.avif").stat().st_size < size


def test_in_place_keeps_the_size_of_an_avif_whose_blocks_have_their_own_quantisers():
    """libavif 1.4 writes such files by default."""
    options = "-s 6 --min 0 --max 63 -a end-usage=q -a cq-level=20 -a deltaq-mode=3"
    size = Path(encode("a.avif", scene(200, 300), *options.split())).stat().st_size
    run("gray", "a.avif", "--in-place")
    assert 0.9 * size < Path("a.avif").stat().st_size < 1.2 * size


@both_kinds
def test_no_thumbnail_reaches_an_output(kind):
    preview = coded(noise(64, 64), kind, {"heic": "-q 50", "avif": "-y 420"}[kind])
    Image.fromarray(noise(32, 32)).save("small.jpg")
    jpeg = Path("small.jpg").read_bytes()
    # The main directory names the maker, and links to one that locates the JPEG.
    tiff = struct.pack("<2sHIHHHI4sI", b"II", 42, 8, 1, 271, 2, 4, b"Mak\0", 26)
    tiff += struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(jpeg), 0) + jpeg
    picture = coded(scene(64, 64), kind, {"heic": "-q 90", "avif": "-y 444"}[kind])
    items = [picture, preview, (b"Exif", bytes(4) + tiff, [])]
    name = write(f"a.{kind}", container(items, [(b"thmb", 2, 1), (b"cdsc", 3, 1)]))
    outputs = [f"b.{extension}" for extension in ("avif", "jxl", "jpg", "png", "webp", "tif")]
    for output in outputs:
        run("gray", name, "-o", output)
    if kind == "avif":
        run("gray", name, "--in-place")
        outputs.append(name)
    for output in outputs:
        data = Path(output).read_bytes()
        assert b"Mak\0" in data
        assert preview[1][-40:] not in data and jpeg[-40:] not in data
