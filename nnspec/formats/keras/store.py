"""The two kinds of Keras file: where each keeps the configuration and the weights, and reading HDF5 safely."""

from __future__ import annotations

import io
import json
import re
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO, cast

import h5py
import numpy as np

from nnspec import limits
from nnspec.diagnostics import error, quote
from nnspec.files import read_within_limit
from nnspec.formats.keras.config import Step
from nnspec.formats.keras.heaps import check_heaps
from nnspec.program.arrays import Array

_KERAS_2_13_LAYERS = "_layer_checkpoint_dependencies"
_WHOLE_MODEL = "save the whole model, with model.save('model.keras')"


class Store(ABC):
    """A model's configuration, and its weights by layer. HDF5 can point into other files; none of that is followed."""

    def __init__(self, file: h5py.File, size: int, configuration: str | bytes, version: str) -> None:
        self.model = _json(configuration)
        self.version = version
        """Of the Keras that wrote the file, or empty."""
        self._file = file
        self.size = size
        """Of the HDF5 data, in bytes."""
        self._weights: dict[tuple[str, ...], list[Array]] = {}
        self._numbers = 0

    def weights(self, step: Step) -> list[Array]:
        """The layer's variables, in Keras's order."""
        if step.names not in self._weights:
            self._weights[step.names] = [self._array(dataset) for dataset in self._datasets(step)]
        return self._weights[step.names]

    def vocabulary(self, step: Step) -> list[str] | None:
        """The tokens that a lookup layer has learnt, if the file holds them."""
        return None

    @abstractmethod
    def _datasets(self, step: Step) -> Iterator[h5py.Dataset]: ...

    def _array(self, dataset: h5py.Dataset) -> Array:
        what = f"the dataset {quote(dataset.name)}"
        layout = dataset.id.get_create_plist()
        if dataset.is_virtual or layout.get_external_count():
            raise error("unsupported", f"{what} keeps its numbers in another file, which nnspec does not open")
        self._numbers += dataset.size
        limits.check_network(0, self._numbers)
        # HDF5 unpacks a chunk with no bound on its size, and looks for unknown filters among the machine's plugins.
        if layout.get_nfilters() or dataset.chunks:
            advice = "Keras never writes that; undo it with: h5repack -l CONTI -f NONE old.h5 new.h5"
            raise error("unsupported", f"{what} is chunked or compressed", advice)
        if dataset.dtype.kind not in "fiu":
            raise error("unsupported", f"{what} holds numbers of the type {quote(dataset.dtype)}")
        if not dataset.nbytes <= dataset.id.get_storage_size() <= self.size:  # HDF5 would fill in zeros.
            raise error("damaged-file", f"{what} declares {dataset.size:,} numbers, which the file does not hold")
        return np.asarray(dataset[()])


class _Archive(Store):
    """.keras: variables go by class and position, as in layers/dense_1/vars/0."""

    def __init__(
        self, file: h5py.File, size: int, configuration: bytes, version: str, archive: zipfile.ZipFile
    ) -> None:
        super().__init__(file, size, configuration, version)
        self._archive = archive

    def vocabulary(self, step: Step) -> list[str] | None:
        folder = (self._path(step) or "").replace("\\", "/").removesuffix("vars")
        name = f"assets/{folder}vocabulary.txt"
        return re.split("\r?\n", _unpack(self._archive, name).decode()) if name in self._archive.namelist() else None

    def _path(self, step: Step) -> str | None:
        return self._paths.get(tuple((kind.lower(), position) for kind, position in step.places))

    def _datasets(self, step: Step) -> Iterator[h5py.Dataset]:
        path = self._path(step)
        if path is not None:
            variables = _member(self._file, path)
            yield from (_member(variables, name) for name in sorted(variables, key=int))

    @cached_property
    def _paths(self) -> dict[tuple[tuple[str, int], ...], str]:
        """The group of variables at each place. On Windows, Keras 2 joins the parts of a path with backslashes."""
        links: list[bytes] = []
        self._file.id.links.visit(links.append)  # h5py cannot pass on an exception from inside this call.
        names = [link.decode() for link in links]
        found = {}
        for name in names:
            *parts, last = re.split(r"[/\\]", name)
            if last == "vars" and len(parts) % 2 == 0 and set(parts[::2]) <= {"layers", _KERAS_2_13_LAYERS}:
                found[tuple(map(_place, parts[1::2]))] = name
        if not any(name.startswith(_KERAS_2_13_LAYERS) for name in names):
            return found
        # Keras 2.13 skips numbers, so only their order counts.
        renumbered: dict[Any, Any] = {(): ()}
        seen: Counter[Any] = Counter()
        for place in sorted(filter(None, found)):
            parent, kind = place[:-1], place[-1][0]
            renumbered[place] = (*renumbered[parent], (kind, seen[parent, kind]))
            seen[parent, kind] += 1
        return {renumbered[place]: name for place, name in found.items()}


class _Legacy(Store):
    """.h5: a group for each layer of the outermost model, with a list of its variables' names."""

    def _datasets(self, step: Step) -> Iterator[h5py.Dataset]:
        group = _member(self._file, f"model_weights/{step.names[0]}")
        for name in map(_text, group.attrs["weight_names"]):
            # A nested model's group holds the variables of all its layers, as in dense_1/kernel:0.
            if len(step.names) == 1 or name.split("/")[-2:-1] == [step.name]:
                yield _member(group, name)


@contextmanager
def open_store(data: bytes) -> Iterator[Store]:
    """Tell the kind of file by its content: Keras has written both under either suffix."""
    if not data.startswith(b"PK"):
        with _hdf5(data) as file:
            if "model_config" not in file.attrs:
                raise error("unsupported", "this HDF5 file has no model configuration, at most weights", _WHOLE_MODEL)
            yield _Legacy(file, len(data), file.attrs["model_config"], _text(file.attrs.get("keras_version", "")))
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), "the unpacked archive")
        configuration, metadata, weights = (
            _unpack(archive, name) for name in ("config.json", "metadata.json", "model.weights.h5")
        )
        with _hdf5(weights) as file:
            yield _Archive(file, len(weights), configuration, str(_json(metadata).get("keras_version", "")), archive)


@contextmanager
def _hdf5(data: bytes) -> Iterator[h5py.File]:
    with h5py.File(io.BytesIO(data), "r") as file:
        check_heaps(data, file.id.get_create_plist().get_sizes()[1])
        yield file


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise error("damaged-file", f"the archive has no {name}", _WHOLE_MODEL)
    # Only for these two does zipfile bound how much it unpacks at a time.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise error("unsupported", f"{name} is packed with a method other than deflate")
    with archive.open(name) as stream:
        return read_within_limit(cast(BinaryIO, stream), name)


def _json(text: str | bytes) -> Any:
    if len(text) > limits.KERAS_CONFIGURATION_BYTES:
        raise limits.exceeded("the model's configuration", limits.KERAS_CONFIGURATION_BYTES, "bytes")
    return json.loads(text)


def _member(group: h5py.Group, path: str) -> Any:
    """What a path leads to, through plain links only."""
    for name in path.split("/"):
        link = group.get(name, getlink=True)
        if link is None:
            raise error("damaged-file", f"the HDF5 group {quote(group.name)} has no {quote(name)}")
        if not isinstance(link, h5py.HardLink):
            raise error(
                "unsupported", f"{quote(name)} is a link to another place or file, which nnspec does not follow"
            )
        group = group[name]
    return group


def _place(name: str) -> tuple[str, int]:
    """re_lu_2 is the third ReLU."""
    kind, _, number = name.rpartition("_")
    return (kind.replace("_", ""), int(number)) if number.isdecimal() else (name.replace("_", ""), 0)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
