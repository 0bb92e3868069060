"""Loading a CSV file as docs/operations.md says, and the usual mistake of text columns."""

import pytest
from psycopg import errors

from loop_support import OPTIONS, notices, one

HEADER = "id,size,entropy,protocol,malicious\n"
ROWS = "".join(
    f"{i},{i * 37 + i % 2 * 9000},{i / 7:.3f},{'tcp' if i % 3 else 'udp'},{i % 2}\n"
    for i in range(60)
)


def load_and_train(db, name, number_type):
    db.execute(f"""CREATE TABLE {name} (id bigint PRIMARY KEY, size {number_type},
                                        entropy {number_type}, protocol text, malicious boolean)""")
    with db.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER match)") as target:
        target.write(HEADER + ROWS)
    messages = notices(db)
    db.execute(f"""SELECT mdrift.train('{name}', '{name}', columns => '{{size,entropy,protocol}}',
                                       options => '{OPTIONS}')""")
    return list(messages)


def test_text_columns_of_numbers_never_pass_in_silence(db):
    assert load_and_train(db, "typed", "real") == []
    (warning,) = load_and_train(db, "untyped", "text")
    assert "holds numbers as text" in warning
    assert one(db, "SELECT count(mdrift.drift('typed', typed)) FROM typed") == 60
    with pytest.raises(errors.DataException, match='"size" is text, but the model learned'):
        db.execute("SELECT mdrift.drift('typed', untyped) FROM untyped")


@pytest.mark.parametrize(
    ("features", "warns"),
    [
        ("jsonb_build_object('a', CASE WHEN i > 1 THEN i || ',5' ELSE 'NA' END)", True),
        ("jsonb_build_object('a', ' -' || i || '.0e-05')", True),
        ("string_to_array(i || '.25,0.' || i, ',')", True),
        ("ARRAY[i::text, (i + 1)::text]", False),
        ("jsonb_build_object('a', (i % 4)::text, 'b', 'p' || i, 'c', md5(i::text))", False),
        ("jsonb_build_object('a', '10.0.0.' || i, 'b', date '2020-01-01' + i)", False),
    ],
)
def test_what_counts_as_a_number(module_db, features, warns):
    messages = notices(module_db)
    module_db.execute(
        f"SELECT mdrift.fit({features}, i % 2, NULL, '{OPTIONS}') FROM generate_series(1, 30) i"
    )
    assert len(messages) == warns
