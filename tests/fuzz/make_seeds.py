"""Write a folder of starting files for each fuzz target, from what the tests make."""

import sys

import cv2
import numpy as np

import makers

rgb = makers.noise(9, 17)
each = makers.one_of_each()
seeds = {
    "npy": [
        makers.npy(rgb),
        makers.npy(np.asfortranarray(rgb.astype(">f8")), (2, 0)),
        makers.npy(np.asfortranarray(np.ones((2, 3, 4, 3), "f2")), (3, 0)),
    ],
    "pnm": [each[name] for name in ("a.ppm", "plain.ppm", "a.pbm", "a.pfm")]
    + [b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 999\nENDHDR\n\0\1\0\2", b"P1 2 1 01"],
    "exif": [makers.exif(6)[6:], each["a.tif"]],
    "fortran": [makers.records(bytes(20), b"", bytes(6), longest=7)],
    "png": [
        each["a.png"],
        each["palette.png"],
        makers.png(makers.noise(4, 5, 2, np.uint16), filters=(2, 4)),
    ],
    "jpeg": [
        each["a.jpg"],
        each["progressive.jpg"],
        makers.jpeg(rgb, "422", "-restart", "1B"),
        makers.jpeg(rgb, "444", "-optimize"),
    ],
    "headers": [
        *each.values(),
        makers.dicom(rgb[:2, :2]),
        cv2.imencode(".jp2", np.zeros((32, 32), np.uint8))[1].tobytes(),
        cv2.imencode(".exr", np.zeros((2, 2), np.float32))[1].tobytes(),
    ],
}
for target, files in seeds.items():
    for number, data in enumerate(files):
        makers.write(f"{sys.argv[1]}/{target}/seed-{number}", data)
