#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/backend_status.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/threads.h"
#include "pg/host.h"

int max_training_memory;

/* Training contexts are recognised by the address of their name. */
static const char training_name[] = "mdrift training";

/* What pg_stat_activity shows now. */
static const char *shown_stage;
static uint64 shown_percent;

MemoryContext training_context_create(MemoryContext parent) {
    /* Unlike the usual kind, this one does not round each row's arrays up to a power of two. */
    return GenerationContextCreate(parent, training_name, ALLOCSET_DEFAULT_SIZES);
}

void md_reserve(size_t size) {
    size_t limit = (size_t)max_training_memory * 1024;
    size_t used = 0;

    if (CurrentMemoryContext->name != training_name)
        return;
    for (MemoryContext c = CurrentMemoryContext; c->name == training_name; c = c->parent)
        used += MemoryContextMemAllocated(c, false);
    if (size > limit || used + size > limit)
        md_raise(FAULT_LIMIT,
                 "Train on fewer rows or a smaller network, or raise mdrift.max_training_memory.",
                 "training needs more memory than mdrift.max_training_memory (%d MB)",
                 max_training_memory / 1024);
}

void *md_alloc(size_t size) {
    md_reserve(size);
    return palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void md_free(void *memory) {
    pfree(memory);
}

void *md_arena(void) {
    return CurrentMemoryContext;
}

void *md_arena_enter(void *arena) {
    return MemoryContextSwitchTo(arena);
}

/* Messages may quote names of a damaged value, or cut one short: such bytes become "?". */
static char *printable(char *message) {
    int length = (int)strlen(message);

    for (int at = 0; (at += pg_encoding_verifymbstr(PG_UTF8, message + at, length - at)) < length;)
        message[at] = '?';
    return name_to_server(message);
}

void md_raise(Fault fault, const char *hint, const char *format, ...) {
    static const int codes[] = {
        [FAULT_OPTION] = ERRCODE_INVALID_PARAMETER_VALUE,
        [FAULT_DATA] = ERRCODE_DATA_EXCEPTION,
        [FAULT_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        [FAULT_CORRUPT] = ERRCODE_INVALID_BINARY_REPRESENTATION,
        [FAULT_DIVERGED] = ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
        [FAULT_METHOD] = ERRCODE_FEATURE_NOT_SUPPORTED,
        [FAULT_LIBRARY] = ERRCODE_EXTERNAL_ROUTINE_EXCEPTION,
    };
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    const char *converted = printable(message);

    ereport(ERROR, errcode(codes[fault]), errmsg("%s", converted), hint ? errhint("%s", hint) : 0);
    pg_unreachable();
}

void md_check_interrupts(void) {
    CHECK_FOR_INTERRUPTS();
}

/* Setting application_name itself would fail in parallel mode. */
void md_progress(const char *stage, uint64_t done, uint64_t total) {
    uint64 percent = total > 0 ? done * 100 / total : 0;
    char text[NAMEDATALEN];

    CHECK_FOR_INTERRUPTS();
    if (stage == shown_stage && percent == shown_percent)
        return;
    shown_stage = stage;
    shown_percent = percent;
    snprintf(text, sizeof(text), "mdrift: %s %d%%", stage, (int)percent);
    pgstat_report_appname(text);
}

static void end_training(int code, Datum argument) {
    threads_stop();
    shown_stage = NULL;
    pgstat_report_appname(application_name);
}

Model *fit_guarded(const Corpus *corpus, const Model *start) {
    Model *model;

    /* This also covers a FATAL exit, which frees memory that the threads may be using. */
    PG_ENSURE_ERROR_CLEANUP(end_training, 0);
    model = model_fit(corpus, start);
    PG_END_ENSURE_ERROR_CLEANUP(end_training, 0);
    end_training(0, 0);
    return model;
}

/* A SQL_ASCII database has bytes of no known encoding, and gets the same bytes back. */
Span span_from_server(const char *bytes, size_t length) {
    int encoding = GetDatabaseEncoding();
    const char *converted = encoding == PG_UTF8 || encoding == PG_SQL_ASCII
                                ? bytes
                                : pg_server_to_any(bytes, (int)length, PG_UTF8);

    return converted == bytes ? (Span){bytes, (uint32)length} : span_of(converted);
}

char *name_to_server(const char *name) {
    if (GetDatabaseEncoding() == PG_SQL_ASCII)
        return unconstify(char *, name);
    return pg_any_to_server(name, (int)strlen(name), PG_UTF8);
}

Datum name_to_text(const char *name) {
    return CStringGetTextDatum(name_to_server(name));
}
