/*
 * Lazy greedy search (Minoux, 1978). Every edit is tried once; after that, a step tries again only
 * the few that helped most when last tried. The scorer is a black box, so every method is served.
 */
#include "core/explain/search.h"

#include <string.h>

#include "core/arrays.h"

#define TRIALS_PER_STEP 4

/* How often all edits are tried again because none of those few helped, as happens with trees. */
#define FRESH_STARTS 1

typedef struct Trial {
    uint32_t edit;
    uint32_t step; /* at which it was last tried */
    float gain;
    Reading after;
} Trial;

typedef struct Search {
    Scorer *scorer;
    const Goal *goal;
    Draft draft;
    uint32_t count;
    Trial *trials; /* the edits made, in order, then those left */
    uint32_t made;
    Reading start;
    uint32_t scorings;
} Search;

static Reading read_draft(Search *search, bool exactly) {
    search->scorings++;
    draft_load(&search->draft, search->scorer, exactly);
    return search->goal->read(search->scorer, search->goal);
}

static Reading read_toggled(Search *search, uint32_t edit) {
    search->draft.applied[edit] ^= true;

    Reading reading = read_draft(search, false);

    search->draft.applied[edit] ^= true;
    return reading;
}

static Reading present_reading(const Search *search) {
    return search->made > 0 ? search->trials[search->made - 1].after : search->start;
}

static void try_edit(Search *search, Trial *trial) {
    trial->after = read_toggled(search, trial->edit);
    trial->gain = present_reading(search).cost - trial->after.cost;
    trial->step = search->made;
}

static void toggle_block(Search *search, uint32_t first, uint32_t end) {
    for (uint32_t t = first; t < end; t++)
        search->draft.applied[search->trials[t].edit] ^= true;
}

/* Until they are tried alone, its edits share the block's gain. */
static float try_block(Search *search, uint32_t first, uint32_t end) {
    toggle_block(search, first, end);

    float gain = present_reading(search).cost - read_draft(search, false).cost;

    toggle_block(search, first, end);
    for (uint32_t t = first; t < end; t++)
        search->trials[t] = (Trial){search->trials[t].edit, MD_NONE, gain / (float)(end - first)};
    return gain;
}

static void try_all(Search *search) {
    uint32_t size = block_size(search->count - search->made);
    Ranked blocks[MOST_TRIED_ALONE];
    uint32_t count = 0;

    for (uint32_t first = search->made; first < search->count; first += size) {
        float gain = size > 1 ? try_block(search, first, MD_MIN(first + size, search->count)) : 0;

        blocks[count++] = (Ranked){.major = rank_of_float(-gain), .index = first};
    }
    sort_ranked(blocks, count);
    for (uint32_t b = 0; b < count && (b + 1) * size <= MOST_TRIED_ALONE; b++)
        for (uint32_t t = blocks[b].index; t < MD_MIN(blocks[b].index + size, search->count); t++)
            try_edit(search, &search->trials[t]);
}

/* Of the edits left, or of those among them tried at this step. One that meets the goal wins. */
static Trial *best_trial(Search *search, bool fresh) {
    Trial *best = NULL;

    for (Trial *t = search->trials + search->made; t < search->trials + search->count; t++)
        if ((!fresh || t->step == search->made) &&
            (!best || (t->after.met == best->after.met ? t->gain > best->gain : t->after.met)))
            best = t;
    return best;
}

static Trial *choose(Search *search, uint32_t *fresh_starts) {
    for (int tried = 0; tried < TRIALS_PER_STEP; tried++) {
        Trial *promising = best_trial(search, false);

        if (promising->step == search->made)
            break;
        try_edit(search, promising);
    }

    Trial *best = best_trial(search, true);

    if (best->gain > 0 || best->after.met || *fresh_starts == 0)
        return best;
    --*fresh_starts;
    try_all(search);
    return best_trial(search, true);
}

static void descend(Search *search, uint32_t most) {
    uint32_t fresh_starts = FRESH_STARTS;

    memset(search->draft.applied, 0, search->draft.count * sizeof(bool));
    search->made = 0;
    try_all(search);
    while (search->made < MD_MIN(most, search->count) && !present_reading(search).met) {
        Trial *best = choose(search, &fresh_starts);
        Trial chosen = *best;

        *best = search->trials[search->made];
        search->draft.applied[chosen.edit] = true;
        chosen.after = read_draft(search, true);
        search->trials[search->made++] = chosen;
    }
}

/* Keep as the only candidates the edits that the goal needs, and return whether any was idle. */
static bool prune(Search *search) {
    search->count = search->made;

    /* Without the last edit the goal was not met. */
    for (uint32_t t = search->made - 1; t-- > 0;) {
        if (!read_toggled(search, search->trials[t].edit).met)
            continue;
        search->draft.applied[search->trials[t].edit] = false;
        search->trials[t] = search->trials[--search->count];
    }
    return search->count < search->made;
}

Path search_edits(Scorer *scorer, const RawRow *row, const Goal *goal, uint32_t most) {
    RawRow target = {0};

    raw_row_of_reference(&target, scorer->model, goal->target);

    Search search = {
        .scorer = scorer, .goal = goal, .draft = draft_make(scorer->model, row, &target)};

    search.count = search.draft.count;
    search.trials = MD_NEW(Trial, search.count);
    search.start = read_draft(&search, true);
    for (uint32_t t = 0; t < search.count; t++)
        search.trials[t].edit = t;
    descend(&search, most);
    while (search.made > 1 && present_reading(&search).met && prune(&search)) {
        descend(&search, most);
        if (search.scorings > ENOUGH_SCORINGS)
            break;
    }

    Path path = {search.made, MD_NEW(Step, search.made), goal->target, search.scorings};

    for (uint32_t t = 0; t < search.made; t++)
        path.steps[t] = (Step){search.draft.edits[search.trials[t].edit], search.trials[t].after};
    return path;
}
