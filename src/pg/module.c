/* Loading the library. */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "utils/guc.h"

#include "pg/host.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void) {
    DefineCustomIntVariable("mdrift.max_training_memory",
                            "Sets the most memory that the training of one model may use.", NULL,
                            &max_training_memory, 4 * 1024 * 1024, 1024, MAX_KILOBYTES, PGC_SUSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);
    MarkGUCPrefixReserved("mdrift");
}
