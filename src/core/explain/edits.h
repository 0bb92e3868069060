/*
 * The differences between two rows, as edits that a user could make.
 *
 * Edits act on the RawRow, so an edited row takes the path of any other through the scorer.
 */
#ifndef MDRIFT_CORE_EXPLAIN_EDITS_H
#define MDRIFT_CORE_EXPLAIN_EDITS_H

#include "core/scorer.h"

#define MAX_DIFFERENCES 100000

/*
 * Trying every edit on the whole row takes time in the square of its length. So more edits than
 * this are first tried in blocks, and about this many, from the blocks that matter most, alone.
 */
#define MOST_TRIED_ALONE 1024
#define BLOCKS 512

/* How many of `count` edits make a block. */
static inline uint32_t block_size(uint32_t count) {
    return count <= MOST_TRIED_ALONE ? 1 : (count + BLOCKS - 1) / BLOCKS;
}

/* One feature of a RawRow. A value of 0 says that the row lacks it. */
typedef struct Setting {
    uint64_t key;
    float value;
    FeatureName name; /* when named */
} Setting;

/* Both settings have the same name or position. */
typedef struct Edit {
    Setting from;
    Setting to;
} Edit;

/* A row on its way to another. */
typedef struct Draft {
    uint32_t count;
    Edit *edits;
    bool *applied;
    RawRow row; /* the features that no edit touches, with room for the others */
    Anchor *anchor;
} Draft;

void raw_row_of_reference(RawRow *out, const Model *model, uint32_t reference);

Setting setting_at(const RawRow *row, uint32_t index);

/* Neither row may have repeats. No edit is applied yet. */
Draft draft_make(const Model *model, const RawRow *row, const RawRow *target);

/*
 * Load the row with the edits that are applied. `exactly` gives the very scores that the user will
 * see after making them, where otherwise a long row's may differ by rounding.
 */
void draft_load(Draft *draft, Scorer *scorer, bool exactly);

#endif
