/*
 * Several kinds of feature in one model, after HYDRA (Gibert et al., 2020).
 *
 * Each kind has its own share of the encoder's first layer, and later layers fuse them. The other
 * weights of that layer are zero and stay so, which lets it be stored and run like any other. A
 * kind that is NULL is left out of the scaled row, and training leaves kinds out to prepare for it.
 */
#ifndef MDRIFT_CORE_REDUCE_BRANCHES_H
#define MDRIFT_CORE_REDUCE_BRANCHES_H

#include "core/boost.h"
#include "core/reduce/fields.h"
#include "core/rng.h"

/* A zeroed Branches has none. */
typedef struct Branches {
    Fields fields;
    uint32_t *null_column; /* [fields] */
    uint32_t count;        /* the fields, and one more if other features exist */
} Branches;

void branches_learn(Branches *out, const struct Vocabulary *vocabulary, const StringList *names);

/* Remove from a scaled row the kinds that its sample has as NULL, and the marks that say so. */
void branches_silence(SparseRow *row, const Branches *branches, const SparseRow *known);

/* A kind to leave out of a training row; for most rows MD_NONE. */
uint32_t branches_draw(const Branches *branches, Rng *rng);

/* The row without that kind. `out` may be the row. */
void branches_leave_out(SparseRow *out, const SparseRow *row, const Branches *branches,
                        uint32_t field);

/* Add to the problem copies of some of its rows, each without one kind. */
void branches_add_partial_rows(BoostProblem *problem, const Branches *branches);

/* In rows[count][width] of a first layer, from column `first` on, zero the other kinds' shares. */
void branches_confine(float *rows, size_t first, size_t count, size_t width,
                      const Branches *branches);

void branches_codec(Codec *codec, Branches *branches, uint32_t columns);

#endif
