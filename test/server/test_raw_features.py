"""Features of bytes, sequences and series, against plain numpy and the standard library."""

import collections
import zlib

import numpy as np
import psycopg
import pytest
from scipy import stats

import plain_bytes


def one(db, query, *arguments):
    return db.execute(query, arguments or None).fetchone()[0]


def mixed_bytes(size):
    """Runs of zeros, words and noise, as in an executable."""
    rng = np.random.default_rng(size)
    words = [rng.bytes(rng.integers(2, 9)) for _ in range(60)]
    parts = [
        b"".join(words[i] for i in rng.integers(60, size=size // 12)),
        bytes(size // 5),
        rng.bytes(size),
    ]
    return b"".join(parts)[:size]


SIZES = [0, 1, 3, 4, 255, 256, 1000, 10_241, 140_001]


@pytest.mark.parametrize("size", SIZES)
def test_counts_agree_with_numpy(module_db, size):
    data = mixed_bytes(size)
    assert one(module_db, "SELECT mdrift.byte_histogram(%s)", data) == [
        data.count(b) for b in range(256)
    ]
    for n, buckets in [(1, 16), (2, 65536), (2, 1000), (3, 256), (4, 4096)]:
        got = one(module_db, "SELECT mdrift.byte_histogram(%s, %s, %s)", data, n, buckets)
        assert got == plain_bytes.histogram(data, n, buckets).tolist()
    for n in range(1, 5):
        for top in (1, 37, 3000):
            got = one(module_db, "SELECT mdrift.ngrams(%s, %s, %s)", data, n, top)
            assert got == plain_bytes.ngrams(data, n, top)


@pytest.mark.parametrize("size", SIZES[1:])
def test_entropy_and_image_agree_with_numpy(module_db, size):
    data = mixed_bytes(size)
    want = stats.entropy(list(collections.Counter(data).values()), base=2)
    assert one(module_db, "SELECT mdrift.entropy(%s)", data) == pytest.approx(want, abs=1e-12)
    for width, step in [(256, 128), (100, 7), (64, 64), (10, 1000), (1, 50), (70_000, 9999)]:
        got = one(module_db, "SELECT mdrift.entropy_series(%s, %s, %s)", data, width, step)
        np.testing.assert_allclose(got, plain_bytes.entropy_series(data, width, step), atol=1e-5)
    for width, height in [(32, 32), (7, 5), (100, 3), (1, 1)]:
        got = one(module_db, "SELECT mdrift.byte_image(%s, %s, %s)", data, width, height)
        np.testing.assert_allclose(got, plain_bytes.image(data, width, height), atol=2e-3)


def test_no_bytes(module_db):
    row = module_db.execute(
        "SELECT mdrift.entropy(''), mdrift.entropy_series(''), mdrift.compression_ratio(''),"
        " mdrift.byte_image('', 2, 1), mdrift.sax(mdrift.entropy_series('')), mdrift.entropy(NULL)"
    ).fetchone()
    assert row == (0, [], 1, [0, 0], None, None)


def test_the_first_kilobyte_is_its_own_image(module_db):
    data = mixed_bytes(1024)
    assert one(module_db, "SELECT mdrift.byte_image(%s)", data) == list(data)


def test_compression_ratio_follows_zlib(module_db):
    rng = np.random.default_rng(0)
    skewed = rng.geometric(0.2, 50_000).astype(np.uint8).tobytes()
    text = " ".join(f"call_{i}" for i in rng.zipf(1.5, 20_000)).encode()
    for data in [bytes(100_000), rng.bytes(100_000), skewed, text, mixed_bytes(140_001), b"abc"]:
        want = min(1, len(zlib.compress(data, 1)) / len(data))
        got = one(module_db, "SELECT mdrift.compression_ratio(%s)", data)
        assert got == pytest.approx(want, abs=0.04)


@pytest.mark.parametrize("n", [1, 2, 3, 8])
def test_sequence_ngrams_agree_with_a_counter(module_db, n):
    calls = (np.random.default_rng(n).zipf(1.6, 3000) % 40 - 2).tolist()
    counts = collections.Counter(
        " ".join(map(str, calls[i : i + n])) for i in range(len(calls) - n + 1)
    )
    for cast in ("smallint[]", "int[]", "bigint[]", "text[]", "varchar[]"):
        query = f"SELECT mdrift.ngrams(%s::int[]::{cast}, %s, %s)"
        assert one(module_db, query, calls, n, 10_000) == counts
        assert one(module_db, query, calls, n, 9) == dict(counts.most_common(9))


def test_ngrams_are_the_bytes_that_postgresql_would_write(db):
    db.execute("CREATE CAST (jsonb AS bytea) WITHOUT FUNCTION")
    assert one(
        db,
        """SELECT bool_and(g::bytea = g::text::jsonb::bytea)
           FROM (VALUES (mdrift.ngrams(%s, 3)), (mdrift.ngrams(''::bytea, 1)),
                        (mdrift.ngrams('{zz,é,a,"",B,aaa,z}'::text[], 1))) v (g)""",
        mixed_bytes(60_000),
    )


def test_awkward_tokens(module_db):
    def grams(tokens, n):
        return one(module_db, "SELECT mdrift.ngrams(%s::text[], %s)", tokens, n)

    assert grams(["a b", "c", None, "a", "b c"], 2) == {r"a\ b c": 1, r"a b\ c": 1}
    assert grams(["a\\", "é", ""], 2) == {"a\\\\ é": 1, "é ": 1}
    assert grams(["a"], 2) == grams([], 1) == grams([None], 1) == {}


@pytest.mark.parametrize(
    ("count", "segments", "letters"), [(64, 16, 8), (101, 7, 3), (5, 16, 26), (1000, 64, 5)]
)
def test_sax_follows_its_definition(module_db, count, segments, letters):
    pair = np.random.default_rng(count).normal(size=(2, count)).cumsum(axis=1)
    cuts = stats.norm.ppf(np.arange(1, letters) / letters)
    words, codes = [], []
    for series in pair:
        means = np.repeat(series, segments).reshape(segments, count).mean(axis=1)
        got = one(module_db, "SELECT mdrift.segment_means(%s, %s)", series.tolist(), segments)
        np.testing.assert_allclose(got, means, rtol=1e-6)
        codes.append(np.searchsorted(cuts, (means - series.mean()) / series.std()))
        words.append(
            one(module_db, "SELECT mdrift.sax(%s, %s, %s)", series.tolist(), segments, letters)
        )
        assert words[-1] == "".join(chr(ord("a") + code) for code in codes[-1])
    gaps = [
        cuts[max(p) - 1] - cuts[min(p)] if p[0] != p[1] else 0 for p in zip(*codes, strict=True)
    ]
    distance = one(module_db, "SELECT mdrift.sax_distance(%s, %s, %s)", *words, letters)
    assert distance == pytest.approx(np.sqrt(np.mean(np.square(gaps))))
    assert distance <= np.sqrt(np.mean(np.diff(stats.zscore(pair, axis=1), axis=0) ** 2))


def test_a_flat_series_has_a_flat_word(module_db):
    assert one(module_db, "SELECT mdrift.sax(array_fill(0.1, '{1000}'), 7)") == "eeeeeee"
    assert one(module_db, "SELECT mdrift.sax('{0}', 3, 3)") == "bbb"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ngrams('a'::bytea, 5)", "n must be from 1 to 4, not 5"),
        ("ngrams('{a}'::text[], 0)", "n must be from 1 to 8"),
        ("ngrams('{a}'::text[], 1, 0)", "top must be"),
        ("ngrams('{{1},{2}}'::int[], 1)", "one dimension"),
        ("byte_histogram('a', 1, -1)", "buckets must be"),
        ("entropy_series('a', step => 0)", "step must be"),
        ("byte_image('a', 100000)", "width must be"),
        ("sax('{1,NULL}')", "cannot hold NULL"),
        ("sax('{1,NaN}')", "value 2 of the series"),
        ("segment_means('{1e300}')", "value 1 of the series"),
        ("sax('{1}', letters => 27)", "letters must be"),
        ("sax_distance('ab', 'abc')", "words of 2 and 3 segments"),
        ("sax_distance('az', 'ab')", 'only "a" to "h"'),
        ("sax_distance('aA', 'ab')", 'only "a" to "h"'),
    ],
)
def test_bad_input_is_refused(module_db, call, message):
    with pytest.raises(psycopg.DataError, match=message):
        module_db.execute(f"SELECT mdrift.{call}")
