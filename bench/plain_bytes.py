"""The byte functions in numpy: what the tests compare with, and what the benchmark races."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

ROW_WIDTHS = [(10, 32), (30, 64), (60, 128), (100, 256), (200, 384), (500, 512), (1000, 768)]

# numpy is fastest on pieces whose temporary arrays stay in the cache.
PIECE = 1 << 18


def _grams(data: bytes, n: int) -> NDArray[np.uint32]:
    """Each n-gram as a big-endian number."""
    count = max(len(data) - n + 1, 0)
    words: NDArray[np.uint32] = np.ndarray(count, ">u4", data + bytes(4 - n), strides=(1,))
    return words.astype(np.uint32) >> np.uint32(32 - 8 * n) if n < 4 else words.astype(np.uint32)


def histogram(data: bytes, n: int = 1, buckets: int = 256) -> NDArray[np.int64]:
    counts = np.zeros(buckets, np.int64)
    for start in range(0, len(data), PIECE):
        piece = data[start : start + PIECE + n - 1]
        codes = np.frombuffer(piece, np.uint8) if n == 1 else _grams(piece, n)
        if 256**n > buckets:
            hashes = codes.astype(np.uint32, copy=False) * np.uint32(2654435761)
            counts += np.bincount(hashes.astype(np.int64) * buckets >> 32, minlength=buckets)
        else:
            counts += np.bincount(codes, minlength=buckets)
    return counts


def ngrams(data: bytes, n: int, top: int = 10000) -> dict[str, int]:
    if n <= 2 and 256**n < len(data):
        every = histogram(data, n, 256**n)
        grams = np.flatnonzero(every).astype(np.uint32)
        counts = every[grams]
    else:
        grams, counts = np.unique(_grams(data, n), return_counts=True)
    if len(grams) > top:
        least = np.partition(counts, -top)[-top]
        keep = counts > least
        keep[np.flatnonzero(counts == least)[: top - keep.sum()]] = True
        grams, counts = grams[keep], counts[keep]
    digits = grams.astype(">u4").view(np.uint8).reshape(-1, 4)[:, 4 - n :]
    return dict(zip(digits.tobytes().hex(" ", n).split(), counts.tolist(), strict=True))


def entropy(data: bytes) -> float:
    counts = histogram(data)
    shares = counts[counts > 0] / len(data)
    return float(-(shares * np.log2(shares)).sum())


def entropy_series(data: bytes, width: int = 256, step: int = 128) -> NDArray[np.float64]:
    width = min(width, len(data))
    windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), width)[::step]
    shares = np.arange(width + 1) / width
    bits = -shares * np.log2(np.maximum(shares, 1e-300))
    pieces = []
    for start in range(0, len(windows), 256):
        piece = windows[start : start + 256]
        cells = piece + 256 * np.arange(len(piece))[:, None]
        counts = np.bincount(cells.ravel(), minlength=256 * len(piece))
        pieces.append(bits[counts].reshape(-1, 256).sum(axis=1))
    return np.concatenate(pieces)


@cache
def _area_weights(parts: int, cells: int) -> NDArray[np.float64]:
    edges = np.linspace(0, cells, parts + 1)[:, None]
    covered = np.clip(edges - np.arange(cells), 0, 1)
    return np.asarray(np.diff(covered, axis=0) * parts / cells)


def image(data: bytes, width: int = 32, height: int = 32) -> NDArray[np.float64]:
    columns = next((w for kilobytes, w in ROW_WIDTHS if len(data) < kilobytes * 1024), 1024)
    pixels = np.frombuffer(data + bytes(-len(data) % columns), np.uint8).reshape(-1, columns)
    rows = len(pixels)
    if rows < 64 * height:
        bands = _area_weights(height, rows) @ pixels
    else:
        whole, part = np.divmod(np.arange(height + 1) * rows, height)
        sums = [pixels[whole[y] : whole[y + 1]].sum(0, np.uint32) for y in range(height)]
        edges = pixels[np.minimum(whole, rows - 1)] * (part / height)[:, None]
        bands = (np.array(sums) + np.diff(edges, axis=0)) * height / rows
    return np.asarray(bands @ _area_weights(width, columns).T).ravel()
