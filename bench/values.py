"""Time masked and scaled NetCDF variables against their bare stored numbers."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

import timing
from datasets import Datasets

SHAPE = (128, 721, 1440)
FILL = -32767
# The stored type, and the attributes, of each kind of variable.
KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "f32, a fill": ("f4", {"_FillValue": np.float32(FILL)}),
    "f32, two fills": ("f4", {"_FillValue": np.float32(1e20), "missing_value": np.float32(FILL)}),
    "f32, a valid range": ("f4", {"valid_range": np.array([-30000, 30000], "f4")}),
    "i16, a fill": ("i2", {"missing_value": np.int16(FILL)}),
    "i16, a valid range": ("i2", {"valid_range": np.array([-30000, 30000], "i2")}),
    "i16, a fill and a scale in f32": (
        "i2",
        {"missing_value": np.int16(FILL), "scale_factor": np.float32(0.013), "add_offset": 273.0},
    ),
    "i16, a fill and a scale in f64": (
        "i2",
        {"missing_value": np.int16(FILL), "scale_factor": 0.013, "add_offset": 273.15},
    ),
}
COMMANDS = (["sum"], ["stats"], ["hist", "--range=-20000:20000"])


def variable(data: Datasets, name: str, deflated: bool) -> Path:
    """A smooth field with noise, of which the continents, about a third, hold the fill value."""
    dtype, attributes = KINDS[name]

    def make(path: Path) -> None:
        y, x = np.ogrid[: SHAPE[1], : SHAPE[2]]
        step = 15000 * np.cos(y / 230) + np.random.default_rng(0).normal(0, 300, SHAPE[1:])
        step[np.sin(x / 70) * np.sin(y / 50) > 0.2] = FILL
        with netCDF4.Dataset(path, "w") as file:
            for dimension, size in zip("tyx", SHAPE, strict=True):
                file.createDimension(dimension, size)
            chunks = (1, *SHAPE[1:]) if deflated else None
            options: dict[str, Any] = {"zlib": deflated, "complevel": 1, "chunksizes": chunks}
            values = file.createVariable(
                "v", dtype, tuple("tyx"), fill_value=attributes.get("_FillValue"), **options
            )
            values.set_auto_maskandscale(False)
            for index in range(SHAPE[0]):
                values[index] = step.astype(dtype)
            values.setncatts({key: value for key, value in attributes.items() if key[0] != "_"})

    return data.once(f"values-{name}-{deflated}.nc".replace(" ", "-"), make)


def main() -> None:
    args = timing.parser(__doc__).parse_args()
    data = Datasets(args.work.resolve(), None)
    print(f"{timing.describe_machine(args.program)}. Times, as multiples of those with --stored.\n")
    print("| Variable | `sum` | `stats` | `hist` | The same, deflated |")
    print("| --- | ---: | ---: | ---: | --- |")
    for name in KINDS:
        ratios = []
        for deflated in (False, True):
            path = variable(data, name, deflated)
            for command in COMMANDS:
                line = [args.program, *command, path, "--quiet", "--device", "cpu"]
                times = timing.measure_in_turns(
                    {"values": line, "stored": [*line, "--stored"]}, args.seconds
                )
                ratios.append(f"{times['values'].seconds / times['stored'].seconds:.2f}")
        timing.print_row(name, *ratios[:3], ", ".join(ratios[3:]))


if __name__ == "__main__":
    main()
