"""Seeded JPEGs of every size, sampling, quality and scan script, and damage to them."""

import struct
import subprocess
import tempfile

import numpy as np

from makers import encoded, exif, jpeg, noise, scene, segment, with_segments

SAMPLINGS = [
    *("1x1", "2x1", "2x2", "1x2") * 3,
    *("4x1", "1x4", "3x1", "1x3", "4x2", "2x4", "3x2"),
    *("2x2,2x1,1x2", "2x1,2x1,2x1", "1x1,2x2,2x2", "2x2,1x1,2x2", "4x1,2x1,1x1", "1x4,1x2,1x1"),
]


def picture(random, longest):
    """Flat areas matter too: in them, a decoder that is out of step can stay so."""
    height, width = (round(longest ** random.random() ** 0.5) for _ in range(2))
    seed = int(random.integers(1 << 30))
    kind = random.integers(8)
    if kind == 0:
        return noise(height, width, seed=seed)
    pixels = scene(height, width, seed)
    if kind == 1:
        pixels[height // 8 :] = random.integers(256, size=3)
    return pixels


def groups(random, components):
    cuts = [i for i in range(1, components) if random.random() < 0.4]
    return [",".join(map(str, part)) for part in np.split(np.arange(components), cuts)]


def progressive_script(random, components):
    """Each chain of scans keeps its order, and the chains are shuffled into each other."""
    top = int(random.integers(4))
    first = [f"{group}: 0 0 0 {top};" for group in groups(random, components)]
    chains = [
        [
            f"{group}: 0 0 {bit} {bit - 1};"
            for bit in range(top, 0, -1)
            for group in groups(random, components)
        ]
    ]
    for component in range(components):
        edges = [1, *sorted(set(random.integers(2, 64, random.integers(4)))), 64]
        # The bands may be refined apart, and then together.
        shared = int(random.integers(3))
        chain = []
        for start, end in zip(edges, edges[1:], strict=False):
            top = shared + int(random.integers(3))
            band = f"{component}: {start} {end - 1}"
            chain += [f"{band} 0 {top};", *(f"{band} {b} {b - 1};" for b in range(top, shared, -1))]
        chains.append(chain + [f"{component}: 1 63 {b} {b - 1};" for b in range(shared, 0, -1)])
    turns = random.permutation([i for i, chain in enumerate(chains) for _ in chain])
    return first + [chains[i].pop(0) for i in turns]


def random_jpeg(seed, longest=400, spaces=("", "", "", "", "-grayscale", "-rgb")):
    random = np.random.default_rng(seed)
    space = str(random.choice(spaces))
    components = 1 if space == "-grayscale" else 3
    quality = random.choice([random.integers(3, 101), random.integers(70, 101)])
    options = [*space.split(), "-quality", str(quality), "-sample", random.choice(SAMPLINGS)]
    if random.random() < 0.5:
        options.append("-optimize")
    if random.random() < 0.3:
        options += ["-restart", random.choice(["1B", "2B", "7B", "100B", "1", "3"])]
    with tempfile.NamedTemporaryFile("w") as script:
        kind = random.integers(6)
        if kind == 0:
            options.append("-progressive")
        elif kind < 4:
            sequential = [f"{group};" for group in groups(random, components)]
            scans = sequential if kind == 1 else progressive_script(random, components)
            print(*scans, file=script, flush=True)
            options += ["-scans", script.name]
        source = encoded(picture(random, longest), "PPM")
        data = subprocess.run(
            ["cjpeg", *options], input=source, capture_output=True, check=True
        ).stdout
    tags = exif(int(random.choice([1, random.integers(1, 9)])))
    return data[:2] + b"\xff\xe1" + struct.pack(">H", len(tags) + 2) + tags + data[2:]


def large_jpegs():
    """A photo of over 1 MiB, whose scan begins early, after 1 MiB, and after 16 MiB."""
    photo = jpeg(noise(1000, 1000), "444")
    comment = segment(0xFE, bytes(65000))
    return {f"{count}.jpg": with_segments(photo, comment * count) for count in (0, 20, 270)}


def damaged(data, random):
    """Flipped bits often decode without complaint, and some to values that no picture has."""
    at = int(random.integers(data.index(b"\xff\xdb"), len(data)))
    size = int(2 ** random.uniform(0, 9))
    match random.integers(10):
        case 0:
            return data[:at] + data[-2:] * int(random.integers(2))
        case 1:
            return data[:at] + data[at + size :]
        case 2:
            return data[:at] + bytes(size) + data[at + size :]
        case 3:
            return data[:at] + random.bytes(size) + data[at:]
        case 4:
            # In the header of a scan, or the table before it.
            scans = [i for i in range(len(data) - 16) if data[i : i + 2] == b"\xff\xda"]
            at = int(random.choice(scans or [at]) + random.integers(-30, 14)) % len(data)
    return data[:at] + bytes([data[at] ^ 1 << int(random.integers(8))]) + data[at + 1 :]
