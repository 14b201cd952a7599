"""The zip archive of a model file: atomic writing, and reading within a memory limit."""

import io
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from attrs import define
from numpy.lib import format as npy
from numpy.typing import NDArray

from tidytree.core.storable import NotStorableError, require
from tidytree.deployment.file_access import open_replacement
from tidytree.deployment.model_file.builtin_types import BINARY_KINDS
from tidytree.deployment.model_file.decoding import OversizedContentError
from tidytree.deployment.model_file.encoding import Json

# Loading may allocate this much, plus a multiple of the file's size.
_BASE_LIMIT_BYTES = 2**26
_MAX_EXPANSION_RATIO = 100
# Parsed JSON takes about this many times the memory of its text.
_JSON_EXPANSION_RATIO = 16
# Higher levels take three times as long, for a file that is a tenth smaller.
_COMPRESSION_LEVEL = 1
_SAMPLE_BYTES = 2**12
_READ_BLOCK_BYTES = 2**20


@define
class UnwrittenArrays:
    """The `ArraySource` for `arrays` in memory. It counts what an `ArchiveReader` would reserve."""

    arrays: Sequence[NDArray[Any]]
    byte_count: int = 0

    def read_array(self, index: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return the array at `index`, which has `dtype`."""
        self.byte_count += _count_bytes(self.arrays[index].shape, dtype)
        return self.arrays[index]

    def reserve_bytes(self, byte_count: int) -> None:
        """Count `byte_count` more bytes."""
        self.byte_count += byte_count


def write_archive(path: Path, documents: Mapping[str, Json], source: UnwrittenArrays) -> None:
    """Replace the file at `path` with the JSON `documents`, by member name, and with the arrays.

    `source` has been through `decode_model`.
    """
    texts = {
        name: json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
        for name, document in documents.items()
    }
    memory_bytes = _JSON_EXPANSION_RATIO * sum(map(len, texts.values())) + source.byte_count
    with open_replacement(path) as file:
        # The reader rejects a file that compresses too well.
        for compression in ZIP_DEFLATED, ZIP_STORED:
            _write_members(file, texts, source.arrays, compression)
            if memory_bytes <= _compute_memory_limit(file.tell()):
                return
            file.truncate(file.seek(0))
        raise NotStorableError("save() cannot store this object: it repeats large arrays.")


def _write_members(
    file: IO[bytes], texts: Mapping[str, bytes], arrays: Sequence[NDArray[Any]], compression: int
) -> None:
    def open_member(name: str, byte_count: int, compression: int) -> IO[bytes]:
        # Its date is constant, so that equal models have equal files.
        member = ZipInfo(name)
        member.compress_type, member.compress_level = compression, _COMPRESSION_LEVEL
        # From this estimate, `zipfile` decides whether the member needs 64-bit sizes.
        member.file_size = byte_count
        return archive.open(member, "w")

    with ZipFile(file, "w") as archive:
        for name, text in texts.items():
            with open_member(name, len(text), compression) as stream:
                stream.write(text)
        for index, array in enumerate(arrays):
            narrow = _narrow_array(array)
            array_compression = compression if _is_compressible(narrow) else ZIP_STORED
            with open_member(f"arrays/{index}.npy", narrow.nbytes, array_compression) as stream:
                npy.write_array(stream, narrow, (1, 0), allow_pickle=False)


def _is_compressible(array: NDArray[Any]) -> bool:
    """Return whether a sample of `array` shrinks by 40%. Deflate is slowest on random bits."""
    if array.nbytes < 2 * _SAMPLE_BYTES:
        return False
    raw_bytes = array.ravel("K").view(np.uint8)
    sample = raw_bytes[len(raw_bytes) // 2 :][:_SAMPLE_BYTES]
    return len(zlib.compress(sample.data, _COMPRESSION_LEVEL)) < _SAMPLE_BYTES * 0.6


def _narrow_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` in the smallest dtype that holds its exact bits, in the same memory order."""
    if not array.flags.forc:
        array = array.copy("K")
    if array.dtype.kind not in "iuf" or not array.size or array.itemsize == 1:
        return array
    dtypes = [np.dtype(np.float32)] if array.dtype == np.float64 else []
    low, high = array.min().item(), array.max().item()
    if low >= -(2**31) and high < 2**31:
        dtypes.insert(0, np.min_scalar_type(int(high) if low >= 0 else int(min(low, -high - 1))))
    bits_dtype = f"u{array.dtype.itemsize}"
    with np.errstate(all="ignore"):
        for dtype in [dtype for dtype in dtypes if dtype.itemsize < array.itemsize]:
            narrow = array.astype(dtype)
            if np.array_equal(narrow.astype(array.dtype).view(bits_dtype), array.view(bits_dtype)):
                return narrow
    return array


def _compute_memory_limit(file_bytes: int) -> int:
    return _BASE_LIMIT_BYTES + _MAX_EXPANSION_RATIO * file_bytes


def _count_bytes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Return the size of an array. An empty axis counts as 1, so that it hides no huge one."""
    return math.prod(max(length, 1) for length in shape) * dtype.itemsize


class ArchiveReader:
    """Reads the members of the untrusted `file`, into at most `max_bytes` of memory."""

    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        self._memory_limit = _compute_memory_limit(file.seek(0, io.SEEK_END))
        self._archive, self._max_bytes, self._used_bytes = ZipFile(file), max_bytes, 0

    def read_document(self, name: str) -> Json:
        """Return the parsed JSON member `name`."""
        member = self._get_member(name)
        self.reserve_bytes(_JSON_EXPANSION_RATIO * member.file_size)
        with self._archive.open(member) as stream:
            # Without a size, `read` decompresses more than the member declares.
            return json.loads(stream.read(member.file_size))

    def read_array(self, index: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return the array at `index`, converted to `dtype`."""
        member = self._get_member(f"arrays/{index}.npy")
        with self._archive.open(member) as stream:
            require(npy.read_magic(stream) == (1, 0), f"array {index} must be in .npy format 1.0")
            shape, is_fortran, stored_dtype = npy.read_array_header_1_0(stream)
            require(
                dtype.kind in BINARY_KINDS and stored_dtype.kind in BINARY_KINDS,
                f"array {index} must have numbers",
            )
            require(
                math.prod(shape) * stored_dtype.itemsize == member.file_size - stream.tell(),
                f"the shape of array {index} does not match its size",
            )
            require(stored_dtype.itemsize <= dtype.itemsize, f"array {index} has a wider dtype")
            self.reserve_bytes(_count_bytes(shape, dtype))
            raw_bytes = np.empty(member.file_size - stream.tell(), np.uint8)
            for start in range(0, len(raw_bytes), _READ_BLOCK_BYTES):
                block = raw_bytes[start : start + _READ_BLOCK_BYTES]
                block.data[:] = stream.read(len(block))
        # numpy and numba assume that a boolean's byte is 0 or 1.
        values = raw_bytes != 0 if stored_dtype.kind == "b" else raw_bytes.view(stored_dtype)
        with np.errstate(all="ignore"):
            return values.reshape(shape, order="F" if is_fortran else "C").astype(dtype, copy=False)

    def _get_member(self, name: str) -> ZipInfo:
        member = self._archive.getinfo(name)
        require(member.compress_type in (ZIP_STORED, ZIP_DEFLATED), f"{name} must use deflate")
        return member

    def reserve_bytes(self, byte_count: int) -> None:
        """Raise an error if `byte_count` more bytes exceed a limit."""
        self._used_bytes += byte_count
        require(
            self._used_bytes <= self._memory_limit,
            f"its content is over {_MAX_EXPANSION_RATIO} times as large as the file",
        )
        if self._used_bytes > self._max_bytes:
            raise OversizedContentError
