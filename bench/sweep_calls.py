"""The statements that bench/sweep.py times.

They read the table `samples`, whose training rows are of January and new rows later, the
model 'm', and its value in the table `stored`. {f} stands for a row's features, {options} for
the options, and {source} for the named arguments that train takes. Where the features are columns,
{f} is the whole row and {bare} a row of those columns alone.
"""

from dataclasses import dataclass

SINCE = "'2020-02-01'"
NEW = f"samples s WHERE seen_at >= {SINCE}"
LABELLED = "samples s WHERE malicious IS NOT NULL"
MODELS = {"name": "'m'", "value": "(SELECT model FROM stored)"}
WATCH = "SELECT mdrift.watch('m', backfill => false)"
RESCORE = f"SELECT mdrift.rescore('m', {SINCE})"


@dataclass(frozen=True)
class Call:
    function: str
    form: str
    statement: str
    before: str = "SELECT"  # not timed


def _both(function: str, statement: str) -> list[Call]:
    return [Call(function, form, statement.replace("MODEL", m)) for form, m in MODELS.items()]


def _report(function: str, arguments: str = "", before: str = "SELECT") -> Call:
    call = f"mdrift.{function}('m', {arguments} since => {SINCE})"
    return Call(function, "name", f"SELECT count(*) FROM {call}", before)


def _aggregate(function: str, arguments: str, rows: str = NEW) -> Call:
    return Call(function, "", f"SELECT num_nulls(mdrift.{function}({arguments})) FROM {rows}")


SCALARS = ("predict", "score", "drift", "pseudo_loss", "embed", "project", "vector_key")
SETS = ("families", "neighbors", "explain", "counterfactual", "attribute")
AGGREGATES = {"traits": "{f}", "group_drift": "{f}, id::text"}
SAVE = "SELECT mdrift.save('m', model) FROM stored"

# Timed by the new row.
OVER_ROWS = [
    *(c for f in SCALARS for c in _both(f, f"SELECT count(mdrift.{f}(MODEL, {{f}})) FROM {NEW}")),
    *(
        call
        for f in SETS
        for call in _both(f, f"SELECT count(*) FROM (SELECT mdrift.{f}(MODEL, {{f}}) FROM {NEW}) r")
    ),
    *(
        call
        for f, arguments in AGGREGATES.items()
        for call in _both(f, _aggregate(f, f"MODEL, {arguments}").statement)
    ),
    _aggregate("profile", "{bare}"),
    _aggregate("sampling_bias", "{bare}, id % 2 = 0"),
    _aggregate("evaluate", "id % 2 = 0, id % 1000 / 1000::float8"),
    _aggregate("geometric_mean", "1 + abs(id)"),
    _report("pick", "200,"),
    _report("rescore", before=WATCH),
    Call(
        "watch",
        "insert",
        "INSERT INTO samples TABLE arriving",
        f"CREATE TABLE arriving AS SELECT * FROM {NEW}; UPDATE arriving SET id = id + 1e9; {WATCH}",
    ),
    _report("compare_versions", "1, 2,", SAVE),
    *(
        _report(f, before=f"{WATCH}; {RESCORE}")
        for f in ("timeline", "drift_by_family", "moved_features", "report")
    ),
    *map(_report, ("candidate_families", "conflicting_labels", "frontier_drift", "space_drift")),
    Call("retrain", "name", "SELECT mdrift.retrain('m')"),
    Call(
        "refit",
        "value",
        _aggregate("refit", f"{MODELS['value']}, {{f}}, malicious, family", LABELLED).statement,
    ),
    Call(
        "backtest",
        "",
        f"SELECT count(*) FROM mdrift.backtest('samples', {SINCE}, 200, {{source}})",
    ),
]

# Timed by the call.
ONCE = [
    Call(
        "fit",
        "100 rows",
        "SELECT num_nulls(mdrift.fit({f}, malicious, family, {options})) "
        "FROM (SELECT * FROM samples LIMIT 100) s",
    ),
    *_both("describe", "SELECT num_nulls(mdrift.describe(MODEL))"),
    *_both("configure", "SELECT num_nulls(mdrift.configure(MODEL, jsonb_build_object()))"),
    *_both("feature_importance", "SELECT count(*) FROM mdrift.feature_importance(MODEL)"),
    Call("get_model", "name", "SELECT md5(mdrift.get_model('m')::bytea)"),
    Call("save", "name", SAVE),
    *(
        Call(
            function,
            "value",
            statement,
            "CREATE TABLE halves AS SELECT mdrift.profile({bare}) AS p "
            "FROM (SELECT * FROM samples LIMIT 10000) s GROUP BY id % 2 = 0",
        )
        for function, statement in {
            "merge": "SELECT num_nulls(mdrift.merge(p)) FROM halves",
            "compare": "SELECT count(*) FROM mdrift.compare((TABLE halves LIMIT 1), "
            "(TABLE halves OFFSET 1))",
        }.items()
    ),
]
