"""NumPy's and the safetensors package's half of TestAgreesWithPython.

peer.py write THEIRS         writes files, and an expected.json that says what they hold
peer.py check THEIRS OURS    checks that OURS has the same arrays under the same names
"""

import base64
import gzip
import json
import pickle
import sys
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray[Any, Any]]

REFUSED = {
    "objects.npy": "pickled",
    "dates.npy": "dates",
    "pickle.npy": "Python pickle",
    "gzip.npy": "decompress",
    "bzip2.npz": "compression method",
}


def samples() -> Arrays:
    """Random bits of every dtype, so the floats have NaNs and subnormals."""
    random = np.random.default_rng(0)
    arrays: Arrays = {"bool": random.random((3, 4, 5)) > 0.5}
    for code in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split():
        arrays[code] = np.frombuffer(random.bytes(60 * np.dtype(code).itemsize), code).reshape(3, 4, 5)
    return arrays | {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "f4"), "größe <&>": np.arange(256, dtype="i2").reshape((2,) * 8)}


def write(folder: Path) -> None:
    arrays = samples()
    for name, array in arrays.items():
        for version, byte_order, layout in ((1, "<", "C"), (1, ">", "F"), (2, ">", "C"), (3, "<", "F")):
            stored = array.astype(array.dtype.newbyteorder(byte_order), order=layout)  # type: ignore[call-overload]
            with open(folder / f"{name.split()[0]}-{version}{layout}.npy", "wb") as file:
                np.lib.format.write_array(file, stored, (version, 0))
    for index, descr in enumerate([*np.sctypeDict, *(order + letter for order in ("", "<", ">") for letter in np.typecodes["All"])]):
        if descr != "a" and (code := np.dtype(descr).str[1:].replace("b1", "bool")) in arrays:  # "a" is deprecated
            with open(folder / f"descr-{index}.npy", "wb") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": (60,)})
                file.write(arrays[code].tobytes())
    named: dict[str, Any] = arrays
    np.savez(folder / "stored.npz", **named)
    np.savez_compressed(folder / "compressed.npz", **named)
    np.savez(folder / "nothing.npz")
    with mock.patch("zipfile.ZIP64_LIMIT", 16):  # as for an archive of over 2 GiB
        np.savez_compressed(folder / "zip64.npz", **named)
    portable = {name: array for name, array in arrays.items() if name != "c16"}
    safetensors.numpy.save_file(portable, folder / "all.safetensors", {"note": 'a "b"\n\té'})
    safetensors.numpy.save_file({}, folder / "nothing.safetensors")
    expected: dict[str, Any] = {path.name: {"tensors": describe(path)} for path in folder.iterdir()}

    np.save(folder / "objects.npy", np.array([{}]))
    np.save(folder / "dates.npy", np.zeros(2, "datetime64[s]"))
    (folder / "pickle.npy").write_bytes(pickle.dumps(arrays))
    (folder / "gzip.npy").write_bytes(gzip.compress((folder / "f4-1C.npy").read_bytes()))
    with zipfile.ZipFile(folder / "bzip2.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.write(folder / "f4-1C.npy", "a.npy")
    expected |= {name: {"refused": cause} for name, cause in REFUSED.items()}
    (folder / "expected.json").write_text(json.dumps(expected))


def describe(path: Path) -> dict[str, Any]:
    arrays: Any = safetensors.numpy.load_file(path) if path.suffix == ".safetensors" else np.load(path)
    return {
        name: {"dtype": a.dtype.name, "shape": a.shape, "data": base64.b64encode(a.astype(a.dtype.newbyteorder("<")).tobytes()).decode()}
        for name, a in ({"": arrays} if path.suffix == ".npy" else arrays).items()
    }


def check(theirs: Path, ours: Path) -> None:
    for name in json.loads((theirs / "expected.json").read_text()).keys() - REFUSED.keys():
        assert describe(ours / name) == describe(theirs / name), f"{name} holds other arrays"
        if name.endswith(".safetensors"):
            assert (ours / name).read_bytes() == (theirs / name).read_bytes(), f"{name} has other bytes"


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]))
    else:
        check(Path(sys.argv[2]), Path(sys.argv[3]))
