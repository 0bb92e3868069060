#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "pg/host.h"
#include "pg/loop/identity.h"
#include "pg/loop/scores_table.h"

/* A batch has these columns, and then those of mdrift.scores. The table has all from STORED on. */
static const struct {
    const char *name;
    Oid type;
} leading[] = {{"id", InvalidOid},
               {"labelled", BOOLOID},
               {"inserted", BOOLOID},
               {"newest", TIMESTAMPTZOID},
               {"scored_at", TIMESTAMPTZOID},
               {"model_version", INT4OID},
               {"drift_alpha", FLOAT8OID},
               {"error", TEXTOID},
               {"vector_key", INT8OID}};

#define STORED 4

/* The columns that keep a row's first verdict, and those of the batch that they come from. */
static const char *const firsts[][2] = {{"first_scored_at", "scored_at"},
                                        {"first_version", "model_version"},
                                        {"first_malicious", "predicted_malicious"},
                                        {"first_family", "predicted_family"},
                                        {"first_labelled", "labelled"}};

/* Of the UTF-8 form, so that it survives a restore into another encoding. */
static char *hex_digest(const char *string) {
    Span bytes = span_from_server(string, strlen(string));
    Digest digest = digest_of(bytes.start, bytes.length);
    char *digits = palloc0(2 * DIGEST_BYTES + 1);

    hex_encode((const char *)digest.bytes, DIGEST_BYTES, digits);
    return digits;
}

/*
 * A model's owner and managers can edit its settings, and the scores are written with the rights of
 * the source's owner. So watch seals the scores table with a constraint, which only that role can
 * add, and whose name stands for the model and for the columns that may be read.
 */
static char *seal_of(const char *name, const Settings *settings) {
    List *columns = list_concat(
        list_make4(settings->id, settings->features, settings->malicious, settings->family),
        settings->columns);
    StringInfo listed = makeStringInfo();
    ListCell *cell;

    foreach (cell, columns)
        appendStringInfo(listed, "%s,", lfirst(cell) ? quote_literal_cstr(lfirst(cell)) : "");
    return psprintf("mdrift_%.24s_%.24s", hex_digest(name), hex_digest(listed->data));
}

PG_FUNCTION_INFO_V1(mdrift_loop_seal);
Datum mdrift_loop_seal(PG_FUNCTION_ARGS) {
    char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    Settings settings;

    registry_require(name, RIGHT_MANAGE);
    if (!registry_settings(&settings, name))
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(seal_of(name, &settings)));
}

const char *scores_table_objection(const char *name, const Settings *settings) {
    Oid owner = owner_of(settings->scores);

    if (!OidIsValid(owner))
        return "the scores table has been dropped";
    if (owner != owner_of(settings->source))
        return "the table and its scores table have different owners";
    if (!OidIsValid(get_relation_constraint_oid(settings->scores, seal_of(name, settings), true)))
        return "the model's columns or scores table have changed since mdrift.watch";
    return NULL;
}

static TupleDesc describe_batch(const Settings *settings) {
    Oid type;
    int32 modifier;
    Oid collation;
    AttrNumber id = get_attnum(settings->source, settings->id);
    Oid scores_type =
        get_rel_type_id(get_relname_relid("scores", get_namespace_oid("mdrift", false)));
    TupleDesc scores = lookup_rowtype_tupdesc_copy(scores_type, -1);
    TupleDesc batch = CreateTemplateTupleDesc((int)lengthof(leading) + scores->natts);
    AttrNumber at = 0;

    get_atttypetypmodcoll(settings->source, id, &type, &modifier, &collation);
    for (size_t i = 0; i < lengthof(leading); i++)
        TupleDescInitEntry(batch, ++at, leading[i].name, i == 0 ? type : leading[i].type,
                           i == 0 ? modifier : -1, 0);
    TupleDescInitEntryCollation(batch, 1, collation);
    for (int i = 0; i < scores->natts; i++)
        TupleDescCopyEntry(batch, ++at, scores, (AttrNumber)(i + 1));
    return batch;
}

static char *qualified(Oid relation) {
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
                                      get_rel_name(relation));
}

/* The id type's own equality, which may live in any schema. */
static char *equality(const char *left, const char *right, Oid type) {
    StringInfo sql = makeStringInfo();

    generate_operator_clause(sql, left, type, lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
                             right, type);
    return sql->data;
}

/* The statements run with pg_catalog alone in the search path. */
static void write_statements(ScoresTable *table, const Settings *settings) {
    Oid id_type = TupleDescAttr(table->batch, 0)->atttypid;
    const char *scores = qualified(settings->scores);
    const char *same_id = equality("s.id", "b.id", id_type);
    const char *orphan =
        psprintf("NOT EXISTS (SELECT FROM %s r WHERE %s)", qualified(settings->source),
                 equality(psprintf("r.%s", quote_identifier(settings->id)), "s.id", id_type));
    StringInfo names = makeStringInfo();
    StringInfo values = makeStringInfo();
    StringInfo replacements = makeStringInfo();

    for (int i = STORED; i < table->batch->natts; i++) {
        const char *name = NameStr(TupleDescAttr(table->batch, i)->attname);

        appendStringInfo(names, ", %s", name);
        appendStringInfo(values, ", b.%s", name);
        appendStringInfo(replacements, ", b.%s", name);
    }
    for (size_t i = 0; i < lengthof(firsts); i++) {
        appendStringInfo(names, ", %s", firsts[i][0]);
        appendStringInfo(values, ", CASE WHEN b.error IS NULL THEN b.%s END", firsts[i][1]);
        appendStringInfo(replacements,
                         ", CASE WHEN s.first_version IS NOT NULL AND NOT (b.inserted AND "
                         "s.vector_key IS DISTINCT FROM b.vector_key) THEN s.%s "
                         "WHEN b.error IS NULL THEN b.%s END",
                         firsts[i][0], firsts[i][1]);
    }
    table->sql[ADD_SCORES] =
        psprintf("INSERT INTO %s (id%s) SELECT b.id%s FROM batch b ON CONFLICT DO NOTHING", scores,
                 names->data, values->data);
    table->sql[REPLACE_SCORES] =
        psprintf("UPDATE %s s SET (%s) = (%s) FROM batch b WHERE %s AND s.scored_at <= b.newest",
                 scores, names->data + 1, replacements->data + 1, same_id);

    /* The same statement may have inserted the id again, as when a row changes partition. */
    table->sql[REMOVE_SCORES] =
        psprintf("DELETE FROM %s s USING batch b WHERE %s AND %s", scores, same_id, orphan);
    table->sql[REMOVE_ORPHANS] = psprintf("DELETE FROM %s s WHERE %s", scores, orphan);
}

static void free_plans(void *argument) {
    ScoresTable *table = argument;

    for (int i = 0; i < STATEMENT_COUNT; i++)
        if (table->plans[i])
            SPI_freeplan(table->plans[i]);
}

ScoresTable *scores_table_open(const Settings *settings) {
    ScoresTable *table = palloc0(sizeof(ScoresTable));

    table->batch = describe_batch(settings);
    write_statements(table, settings);
    table->on_delete = (MemoryContextCallback){free_plans, table, NULL};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &table->on_delete);
    return table;
}

static uint64 run(ScoresTable *table, Statement statement) {
    int level = NewGUCNestLevel();

    /* A plan made while the table was small would scan all of it for each row later. */
    if (statement == REPLACE_SCORES || statement == REMOVE_SCORES)
        set_config_option("enable_seqscan", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                          true, 0, false);
    if (!table->plans[statement]) {
        SPIPlanPtr plan = SPI_prepare(table->sql[statement], 0, NULL);

        SPI_keepplan(plan);
        table->plans[statement] = plan;
    }
    SPI_execute_plan(table->plans[statement], NULL, NULL, false, 0);
    AtEOXact_GUC(true, level);
    return SPI_processed;
}

void scores_table_tidy(ScoresTable *table) {
    run(table, REMOVE_ORPHANS);
}

Batch batch_begin(ScoresTable *table) {
    return (Batch){table, tuplestore_begin_heap(false, false, work_mem), GetCurrentTimestamp()};
}

static void put(Batch *batch, Columns *columns) {
    while (columns->count < batch->table->batch->natts)
        column_add(columns, 0, false);
    tuplestore_putvalues(batch->rows, batch->table->batch, columns->values, columns->nulls);
}

void batch_add(Batch *batch, Deployed *deployed, const Entry *entry, const Features *features) {
    bool scored = features->row != NULL;
    Columns columns = {0};

    column_add(&columns, entry->id, true);
    column_add(&columns, BoolGetDatum(entry->labelled), true);
    column_add(&columns, BoolGetDatum(entry->inserted), true);
    column_add(&columns, TimestampTzGetDatum(entry->newest), true);
    column_add(&columns, TimestampTzGetDatum(batch->now), true);
    column_add(&columns, Int32GetDatum(deployed->version.number), deployed->version.number != 0);
    column_add(&columns, scored ? Float8GetDatum(deployed_model(deployed)->options.drift_alpha) : 0,
               scored);
    column_add(&columns, scored ? 0 : CStringGetTextDatum(features->problem), !scored);
    column_add(&columns, Int64GetDatum((int64)features->fingerprint), scored);
    if (scored)
        deployed_add_scores(&columns, deployed, features);
    put(batch, &columns);
}

void batch_add_id(Batch *batch, Datum id) {
    Columns columns = {0};

    column_add(&columns, id, true);
    put(batch, &columns);
}

uint64 batch_end(Batch *batch, Statement first) {
    uint64 count = tuplestore_tuple_count(batch->rows);
    uint64 written = 0;

    /* One plan serves every size of batch, so it is made for a single row. */
    EphemeralNamedRelationData relation = {
        {"batch", InvalidOid, batch->table->batch, ENR_NAMED_TUPLESTORE, 1}, batch->rows};

    if (count > 0) {
        SPI_register_relation(&relation);
        written = run(batch->table, first);
        if (written < count && first != REMOVE_SCORES)
            written += run(batch->table, first == ADD_SCORES ? REPLACE_SCORES : ADD_SCORES);
        SPI_unregister_relation("batch");
    }
    tuplestore_end(batch->rows);
    return written;
}
