/* Writing a scores table: rows are scored into a batch, and one statement stores the batch. */
#ifndef MDRIFT_PG_LOOP_SCORES_TABLE_H
#define MDRIFT_PG_LOOP_SCORES_TABLE_H

#include "datatype/timestamp.h"
#include "utils/tuplestore.h"

#include "pg/loop/deployed.h"

typedef enum Statement { ADD_SCORES, REPLACE_SCORES, REMOVE_SCORES, REMOVE_ORPHANS } Statement;

#define STATEMENT_COUNT (REMOVE_ORPHANS + 1)

typedef struct ScoresTable {
    TupleDesc batch;
    char *sql[STATEMENT_COUNT];
    SPIPlanPtr plans[STATEMENT_COUNT]; /* made on first need */
    MemoryContextCallback on_delete;
} ScoresTable;

/* Why the model may not write to the scores table that its settings name, or NULL. */
const char *scores_table_objection(const char *name, const Settings *settings);

/* It lasts, with its plans, as long as the current memory context. */
ScoresTable *scores_table_open(const Settings *settings);

/* Remove the scores of all rows that the source no longer has. */
void scores_table_tidy(ScoresTable *table);

typedef struct Batch {
    ScoresTable *table;
    Tuplestorestate *rows;
    TimestampTz now;
} Batch;

/* What the batch needs to know of a source row, besides its features. */
typedef struct Entry {
    Datum id;
    bool labelled;
    bool inserted;      /* so a score of other features under its id belonged to another row */
    TimestampTz newest; /* a score written after this is better informed, and stays */
} Entry;

/* These need a connection to SPI, and write with the current user's rights. */
Batch batch_begin(ScoresTable *table);
void batch_add(Batch *batch, Deployed *deployed, const Entry *entry, const Features *features);
void batch_add_id(Batch *batch, Datum id);

/* Run the statement, and its counterpart for the rows that it missed. Returns the rows written. */
uint64 batch_end(Batch *batch, Statement first);

#endif
