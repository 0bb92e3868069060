/*
 * Hierarchical contrast. With D the squared distance, each row adds three means over its batch:
 *
 *   mean D                  to its own family
 *   max(0, mean D - m)      to the rest of its side: other benign rows, or other families
 *   max(0, 2m - mean D)     to the other side
 *
 * In a model of families only, each family is a side of its own.
 *
 * A sum of D over a group needs only the group's count, sum and sum of squares. So each row puts a
 * coefficient on three nested groups (family, side, batch), and no matrix of pairs is ever formed.
 */
#include <string.h>

#include "core/losses.h"

enum { FAMILY, SIDE, WHOLE, LEVELS };

typedef struct Group {
    double count;
    double squares;
    double *sum;        /* of its embeddings */
    double coefficient; /* the total that rows put on it */
    double *weighted;   /* the sum of those rows' embeddings, each times its coefficient */
    uint64_t stamp;     /* the last batch that had the group */
} Group;

typedef struct Membership {
    Group *group[LEVELS]; /* no FAMILY for a row that has no kin */
    double coefficient[LEVELS];
} Membership;

typedef struct HierarchyLoss {
    LossTerm base;
    const Classes *classes;
    double margin;
    uint64_t stamp;
    Group *groups; /* a family for each class, the sides, the batch */
    Membership *rows;
} HierarchyLoss;

static Group *join(HierarchyLoss *term, size_t index, const float *z, size_t width, double norm) {
    Group *group = &term->groups[index];

    if (group->stamp != term->stamp) {
        double *vectors = group->sum ? group->sum : MD_NEW(double, 2 * width);

        memset(vectors, 0, 2 * width * sizeof(double));
        *group = (Group){.sum = vectors, .weighted = vectors + width, .stamp = term->stamp};
    }
    group->count++;
    group->squares += norm;
    for (size_t k = 0; k < width; k++)
        group->sum[k] += z[k];
    return group;
}

static double squared_length(const float *z, size_t width) {
    double sum = 0;

    for (size_t k = 0; k < width; k++)
        sum += (double)z[k] * z[k];
    return sum;
}

static void gather_groups(HierarchyLoss *term, const Batch *batch) {
    const Classes *classes = term->classes;
    size_t count = class_count(classes);

    term->stamp++;
    for (size_t i = 0; i < batch->size; i++) {
        uint32_t c = batch->example[i]->class_index;
        const float *z = batch->embedding + i * batch->width;
        double norm = squared_length(z, batch->width);
        Group **group = term->rows[i].group;
        bool loner = class_is_benign(classes, c) || class_is_unknown(classes, c);

        group[FAMILY] = loner ? NULL : join(term, c, z, batch->width, norm);
        group[SIDE] = join(term, count + side_of(classes, c), z, batch->width, norm);
        group[WHOLE] = join(term, 2 * count, z, batch->width, norm);
    }
}

/* The sum of D from z to the group's rows. */
static double distance_sum(const Group *group, const float *z, size_t width) {
    double partial[4] = {0};
    size_t k = 0;

    for (; k + 4 <= width; k += 4)
        for (size_t j = 0; j < 4; j++)
            partial[j] += z[k + j] * (group->count * z[k + j] - 2 * group->sum[k + j]);
    for (; k < width; k++)
        partial[0] += z[k] * (group->count * z[k] - 2 * group->sum[k]);
    return group->squares + partial[0] + partial[1] + partial[2] + partial[3];
}

/* Return one row's loss, and set its coefficients: the loss's slope in each group's sum of D. */
static double row_loss(Membership *row, const float *z, size_t width, double margin) {
    double inner_sum = 0;
    double inner_count = 1; /* the row itself */
    double loss = 0;

    memset(row->coefficient, 0, sizeof(row->coefficient));
    for (int level = 0; level < LEVELS; level++) {
        if (!row->group[level])
            continue;

        double sum = distance_sum(row->group[level], z, width);
        double others = row->group[level]->count - inner_count;
        double mean = others > 0 ? (sum - inner_sum) / others : 0;
        double excess = level == FAMILY ? mean : level == SIDE ? mean - margin : 2 * margin - mean;

        if (others > 0 && !(excess <= 0)) {
            double slope = (level == WHOLE ? -1 : 1) / others;

            loss += excess;
            row->coefficient[level] += slope;
            if (level > FAMILY)
                row->coefficient[level - 1] -= slope;
        }
        inner_sum = sum;
        inner_count = row->group[level]->count;
    }
    return loss;
}

static double apply(LossTerm *base, const Batch *batch) {
    HierarchyLoss *term = (HierarchyLoss *)base;
    size_t width = batch->width;
    double share = base->weight / batch->size;
    double loss = 0;

    gather_groups(term, batch);
    for (size_t i = 0; i < batch->size; i++) {
        Membership *row = &term->rows[i];
        const float *z = batch->embedding + i * width;

        loss += row_loss(row, z, width, term->margin);
        for (int level = 0; level < LEVELS; level++) {
            Group *group = row->group[level];
            double own = row->coefficient[level];

            if (!group || own == 0)
                continue;
            group->coefficient += own;
            for (size_t k = 0; k < width; k++)
                group->weighted[k] += own * z[k];
        }
    }

    /* A row is pulled by its own coefficients, and by those that others put on its groups. */
    for (size_t i = 0; i < batch->size; i++)
        for (int level = 0; level < LEVELS; level++) {
            const Group *group = term->rows[i].group[level];
            const float *z = batch->embedding + i * width;
            float *gradient = batch->gradient + i * width;
            double own = term->rows[i].coefficient[level];

            if (!group)
                continue;

            double total = own * group->count + group->coefficient;

            for (size_t k = 0; k < width; k++)
                gradient[k] +=
                    (float)(2 * share * (total * z[k] - own * group->sum[k] - group->weighted[k]));
        }
    return share * loss;
}

LossTerm *loss_of_hierarchy(const Trainer *trainer, double weight, double margin) {
    HierarchyLoss *term = MD_NEW(HierarchyLoss, 1);
    const Classes *classes = trainer->dataset->classes;

    *term = (HierarchyLoss){.base = {.apply = apply, .weight = weight},
                            .classes = classes,
                            .margin = margin,
                            .groups = MD_NEW(Group, 2 * class_count(classes) + 1),
                            .rows = MD_NEW(Membership, trainer->batch_size)};
    return &term->base;
}
