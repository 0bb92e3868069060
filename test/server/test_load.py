"""bench/load.py, on tiny generated files in the publishers' formats."""

import zipfile
from datetime import date

import numpy as np
import psycopg
import pytest

from load import load_set


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if name.endswith(".npz"):
            np.savez(folder / name, **content)
        elif name.endswith(".zip"):
            with zipfile.ZipFile(folder / name, "w") as archive:
                archive.writestr(name.replace(".zip", ".txt"), content)
        else:
            (folder / name).write_text(content)


def rows(db, table):
    return db.execute(f"SELECT * FROM {table} ORDER BY 1, 2").fetchall()


def period(features):
    return {"X_train": features, "y_train": [4.0, 0.0], "y_mal_family": ["steek"]}


def test_periods(db, tmp_path):
    files = {
        "2013-02_selected.npz": period([[0, 0, 1], [0, 0, 0]]),
        "2012-01to2012-12_selected.npz": period([[1, 1, 0], [0, 1, 0]]),
        "2012-01to2012-12_selected_training_features.json": '{"c": 2, "a": 0, "b": 1}',
    }
    write(tmp_path / "apigraph", files)
    assert load_set(db, tmp_path, "apigraph") == {"apigraph": 4, "apigraph_features": 3}
    assert rows(db, "apigraph") == [
        (1, date(2012, 1, 1), "110", True, "steek"),
        (2, date(2012, 1, 1), "010", False, None),
        (3, date(2013, 2, 1), "001", True, "steek"),
        (4, date(2013, 2, 1), "000", False, None),
    ]
    assert rows(db, "apigraph_features") == [(1, "a"), (2, "b"), (3, "c")]


def test_failed_load_keeps_the_old_table(db, tmp_path):
    write(tmp_path / "androzoo", {"2020-11_selected.npz": period([[1], [0]])})
    load_set(db, tmp_path, "androzoo")
    before = rows(db, "androzoo")
    write(tmp_path / "androzoo", {"2020-12_selected.npz": period([[256], [0]])})
    with pytest.raises(psycopg.Error, match="other than 0 and 1"):
        load_set(db, tmp_path, "androzoo")
    assert rows(db, "androzoo") == before


def test_drebin(db, tmp_path):
    split = {"X_train": [[1.0, 0.0]], "y_train": [0], "X_test": [[0.0, 1.0]], "y_test": [7]}
    files = {"drebin_new_7.npz": split, "drebin_new7_train_selected_features.txt": "a\\b\nc d\n"}
    write(tmp_path / "drebin", files)
    load_set(db, tmp_path, "drebin")
    assert rows(db, "drebin") == [
        (1, 7, "train", "10", "FakeInstaller"),
        (2, 7, "test", "01", "FakeDoc"),
    ]
    assert rows(db, "drebin_features") == [(7, 1, "a\\b"), (7, 2, "c d")]


def test_nsl_kdd(db, tmp_path):
    files = {
        "Field Names.csv": "count,continuous\nflag,symbolic\nserror_rate,continuous\n",
        "KDDTrain+_20Percent.txt": "3,SF,0.25,normal,20\n",
        "KDDTest+.txt": "0,REJ,1.00,saint,15\n",
    }
    write(tmp_path / "nsl_kdd", files)
    load_set(db, tmp_path, "nsl_kdd")
    assert rows(db, "nsl_kdd") == [
        (1, "train", 3, "SF", 0.25, "normal"),
        (2, "test", 0, "REJ", 1.0, "saint"),
    ]


def test_big2015_matches_labels_by_name(db, tmp_path):
    files = {
        "sorted-train-features-combined.csv": "filename,edx,entropy\nx,750,0.5\ny,0,0.25\n",
        "sorted-train-labels.csv": "Id,Class\ny,9\nx,1\n",
    }
    write(tmp_path / "big2015", files)
    load_set(db, tmp_path, "big2015")
    assert rows(db, "big2015") == [(1, 0, [750, 0.5], "Ramnit"), (2, 1, [0, 0.25], "Gatak")]


def test_malapi(db, tmp_path):
    files = {
        "ApiIndex.txt": "ntopenfile=0\n\nntclose=2\n",
        "100_calls.zip": "0,2,0\n2\n",
        "100_types.zip": "Trojan\nAdware\n",
    }
    write(tmp_path / "malapi", files)
    load_set(db, tmp_path, "malapi")
    assert rows(db, "malapi") == [
        (1, ["ntopenfile", "ntclose", "ntopenfile"], "Trojan"),
        (2, ["ntclose"], "Adware"),
    ]
