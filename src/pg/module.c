/* Loading the library. */
#include "postgres.h"

#include <limits.h>
#include <unistd.h>

#include "fmgr.h"
#include "utils/guc.h"

#include "pg/host.h"
#include "pg/recall.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void) {
    int half_of_memory =
        (int)Min(sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024) / 2, INT_MAX);

    DefineCustomIntVariable("mdrift.max_training_memory",
                            "Sets the most memory that the training of one model may use.", NULL,
                            &max_training_memory, half_of_memory, 1024, MAX_KILOBYTES, PGC_SUSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomIntVariable("mdrift.recalled_vectors",
                            "Sets how many vectors' scores a connection remembers for each model.",
                            NULL, &recalled_vectors, 65536, 1, 1000000, PGC_USERSET, 0, NULL, NULL,
                            NULL);
    MarkGUCPrefixReserved("mdrift");
}
