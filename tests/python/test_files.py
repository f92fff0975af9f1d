"""read(), batches(), info() and files(), against Pillow, torchvision and the command."""

import gc
import io
import itertools
import json
import os
import pickle
import signal
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import grayhound
from libraries import ON_GPU, TORCH_DEVICE, need, on_gpu
from oracles import PROGRAM, ROOT

sys.path.append(str(ROOT / "tests/cli"))
from pillow_resize import (  # noqa: E402
    HAS_PILLOW_13,
    framed,
    random_box,
    random_framing,
    upright,
)

DEVICE = TORCH_DEVICE
ORDER = "auto" if HAS_PILLOW_13 else "horizontal"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
COUNT = 600 if ON_GPU else 60


def host(pixels):
    return pixels.cpu().numpy() if ON_GPU else pixels


def read(source, *args, **options):
    return host(grayhound.read(source, *args, device=DEVICE, **options))


def same(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)


def photo(random, least=30, most=400):
    size = tuple(int(side) for side in random.integers(least, most, 2))
    coarse = Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8)).resize(size)
    return Image.fromarray(np.asarray(coarse) ^ random.integers(0, 32, (*size[::-1], 3), np.uint8))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Nine in ten are JPEGs, of every orientation and sampling. Some are progressive or gray."""
    folder, random, names = tmp_path_factory.mktemp("photos"), np.random.default_rng(0), []
    for i in range(COUNT):
        exif = Image.Exif()
        exif[274] = 1 + i % 8
        image = photo(random, most=1500 if i % 50 == 7 else 400)
        if i % 10 == 9:
            image.convert(["RGBA", "P"][i // 10 % 2]).save(
                name := folder / f"{i:04}.png", exif=exif
            )
        else:
            coding = {"subsampling": i % 3, "progressive": i % 5 == 0, "quality": 60 + i % 40}
            image.convert("L" if i % 7 == 3 else "RGB").save(
                name := folder / f"{i:04}.jpg", exif=exif, **coding
            )
        names.append(str(name))
    return names


def expected_of(names, mode="RGB", **framing):
    return np.stack([framed(upright(name, mode), **framing) for name in names])


def test_whole_pictures_are_pillows(photos):
    for name in photos[:40]:
        same(read(name, "rgb"), np.asarray(upright(name, "RGB")))
        same(read(name, luma="pillow"), np.asarray(upright(name, "L")))


@pytest.mark.parametrize("seed", range(30))
def test_random_sizes_boxes_and_filters_give_pillows_pixels(photos, seed):
    random = np.random.default_rng(seed)
    framing = random_framing(random, has_one_size=True)
    names = photos[seed % 3 :: 3]
    boxes, flips = [random_box(random) for _ in names], random.random(len(names)) < 0.5
    mode, options = ("RGB", {"mode": "rgb"}) if seed % 4 else ("L", {"luma": "pillow"})
    options |= {name.replace("order", "resize_order"): value for name, value in framing.items()}
    found = list(grayhound.batches(names, 16, device=DEVICE, boxes=boxes, flips=flips, **options))
    each = zip(names, boxes, flips, strict=True)
    expected = [
        framed(upright(name, mode), box=box, flip=flip, **framing) for name, box, flip in each
    ]
    same(np.concatenate([host(batch.pixels) for batch in found]), np.stack(expected))
    if not framing["crop"]:
        assert sum(batch.decoded_on_gpu for batch in found) == (len(names) if ON_GPU else 0)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_a_models_input_has_torchvisions_bits(photos, dtype):
    torch = need("torch")
    transforms = need("torchvision").transforms
    steps = [transforms.Resize(64), transforms.CenterCrop((55, 70)), transforms.ToTensor()]
    pipeline = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])
    expected = torch.stack([pipeline(upright(name, "RGB")) for name in photos[:40]])
    actual = grayhound.read(
        photos[:40], "rgb", 64, (55, 70), transforms.InterpolationMode.BILINEAR, DEVICE,
        resize_order=ORDER, library="torch", out_dtype=getattr(torch, dtype),
        out_layout="chw", mean=MEAN, std=STD,
    )  # fmt: skip
    assert actual.device.type == DEVICE
    assert torch.equal(actual.cpu(), expected.to(getattr(torch, dtype)))


def test_halves_round_as_in_numpy(tmp_path):
    values = np.arange(0, 2**32, 65521, np.uint64)[: 256 * 256].astype(np.uint32).view(np.float32)
    values = np.where(np.isfinite(values), values, 1).reshape(256, 256)
    np.save(tmp_path / "a.npy", values)
    with np.errstate(over="ignore"):
        same(read(tmp_path / "a.npy", out_dtype="float16"), values.astype(np.float16))


def test_each_library_gets_its_own_arrays(photos, library):
    example = library.put(np.zeros(1))
    result = grayhound.read(photos[:12], "rgb", (9, 14), device=DEVICE, library=library.name)
    same(library.get(result, example), expected_of(photos[:12], resize="14x9"))


def test_out_is_written_and_checked(photos, strided_library):
    out = strided_library.put(np.zeros((5, 8, 8, 3), np.uint8))
    assert grayhound.read(photos[:5], "rgb", (8, 8), out=out) is out
    same(strided_library.fetch(out), expected_of(photos[:5], resize="8x8"))
    sizes = [
        len(batch.pixels)
        for batch in grayhound.batches(photos[:7], 5, mode="rgb", resize=(8, 8), out=out)
    ]
    assert sizes == [5, 2]
    same(strided_library.fetch(out)[:2], expected_of(photos[5:7], resize="8x8"))
    with pytest.raises(ValueError, match="of the shape"):
        grayhound.read(photos[:4], "rgb", (8, 8), out=out)
    with pytest.raises(ValueError, match="contiguous"):
        grayhound.read(photos[:5], "rgb", (8, 4), out=out[:, :, ::2])


def test_every_kind_of_source(photos, tmp_path):
    data = Path(photos[1]).read_bytes()
    with zipfile.ZipFile(tmp_path / "inner.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/b.jpg", data)
    with tarfile.open(tmp_path / "outer.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "inner.zip", "inner.zip")
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    odd.write_bytes(data)
    with open(photos[1], "rb") as file:
        sources = [data, bytearray(data), io.BytesIO(data), file, odd, tmp_path / "inner.zip"]
        sources += [f"{tmp_path}/inner.zip/a/b.jpg", f"{tmp_path}/outer.tar.gz/inner.zip/a/b.jpg"]
        same(read(sources, "rgb"), expected_of([photos[1]] * len(sources)))
    assert next(grayhound.batches(odd, 1)).names == [str(odd)]


def test_alpha_and_profiles_count_only_when_asked_for(tmp_path):
    pixels = np.random.default_rng(1).integers(0, 256, (20, 30, 4), np.uint8)
    Image.fromarray(pixels).save(name := tmp_path / "a.png")
    same(read(name, "rgb"), pixels[..., :3])
    blended = (pixels[..., :3].astype(int) * pixels[..., 3:] + 127) // 255
    same(read(name, "rgb", alpha="black"), blended.astype(np.uint8))
    profiles = Path("/usr/share/color/icc/ghostscript")
    for mode, profile in ("RGB", "a98.icc"), ("CMYK", "default_cmyk.icc"):
        image = Image.fromarray(pixels[..., :3]).convert(mode)
        image.save(name := tmp_path / "b.jpg", icc_profile=(profiles / profile).read_bytes())
        same(read(name, "rgb"), np.asarray(upright(name, "RGB")))
        subprocess.run(
            [PROGRAM, "gray", name, "--icc", "--resize", "9x", "-qo", tmp_path / "b.npy"],
            check=True,
        )
        # This process may have another version of the colour library than the command.
        assert (
            abs(read(name, icc=True, resize="9x") - np.load(tmp_path / "b.npy").astype(int)).max()
            <= 1
        )
        assert abs(read(name, "rgb", icc=True).astype(int) - read(name, "rgb")).max() > 10


@pytest.mark.parametrize("masks", [(), (0xF800, 0x7E0, 0x1F)])
def test_bmps_of_16_bits_a_pixel_are_widened_as_by_pillow(masks):
    fields = struct.pack(f"<3IHH6I{len(masks)}I", 40, 256, 256, 1, 16, len(masks), *[0] * 5, *masks)
    pixels = np.arange(65536, dtype="<u2").tobytes()
    data = (
        b"BM" + struct.pack("<3I", 14 + len(fields + pixels), 0, 14 + len(fields)) + fields + pixels
    )
    same(read(data, "rgb"), np.asarray(upright(io.BytesIO(data), "RGB")))


def test_deeper_pictures_are_scaled_and_keep_their_precision(tmp_path):
    levels = np.random.default_rng(2).integers(0, 65536, (20, 30), np.uint16)
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100000))
    Image.fromarray(levels).save(name := tmp_path / "a.png", pnginfo=linear)
    same(read(name), np.round(levels / 257).astype(np.uint8))
    same(read(name, "rgb", out_dtype="uint16"), np.dstack([levels] * 3))
    same(read(name, out_dtype=np.float32, out_layout="chw"), levels[None] / np.float32(65535))
    kelvin = np.linspace(250, 300, 600, dtype=np.float32).reshape(20, 30)
    np.save(name := tmp_path / "b.npy", kelvin)
    same(read(name, out_dtype="float32"), kelvin)
    assert abs(read(name) - (kelvin - 250) * 5.1).max() <= 0.501
    assert abs(read(name, range=(200, 455)) - (kelvin - 200)).max() <= 0.501
    np.save(name, np.dstack([kelvin, kelvin[::-1], kelvin * 0 + 275]))
    assert read(name, "rgb", range=(250, 300))[0, 0].tolist() == [0, 243, 128]


def shard(name, photos):
    with tarfile.open(name, "w:gz" if name.suffix == ".gz" else "w") as archive:
        for i, path in enumerate(photos):
            archive.add(path, Path(path).name)
            label = tarfile.TarInfo(Path(path).stem + ".cls")
            label.size = len(text := str(i).encode())
            archive.addfile(label, io.BytesIO(text))
    return name


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
@pytest.mark.filterwarnings("ignore:.*no picture had a label .txt")
def test_shards_give_their_images_and_labels_in_any_order(photos, tmp_path, suffix):
    shards = [shard(tmp_path / f"{i}.{suffix}", photos[20 * i : 20 * i + 20]) for i in range(2)]
    expected = expected_of(photos[:40], resize="12x12")
    options = {"mode": "rgb", "resize": (12, 12), "device": DEVICE, "labels": ["cls", "txt"]}

    def indices_of(sources=shards, **choice):
        found = []
        for batch in grayhound.batches(sources, 7, **options, **choice):
            same(host(batch.pixels), expected[batch.indices])
            assert [int(label) for label in batch.labels["cls"]] == [i % 20 for i in batch.indices]
            assert batch.labels["txt"] == [None] * len(batch)
            assert batch.names == [
                f"{shards[i // 20]}/{Path(photos[i]).name}" for i in batch.indices
            ]
            found += batch.indices
        return found

    everything = list(range(40))
    assert indices_of() == indices_of(tmp_path, containers=True) == everything
    assert (
        indices_of([f"{shards[i // 20]}/{Path(photos[i]).name}" for i in everything]) == everything
    )
    assert indices_of(drop_last=True) == everything[:35]
    assert indices_of(order=np.array([39, 0, 0, 21])) == [39, 0, 0, 21]
    shares = [indices_of(shuffle=5, shard=(rank, 3)) for rank in range(3)]
    assert (
        sorted(sum(shares, [])) == everything
        and shares[1] == indices_of(shuffle=5)[1::3] != everything[1::3]
    )


def test_a_folder_of_shards_is_opened_or_warned_of(photos, tmp_path):
    shard(tmp_path / "0.tar", photos[:3])
    assert len(next(grayhound.batches(tmp_path, 9, crop=4))) == 3
    assert grayhound.stats(grayhound.files(tmp_path, crop=4)).count == 48
    (tmp_path / "preview.jpg").write_bytes(Path(photos[0]).read_bytes())
    with pytest.warns(match="1 other file passed over; containers="):
        assert len(next(grayhound.batches(tmp_path, 9, crop=4))) == 1
    with pytest.warns(match="1 other file passed over; containers="):
        assert grayhound.stats(grayhound.files(tmp_path, crop=4)).count == 16


def test_labels_are_never_lost_in_silence(photos, tmp_path):
    bare = shard(tmp_path / "bare", photos[:3])
    options = {"crop": 4, "labels": "cls", "errors": "skip"}
    assert next(grayhound.batches(bare, 9, **options)).labels == {"cls": [b"0", b"1", b"2"]}
    with tarfile.open(bare) as archive:
        last_label = archive.getmembers()[-1].offset
    (cut := tmp_path / "cut.tar").write_bytes(bare.read_bytes()[: last_label + 100])
    batch = next(grayhound.batches(cut, 9, **options))
    assert batch.labels == {"cls": [b"0", b"1"]}
    assert [failure.name for failure in batch.failures] == [
        f"{cut}/{Path(photos[2]).name}",
        str(cut),
    ]


def test_a_label_that_no_picture_has_gets_a_warning(photos, tmp_path):
    name = shard(tmp_path / "0.tar", photos[:3])
    with pytest.warns(UserWarning) as told:
        list(grayhound.batches(name, 2, crop=4, labels=["cls", "clss"]))
    assert [str(each.message) for each in told] == ["grayhound: no picture had a label .clss"]


def test_masks_that_are_labels_are_no_pictures(tmp_path):
    for name in ("0.jpg", "0.seg.png"):
        Image.new("L", (8, 8)).save(tmp_path / name)
    batch = next(grayhound.batches(tmp_path, 9, labels="seg.png"))
    assert batch.labels == {"seg.png": [(tmp_path / "0.seg.png").read_bytes()]}


def test_an_endless_order_works_in_a_compressed_shard(photos, tmp_path):
    name = shard(tmp_path / "0.tar.gz", photos[:3])
    with grayhound.batches(name, 2, crop=4, order=itertools.cycle([2, 0, 1])) as batches:
        assert [next(batches).indices for _ in range(3)] == [[2, 0], [1, 2], [0, 1]]


def test_an_error_of_the_sources_comes_after_their_batches(photos):
    def sources():
        yield from photos[:7]
        raise KeyError("the index ends")

    batches = grayhound.batches(sources(), 2, crop=4)
    assert [next(batches).indices for _ in range(3)] == [[0, 1], [2, 3], [4, 5]]
    pytest.raises(KeyError, next, batches)


def test_an_endless_iterable_is_read_only_a_little_ahead(photos):
    taken = itertools.count()
    endless = (photos[next(taken) % 10] for _ in itertools.count())
    with grayhound.batches(endless, 10, resize=(4, 4), device=DEVICE) as batches:
        first, *others = itertools.islice(batches, 50)
    assert all(np.array_equal(host(other.pixels), host(first.pixels)) for other in others)
    assert next(taken) < 5000 and next(batches, None) is None


def test_bad_files_raise_or_are_left_out(photos, tmp_path):
    (cut := tmp_path / "cut.jpg").write_bytes(Path(photos[1]).read_bytes()[:-300])
    sources = [photos[0], cut, photos[2], tmp_path / "none.jpg", b"", b"text", photos[9]]
    options = {"mode": "rgb", "resize": (6, 6), "device": DEVICE}
    batches = grayhound.batches(sources, 2, **options)
    with pytest.raises(grayhound.FileError, match="truncated") as raised:
        next(batches)
    assert pickle.loads(pickle.dumps(raised.value)).name == str(cut)
    for _ in range(2):
        pytest.raises(grayhound.FileError, next, batches)
    assert next(batches).indices == [6]
    found = list(grayhound.batches(sources, 2, errors="skip", **options))
    assert [batch.indices for batch in found] == [[0], [2], [], [6]]
    assert [error.name for error in found[2].failures] == ["<bytes 4>", "<bytes 5>"]
    assert tuple(found[2].pixels.shape) == (0, 6, 6, 3)
    with pytest.warns(UserWarning, match="left out"):
        pixels = grayhound.read(sources, errors="skip", **options)
    same(host(pixels), expected_of([photos[0], photos[2], photos[9]], resize="6x6"))


@pytest.mark.parametrize(
    ("options", "error", "saying"),
    [
        ({}, ValueError, "pictures of one size.*crop="),
        ({"max_pixels": 10}, grayhound.FileError, "max_pixels= raises it"),
        ({"resize": 0}, ValueError, "resize=0: expected"),
        ({"filter": "cubic"}, ValueError, "bicubic"),
        ({"rezise": 5}, TypeError, "no option 'rezise'"),
        ({"in_place": True}, TypeError, "no option"),
        ({"icc": 0}, ValueError, "takes no value"),
        ({"out_dtype": "uint8", "mean": 0.5}, ValueError, "need a float"),
        ({"mean": MEAN}, ValueError, "one for each channel"),
        ({"boxes": [(0, 0, 50, 50)] * 2}, ValueError, "fractions"),
        ({"flips": [True]}, ValueError, "1 flips for 2"),
    ],
)
def test_wrong_arguments_are_named(photos, options, error, saying):
    with pytest.raises(error, match=saying):
        read(photos[:2], **options)


def command(*args):
    printed = subprocess.run([PROGRAM, *args, "--json"], capture_output=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def test_info_is_the_commands(photos):
    folder = Path(photos[0]).parent
    assert grayhound.info(folder) == command("info", folder)
    described = grayhound.info(Path(photos[5]).read_bytes())
    assert (described["width"], described["height"]) == upright(photos[5], "L").size


def test_the_measures_of_files_equal_those_of_their_pixels(photos):
    folder = Path(photos[0]).parent
    options = {"resize": 32, "crop": 24, "alpha": "drop", "device": DEVICE}
    pixels = expected_of(photos, resize="32", crop="24")
    channels = grayhound.files(folder, channels=True, depth=32, **options)
    expected = grayhound.stats(pixels / np.float32(255), [1, 99], axis=(0, 1, 2))
    actual = grayhound.stats(channels, percentiles=[1, 99])
    for column in ("count", "min", "max", "sum", "mean", "std", "p1", "p99"):
        same(getattr(actual, column), getattr(expected, column))
    halves = (
        grayhound.files(part, channels=True, depth=32, **options)
        for part in (photos[:9], photos[9:])
    )
    same(sum(map(grayhound.stats, halves)).std, expected.std)

    grays = expected_of(photos, "L", resize="32", crop="24").astype(np.int64)
    files = grayhound.files([Path(photos[0]).read_bytes(), *photos[1:]], luma="pillow", **options)
    same(grayhound.histogram(files), np.bincount(grays.ravel(), minlength=256))
    assert grayhound.sum(files) == grayhound.exact_sum(files) == grays.sum()
    same(grayhound.sum(files, axis="page"), grays.sum(0))
    same(grayhound.stats(files, axis=("page", "x")).max, grays.max((0, 2)))
    each = grayhound.files(photos, luma="pillow", per_file=True, **options)
    same(grayhound.stats(each, [50]).p50, np.median(grays, (1, 2)))
    assert grayhound.histogram(each, 8).shape == (COUNT, 8)


def test_the_measures_of_files_refuse_what_the_command_does(tmp_path):
    np.save(name := tmp_path / "a.npy", np.array([1e30, 1, -1e30, 5]))
    assert grayhound.sum(grayhound.files(name)) == 6
    with pytest.raises(ValueError, match="range='auto'"):
        grayhound.histogram(grayhound.files(name))
    assert grayhound.histogram(grayhound.files(name), 3, "auto").tolist() == [1, 2, 1]
    with pytest.raises(grayhound.FileError, match="b.npy"):
        grayhound.stats(grayhound.files([name, tmp_path / "b.npy"]))
    with pytest.warns(UserWarning, match="b.npy"):
        assert (
            grayhound.stats(grayhound.files([name, tmp_path / "b.npy"], errors="skip")).count == 4
        )


def threads():
    return len(os.listdir("/proc/self/task"))


def test_abandoned_iterators_leave_no_threads(photos):
    def abandon():
        next(grayhound.batches(photos * 20, 8, resize=(8, 8), device=DEVICE))

    abandon()
    gc.collect()
    before = threads()
    for _ in range(20):
        abandon()
    assert threads() <= before


def script(text, *args):
    done = subprocess.run(
        [sys.executable, "-c", text, DEVICE, *args], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_python_exits_while_batches_are_at_work_and_no_handler_is_installed(photos, tmp_path):
    np.save(large := tmp_path / "large.npy", np.zeros(1 << 20))
    text = """if True:
        import itertools, sys, threading, grayhound
        if sys.argv[1] == "cuda": import torch; torch.zeros(1, device="cuda")
        import numpy
        def caught(): return [line for line in open("/proc/self/status") if "SigCgt" in line]
        threading.Thread(target=int).start()
        before = caught()
        endless = itertools.cycle(sys.argv[3:])
        left = grayhound.batches(endless, 64, resize=(9, 9), device=sys.argv[1])
        next(left)
        grayhound.sum(grayhound.files(sys.argv[2]))
        print(before == caught())
    """
    assert script(text, large, *photos[:20]) == "True\n"


def test_ctrl_c_interrupts_a_read(photos):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for work in (
            lambda: grayhound.read(photos[7:8] * 100000, resize=(2, 2)),
            lambda: grayhound.stats(grayhound.files(photos[7:8] * 100000)),
        ):
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            pytest.raises(KeyboardInterrupt, work)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    same(read(photos[7], "rgb"), np.asarray(upright(photos[7], "RGB")))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_forked_workers_read_while_the_parent_does(photos, tmp_path):
    name = shard(tmp_path / "a.tar", photos[:20])
    expected = expected_of(photos[:1], resize="8x8")[0]
    running = grayhound.batches(itertools.repeat(name), 200, resize=(8, 8), device=DEVICE)
    read(photos[0])
    for _ in range(10):
        next(running)
        if (child := os.fork()) == 0:
            try:
                signal.alarm(30)
                same(grayhound.read(f"{name}/0000.jpg", "rgb", (8, 8)), expected)
                assert len(next(grayhound.batches(name, 5, crop=3))) == 5
                pytest.raises(RuntimeError, next, running)
                running.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    running.close()


def test_a_classifier_gives_the_logits_of_torchvisions_pipeline(photos):
    torch, timm, transforms = need("torch"), need("timm"), need("torchvision").transforms
    sys.path.append(str(ROOT / "samples"))
    import classify

    try:
        model = classify.load_model(DEVICE)
    except OSError as error:
        pytest.skip(f"timm {timm.__version__} cannot fetch the model: {error}")
    names = [ROOT / "samples/marbles.jpg", ROOT / "samples/marbles.png", *photos[:6]]
    steps = [
        transforms.Resize(256, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
    ]
    pipeline = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    with torch.inference_mode():
        expected = model(torch.stack([pipeline(upright(name, "RGB")) for name in names]).to(DEVICE))
    ((_, logits),) = classify.logits_of(model, names, DEVICE, ORDER)
    assert torch.equal(logits, expected) and expected.std() > 0.5


def free_megabytes(torch):
    torch.cuda.synchronize()
    return torch.cuda.mem_get_info()[0] >> 20


@on_gpu
def test_batches_use_the_callers_stream_and_never_wait_for_the_device(photos):
    torch = need("torch")
    options = {"mode": "rgb", "resize": (16, 16), "device": "cuda"}
    expected = expected_of(photos[:200], resize="16x16")
    busy, own = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(own):
        # The first use of a kernel, or of memory on a stream, may wait for the device.
        list(grayhound.batches(photos[:200], 20, **options))
    with torch.cuda.stream(busy):
        torch.cuda._sleep(6 * 10**9)
    with torch.cuda.stream(own):
        found = [batch.pixels.cpu() for batch in grayhound.batches(photos[:200], 20, **options)]
    assert not busy.query()
    same(torch.cat(found).numpy(), expected)
    # The pictures of a stream that lags must stay as they are until it has copied them.
    with torch.cuda.stream(busy):
        late = [batch.pixels for batch in grayhound.batches(photos[:200], 20, **options)]
    list(grayhound.batches(photos[200:], 20, **options))
    torch.cuda.synchronize()
    same(torch.cat(late).cpu().numpy(), expected)


@on_gpu
def test_batches_hold_less_than_a_gigabyte_and_give_it_back(tmp_path):
    torch = need("torch")
    photo(np.random.default_rng(3), 3000, 3001).save(name := tmp_path / "large.jpg")
    options = {"mode": "rgb", "resize": (512, 512), "device": "cuda"}
    out = torch.empty(16, 512, 512, 3, dtype=torch.uint8, device="cuda")
    next(grayhound.batches([name] * 16, 16, out=out, **options))
    before = least = free_megabytes(torch)
    for batch in grayhound.batches([name] * 1600, 16, out=out, **options):
        assert batch.decoded_on_gpu == 16
        least = min(least, free_megabytes(torch))
    assert 100 < before - least < 10**9 >> 20
    assert before - free_megabytes(torch) < 50


@on_gpu
def test_a_full_gpu_gives_an_error_and_then_works_again(photos):
    torch = need("torch")
    out = torch.empty(200, 400, 400, 3, dtype=torch.uint8, device="cuda")
    options = {"mode": "rgb", "resize": (400, 400), "out": out}
    next(grayhound.batches(photos, 200, **options))
    expected = out.clone()
    ballast = torch.empty((free_megabytes(torch) - 40) << 20, dtype=torch.uint8, device="cuda")
    with pytest.raises(RuntimeError, match="out of memory"):
        next(grayhound.batches(photos, 200, **options))
    del ballast
    torch.cuda.empty_cache()
    assert torch.equal(next(grayhound.batches(photos, 200, **options)).pixels, expected)


@on_gpu
def test_a_graph_can_be_captured_while_batches_work_ahead(photos):
    torch = need("torch")
    x = torch.ones(8, device="cuda")
    with grayhound.batches(itertools.cycle(photos), 2000, resize=(8, 8), device="cuda") as batches:
        next(batches)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(3000):
                x += 1
        assert len(next(batches)) == 2000
    graph.replay()
    assert x[0].item() == 3001
