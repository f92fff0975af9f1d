"""DICOM files have the values that pydicom shows after the modality transform."""

import io
import os
import shutil

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.pixel_data_handlers.util import (
    apply_color_lut,
    apply_modality_lut,
    apply_windowing,
    convert_color_space,
)

from dicom_maker import (
    anatomy,
    converted,
    data_set,
    holding,
    image,
    item,
    one_of_each_dicom,
    rescale,
    saved,
    voi_table,
    with_palette,
)
from makers import encoded, write
from program import assert_same, gray, info, needs_modules, not_sanitized, refused, run
from test_costs import MIB, peak_bytes

pytestmark = needs_modules

SHAPE = (3, 61, 75)
HOUNSFIELD = {"RescaleSlope": "1.25", "RescaleIntercept": "-1024"}


def by_pydicom(data):
    """The values, with the axes frame, y and x, and then colours if there are any."""
    read = pydicom.dcmread(io.BytesIO(data))
    values = read.pixel_array
    if read.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, read)
    elif read.PhotometricInterpretation.startswith("YBR_FULL"):
        values = convert_color_space(values, "YBR_FULL", "RGB")
    else:
        values = apply_modality_lut(values, read)
    return values if read.NumberOfFrames > 1 else values[np.newaxis]


def assert_values(data, expected, *options):
    """Compares every pixel's sum over the frames, and then every frame's figures."""
    name = write("a.dcm", data)
    expected = expected.astype(float)
    options = [*options, "--channels"] if expected.ndim == 4 else options
    run("stats", name, "--axis", "page", "--columns", "sum", "-o", "sums.npy", *options)
    found = np.load("sums.npy")
    np.testing.assert_allclose(found[..., :3] if found.ndim == 3 else found, expected.sum(0), 1e-12)
    rows = run("stats", name, "--per-page", "--json", *options).lines
    rows = [row for row in rows if row.get("channel", "g") == "g"]
    planes = expected[..., 1] if expected.ndim == 4 else expected
    np.testing.assert_allclose(
        [[float(row[key]) for key in ("min", "max", "sum")] for row in rows],
        [[plane.min(), plane.max(), plane.sum()] for plane in planes],
        rtol=1e-12,
    )


ENCODINGS = ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmcrle"]
LOSSLESS = ["dcmcjpeg +e1", "dcmcjpeg +el +sv 4 +fs 1 -ot", "dcmcjpls +fs 1", "gdcmconv --j2k"]


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 8), ("i2", 12), ("u2", 16)])
def test_gray_frames_in_every_lossless_form(dtype, bits):
    data = saved(image(anatomy(bits, SHAPE, dtype, bits), bits, **HOUNSFIELD))
    for command in [*ENCODINGS, *LOSSLESS, "gdcmconv --jpeg", "gdcmconv --jpegls"]:
        assert_values(converted(data, command), by_pydicom(data))


@pytest.mark.parametrize(("dtype", "planar"), [("u1", 0), ("u2", 1)])
def test_colour_frames_in_every_lossless_form(dtype, planar):
    data = saved(image(anatomy(3, (*SHAPE, 3), dtype), PlanarConfiguration=planar))
    # DCMTK's JPEG encoder garbles several frames in planes, and GDCM takes none.
    for command in [*ENCODINGS, *(["dcmcjpls"] if planar else LOSSLESS), "dcmcjpls +in"]:
        assert_values(converted(data, command), by_pydicom(data))


@pytest.mark.parametrize("dtype", ["i1", "u4", "i4", "f4", "f8", "?"])
def test_the_other_types(dtype):
    values = anatomy(4, SHAPE, dtype if dtype[0] in "iu" else "i2")
    values = values > 0 if dtype == "?" else (values / 7 if dtype[0] == "f" else values)
    values = values.astype(dtype)
    little = saved(image(values), uid.ImplicitVRLittleEndian)
    assert_values(little, by_pydicom(little))
    big = saved(image(values.byteswap()), uid.ExplicitVRBigEndian)
    assert_values(big, values)
    if dtype[0] in "iu":
        assert_values(converted(little, "dcmcrle"), values)


@pytest.mark.parametrize(
    ("dtype", "bits", "compress", "expand"),
    [
        ("u1", 8, "dcmcjpeg +eb", "dcmdjpeg"),
        ("u2", 12, "dcmcjpeg +ee", "dcmdjpeg"),
        ("u2", 12, "dcmcjpeg +ep", "dcmdjpeg"),
        ("u2", 16, "dcmcjpls +en", "dcmdjpls"),
        ("i2", 16, "gdcmconv --j2k --lossy -q 60", "gdcmconv --raw"),
    ],
)
def test_lossy_frames_equal_those_of_their_own_tools(dtype, bits, compress, expand):
    data = converted(saved(image(anatomy(5, SHAPE, dtype, bits), bits)), compress)
    assert_values(data, by_pydicom(converted(data, expand)))


def test_the_colours_of_a_jpeg_follow_its_markers_and_then_the_header():
    rgb = anatomy(6, (*SHAPE, 3), "u1")
    jpegs = [encoded(frame, "JPEG", subsampling=1) for frame in rgb]
    shown = np.array([np.asarray(Image.open(io.BytesIO(jpeg))) for jpeg in jpegs])
    for name in ("YBR_FULL_422", "RGB"):
        made = image(rgb, PhotometricInterpretation=name)
        assert_values(holding(made, jpegs, uid.JPEGBaseline8Bit, fragments=3), shown)

    # Slide scanners store RGB, and leave out the JFIF segment that would say YCbCr.
    jpeg = encoded(rgb[0], "JPEG", subsampling=0)
    (unconverted := Image.open(io.BytesIO(jpeg))).draft("YCbCr", None)
    data = holding(image(rgb[:1]), [jpeg[:2] + jpeg[20:]], uid.JPEGBaseline8Bit)
    assert_values(data, np.asarray(unconverted)[np.newaxis])


def test_every_pair_of_colour_differences():
    ybr = np.random.default_rng(7).integers(0, 256, (2, 256, 256, 3), "u1")
    ybr[..., 1], ybr[..., 2] = np.indices((256, 256))
    # pydicom's rounding of a green that lies half way depends on the BLAS that NumPy uses.
    green = (ybr[..., 1:] - 128.0) @ [0.114 * 1.772, 0.299 * 1.402] / 0.587
    ybr[abs(green % 1 - 0.5) < 3e-5] = 0
    data = saved(image(ybr, PhotometricInterpretation="YBR_FULL"))
    assert_values(data, by_pydicom(data))
    assert_values(converted(data, "dcmcrle"), by_pydicom(data))
    pairs = {"PhotometricInterpretation": "YBR_FULL_422", "PixelData": ybr[..., :2].tobytes()}
    data = saved(image(ybr, **pairs))
    assert_values(data, by_pydicom(data))


@pytest.mark.parametrize(("dtype", "high_bit"), [("u2", 9), ("i2", 9), ("u2", 15), ("i2", 12)])
def test_only_the_stored_bits_count(dtype, high_bit):
    values = anatomy(8, SHAPE, dtype, 10)
    mask = 1023 << high_bit - 9
    overlay = np.random.default_rng(8).integers(0, 65536, SHAPE) & ~mask
    words = (values.astype(int) << high_bit - 9 & mask | overlay).astype("u2").view(dtype)
    data = saved(image(words, 10, HighBit=high_bit))
    for command in ("dcmconv", "dcmcrle", "dcmcjpeg", "dcmcjpls +pr"):
        assert_values(converted(data, command), values)


@pytest.mark.parametrize("command", ["dcmconv +te", "dcmconv +ti -e", "dcmconv +tb"])
def test_the_rescale_of_functional_groups(command):
    stored = anatomy(9, SHAPE, "u2", 12)
    shared = {"SharedFunctionalGroupsSequence": [rescale("0.1", "-3")], **HOUNSFIELD}
    assert_values(converted(saved(image(stored, **shared)), command), stored * 0.1 - 3)

    groups = [rescale("1", "0"), item(), rescale("-2.5E1", "+4")]
    data = saved(image(stored, PerFrameFunctionalGroupsSequence=groups, **shared))
    values = np.array([stored[0], stored[1] * 0.1 - 3, stored[2] * -25.0 + 4])
    assert_values(converted(data, command), values)
    assert_values(data, values[2:], "--slice", "page=2:3")
    assert_values(data, stored, "--stored")
    total = run("stats", "a.dcm", "--json").lines[0]
    assert float(total["sum"]) == pytest.approx(values.sum(), rel=1e-12)

    data = saved(image(stored, PerFrameFunctionalGroupsSequence=groups[:1]))
    refused("stats", write("a.dcm", data), saying="fewer functional groups than frames")


@pytest.mark.parametrize(("dtype", "first", "kind"), [("u2", 500, "US"), ("i2", -1500, "SS")])
def test_a_modality_table(dtype, first, kind):
    table = item(ModalityLUTType="US")
    table.add_new("LUTDescriptor", kind, [3000, first, 16])
    table.add_new("LUTData", "US", np.random.default_rng(10).integers(0, 65536, 3000).tolist())
    data = saved(image(anatomy(10, SHAPE, dtype, 12), 12, ModalityLUTSequence=[table]))
    for command in ENCODINGS[:2]:
        assert_values(converted(data, command), by_pydicom(data))


def test_an_icon_does_not_describe_the_picture():
    stored = anatomy(11, SHAPE, "u2")
    icon = image(np.zeros((1, 4, 4), "u1"), **HOUNSFIELD)
    assert_values(saved(image(stored, IconImageSequence=[icon])), stored)


@pytest.mark.parametrize(
    ("index_type", "entries", "first", "entry_type"),
    [("u1", 256, 0, "u2"), ("u1", 200, 20, "u1"), ("u2", 65536, 0, "u2")],
)
def test_a_palette(index_type, entries, first, entry_type):
    indices = anatomy(12, SHAPE, index_type)
    bits = 8 * np.dtype(entry_type).itemsize
    tables = np.random.default_rng(12).integers(0, 2**bits, (3, entries), entry_type)
    data = saved(with_palette(image(indices), tables, entries, first, bits))
    for command in ENCODINGS[:2]:
        assert_values(converted(data, command), by_pydicom(data))
    assert_values(data, indices, "--stored")


def test_a_segmented_palette():
    indices = anatomy(13, SHAPE, "u1")
    # Each has a discrete segment, two linear ones, and a copy of the first two.
    tables = [
        np.array([0, 2, 10 * c, 900, 1, 99, 60001 + c, 1, 54, 7, 2, 2, 0, 0], "u2")
        for c in range(3)
    ]
    data = saved(with_palette(image(indices), tables, 256, segmented=True))
    assert_values(data, by_pydicom(data))


def test_frames_become_pages_and_a_stack():
    stored = anatomy(14, SHAPE, "u2")
    name = write("a.dcm", converted(saved(image(stored)), "dcmconv +td"))
    assert info(name)["pages"] == 3
    run("gray", name, "-o", "b.tif")
    assert_same(np.array([page.asarray() for page in tifffile.TiffFile("b.tif").pages]), stored)
    assert_same(gray(name), stored)
    assert_same(gray(name, "--slice", "page=2"), stored[2])


@pytest.mark.parametrize(
    "window",
    [
        {"WindowCenter": ["40", "900"], "WindowWidth": ["8", "2000"]},
        {"WindowCenter": "40", "WindowWidth": "8", "VOILUTFunction": "LINEAR_EXACT"},
        {"WindowCenter": "41.5", "WindowWidth": "1"},
    ],
)
def test_a_picture_shows_the_first_window(window):
    stored = anatomy(20, (1, 61, 75), "u2", 4) + 844
    made = image(stored, 12, **HOUNSFIELD, **window)
    levels = apply_windowing(by_pydicom(saved(made))[0], made)
    expected = (levels - levels.min()) / np.ptp(levels) * 255
    groups = [item(FrameVOILUTSequence=[item(**window)])]
    inverted = {"PhotometricInterpretation": "MONOCHROME1", **HOUNSFIELD}
    write("in/a.dcm", saved(made))
    write("in/b.dcm", saved(image(stored, 12, SharedFunctionalGroupsSequence=groups, **inverted)))
    run("gray", "in", "-o", "out", "--format", "png", "--depth", 8)
    assert abs(np.asarray(Image.open("out/a.png")) - expected).max() <= 0.51
    assert abs(255 - np.asarray(Image.open("out/b.png")) - expected).max() <= 0.51


def assert_shown(made, brightness):
    """Also as MONOCHROME1, which is inverted after the window."""
    for photometric, expected in (("MONOCHROME2", brightness), ("MONOCHROME1", 1 - brightness)):
        made.PhotometricInterpretation = photometric
        run("gray", write("a.dcm", saved(made)), "-o", "a.png", "--depth", 16, "--overwrite")
        assert abs(np.asarray(Image.open("a.png")) - expected * 65535).max() <= 0.501


def test_a_sigmoid_window():
    stored = np.arange(4096, dtype="u2").reshape(1, 64, 64)
    made = image(stored, 12, WindowCenter="2200", WindowWidth="150.5", VOILUTFunction="SIGMOID")
    assert_shown(made, apply_windowing(stored[0], made) / 4095)


@pytest.mark.parametrize(
    ("first", "bits", "transform"),
    [(700, 12, {}), (40_000, 8, {}), (-600, 16, {**HOUNSFIELD, "RescaleSlope": "2"})],
)
def test_a_voi_table_takes_the_place_of_a_missing_window(first, bits, transform):
    stored = np.arange(4096, dtype="u2").reshape(1, 64, 64) + max(first - 700, 0)
    entries = np.random.default_rng(bits).integers(0, 2**bits, 2500)
    tables = [voi_table(first, entries, bits), voi_table(0, entries[:9], bits)]
    made = image(stored, VOILUTSequence=tables, **transform)
    values = apply_modality_lut(stored[0], made).astype(int)
    # pydicom's apply_voi() keeps the indices in the entries' type, which cannot hold these.
    expected = entries.take(values - first, mode="clip") / (2**bits - 1)
    assert_shown(made, expected)
    assert_values(saved(made), values[None].astype("f8" if transform else "u2"))
    groups = [item(FrameVOILUTSequence=[item(VOILUTSequence=tables)])]
    assert_shown(image(stored, PerFrameFunctionalGroupsSequence=groups, **transform), expected)


def test_a_window_goes_before_a_voi_table_and_a_short_table_counts_as_none():
    stored = np.arange(4096, dtype="u2").reshape(1, 64, 64)
    table = voi_table(0, np.arange(100), 8)
    window = {"WindowCenter": "2048", "WindowWidth": "4096"}
    assert_shown(image(stored, VOILUTSequence=[table], **window), stored[0] / 4095)
    table.LUTDescriptor = [3000, 0, 16]
    assert_shown(image(stored, VOILUTSequence=[table]), stored[0] / 4095)


def test_frames_beyond_the_stated_number_count():
    stored = anatomy(15, SHAPE, "u1")
    assert_values(saved(image(stored, NumberOfFrames=2)), stored)
    assert "more frames" in run("stats", "a.dcm").err


@not_sanitized
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_memory_holds_about_one_frame(syntax):
    def peak(frames):
        return peak_bytes("stats", write("a.dcm", saved(image(frames), syntax)))

    frames = np.zeros((60, 512, 512), "u2")
    assert peak(frames) < peak(frames[:2]) + 10 * MIB


def test_files_are_found_by_their_content():
    stored = anatomy(16, SHAPE, "u2")
    whole = saved(image(stored))
    syntaxes = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
    files = [whole, whole[128:], whole[132:], *(saved(image(stored), s, True) for s in syntaxes)]
    files.append(saved(image(stored.byteswap()), uid.ExplicitVRBigEndian, bare=True))
    for number, data in enumerate(files):
        assert run("sum", "-", stdin=data).out == f"{stored.sum()}\n"
        write(f"study/IM{number}", data)
        write(f"study/1.2.840.113619.{number}", data)
    record = item(DirectoryRecordType="IMAGE", IconImageSequence=[image(stored[:1])])
    others = {
        "DICOMDIR": data_set(uid.MediaStorageDirectoryStorage, DirectoryRecordSequence=[record]),
        "report.dcm": data_set(uid.BasicTextSRStorage),
        "spectrum.dcm": data_set(uid.MRSpectroscopyStorage, Rows=1, SpectroscopyData=bytes(8)),
    }
    for name, made in others.items():
        refused("stats", write(f"study/{name}", saved(made)), saying="holds no picture")
    archives = [shutil.make_archive("study", kind, "study") for kind in ("zip", "gztar")]
    for source in ("study", *archives):
        total = run("stats", source, "--json", "--require-finite").lines[0]
        assert int(total["sum"]) == 2 * len(files) * stored.sum()
    run("gray", "study", "-o", "out")
    assert len(os.listdir("out")) == 2 * len(files)

    # An image that is cut before its size is no object without pixels.
    write("study/cut", whole[: whole.index(b"\x28\0\2\0US")])
    assert "study/cut: " in run("stats", "study", code=1).err


def test_a_deflated_file_in_a_pipe_does_not_hide_the_next():
    data = saved(image(anatomy(17, SHAPE, "u1")), uid.DeflatedExplicitVRLittleEndian)
    assert run("sum", "-", stdin=data).err == ""
    refused("sum", "-", stdin=data * 2, saying="several images")


def test_what_cannot_be_read_is_named():
    stored = anatomy(18, SHAPE, "u1")
    frames = [encoded(frame, "JPEG") for frame in stored]
    tiled = encoded(stored[0], "JPEG2000", tile_size=(32, 32), no_jp2=True)
    without_tile = tiled[: tiled.rindex(b"\xff\x90\0\x0a")] + b"\xff\xd9"
    files = {
        "video": holding(image(stored), frames, uid.MPEG4HP41),
        "too short": holding(image(stored), frames[:2], uid.JPEGBaseline8Bit),
        "piece missing": holding(image(stored[:1]), [without_tile], uid.JPEG2000),
        "CMYK DICOM": saved(image(stored, PhotometricInterpretation="CMYK")),
        "RescaleSlope": saved(image(stored, **HOUNSFIELD)).replace(b"1.25", b"1,25"),
        "lookup tables": saved(with_palette(image(stored), np.zeros((3, 100), "u2"), 256)),
    }
    for saying, data in files.items():
        refused("stats", write("a.dcm", data), saying=saying)
    refused("stats", write("a.jp2", without_tile), saying="tiles is missing")


def test_damage_is_an_error_in_our_own_words():
    rng = np.random.default_rng(19)
    for kind, whole in enumerate(one_of_each_dicom().values()):
        # The last bytes of a deflated file come after all its pixels.
        for size in rng.integers(0, len(whole) - 8, 20):
            write(f"cut/{kind}-{size}.dcm", whole[:size])
        for number in range(60):
            data = bytearray(whole)
            for at in rng.integers(0, len(data), rng.integers(1, 4)):
                data[at : at + 1] = bytes([rng.choice([0, 255, rng.integers(256)])])
            write(f"changed/{kind}-{number}.dcm", data)
    options = ["--per-file", "--json", "-q", "--max-pixels", 10**6]
    for folder in ("cut", "changed"):
        names = sorted(f"{folder}/{name}" for name in os.listdir(folder))
        result = run("stats", *names, *options, code=1)
        failed = {line.split(": ")[1] for line in result.err.splitlines()}
        assert all(line.startswith(f"grayhound: {folder}/") for line in result.err.splitlines())
        read = {row["file"] for row in result.lines if "error" not in row}
        assert failed | read == set(names) and not failed & read
        assert bool(read) == (folder == "changed")
