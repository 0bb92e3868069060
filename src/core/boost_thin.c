/* Keeping a boosting problem within what XGBoost can hold, which is many times its values' size. */
#include "core/boost.h"
#include "core/rng.h"

/* The most rows that each label may keep, so that together they keep about `most`. */
static uint32_t quota_for(const uint32_t *rows, uint32_t labels, uint32_t most) {
    uint32_t low = 1;

    for (uint32_t high = most; low < high;) {
        uint32_t quota = high - (high - low) / 2;
        uint64_t kept = 0;

        for (uint32_t label = 0; label < labels; label++)
            kept += MD_MIN(rows[label], quota);
        if (kept <= most)
            low = quota;
        else
            high = quota - 1;
    }
    return low;
}

void boost_thin(BoostProblem *problem) {
    uint32_t most = problem->most_rows;
    Rng rng = {problem->seed};
    uint32_t labels = MD_MAX(problem->outputs, 2);
    uint32_t kept = 0;

    if (most == 0 || problem->count <= most)
        return;

    uint32_t *rows = MD_NEW(uint32_t, labels);
    uint32_t *seen = MD_NEW(uint32_t, labels);
    uint32_t *taken = MD_NEW(uint32_t, labels);

    for (uint32_t i = 0; i < problem->count; i++)
        rows[problem->rows[i].label]++;

    uint32_t quota = quota_for(rows, labels, most);

    /* Each row is taken with the chance that leaves its label exactly at the quota in the end. */
    for (uint32_t i = 0; i < problem->count; i++) {
        BoostRow row = problem->rows[i];
        uint32_t wanted = MD_MIN(rows[row.label], quota);

        if (rng_below(&rng, rows[row.label] - seen[row.label]++) >= wanted - taken[row.label])
            continue;
        taken[row.label]++;
        row.weight *= (float)rows[row.label] / (float)wanted;
        problem->rows[kept++] = row;
    }
    problem->count = kept;
}
