#include "core/walker.h"

#include <math.h>

#include "core/arrays.h"
#include "core/keymap.h"

/* A column's questions are answered this many at a time. */
#define BLOCK 4

/* Trees that have ended are left behind this many at a time. */
#define SKIP 16

#define MASK_WORDS 4
#define MASK_TREES (64 * MASK_WORDS)

typedef uint64_t Bits __attribute__((vector_size(MASK_WORDS * sizeof(uint64_t)), aligned(8)));
typedef float Thresholds __attribute__((vector_size(BLOCK * sizeof(float)), aligned(4)));
typedef int32_t Answers __attribute__((vector_size(BLOCK * sizeof(int32_t)), aligned(4)));

/* A row goes to node left + answers[question]. A leaf asks question 0, whose answer is always 0. */
typedef struct Step {
    uint32_t question;
    uint32_t left;
} Step;

typedef struct Tree {
    uint32_t root;
    uint32_t depth;
    uint32_t output;
    float empty; /* its value for an empty row */
} Tree;

/* Of a run of MASK_TREES trees, those that test a column on the path of an empty row. */
typedef struct Mask {
    uint64_t run;
    Bits bits;
} Mask;

/* Item 0 does nothing, so it can stand in for an empty range, which saves a branch. */
typedef struct Range {
    uint32_t first;
    uint32_t end;
} Range;

struct Walker {
    uint32_t outputs;
    float *empty; /* the logits of an empty row */

    uint32_t tree_count;
    Tree *trees; /* shallowest first */
    Step *steps; /* by node, as is value */
    float *value;

    Range *questions; /* by column */
    float *threshold; /* by question, as are the next two */
    uint32_t *absent;
    uint32_t *answers;
    SparseRow tested; /* the values of the row that some node tests */

    Range *stirred; /* by column, into masks */
    Mask *masks;
    uint64_t *marks; /* a bit for each tree; clear between calls */
    uint32_t *due;   /* the trees to walk */
    uint32_t *at;    /* where the row is in each of them */
};

/* Turn counts, held in `end`, into empty ranges with that much room. Returns the room of all. */
static uint32_t open_ranges(Range *ranges, uint32_t count, uint32_t block) {
    uint32_t total = block;

    for (Range *range = ranges; range < ranges + count; range++)
        if (range->end > 0) {
            range->first = total;
            total += (range->end + block - 1) / block * block;
            range->end = range->first;
        }
    return total;
}

/* Give each step a number among the distinct questions, and return a node that asks each. */
static uint32_t *find_questions(uint32_t *count, Walker *walker, const Forest *forest) {
    uint32_t *asker = MD_NEW(uint32_t, forest->node_count);
    KeyMap numbers = {0};

    keymap_reserve(&numbers, forest->tree_count);
    for (uint32_t at = 0; at < forest->node_count; at++) {
        const TreeNode *node = &forest->nodes[at];

        walker->value[at] = node->value;
        walker->steps[at].left = node->left;
        if (node->left == at)
            continue;
        walker->steps[at].question =
            keymap_intern(&numbers, (uint64_t)node->slot << 32 | rank_of_float(node->threshold));
        asker[walker->steps[at].question] = at;
    }
    *count = (uint32_t)numbers.count;
    md_free(numbers.slots);
    return asker;
}

/* Put the questions of each column together, in whole blocks. */
static void place_questions(Walker *walker, const Forest *forest, uint32_t columns) {
    uint32_t count;
    uint32_t *place = find_questions(&count, walker, forest);

    for (uint32_t q = 0; q < count; q++)
        walker->questions[forest->nodes[place[q]].slot / 2].end++;

    uint32_t total = open_ranges(walker->questions, columns, BLOCK);

    walker->tested = sparse_row_make(total / BLOCK);
    walker->threshold = MD_NEW(float, total);
    walker->absent = MD_NEW(uint32_t, total);
    for (uint32_t q = 0; q < count; q++) {
        const TreeNode *node = &forest->nodes[place[q]];

        place[q] = walker->questions[node->slot / 2].end++;
        walker->threshold[place[q]] = node->threshold;
        walker->absent[place[q]] = node->slot % 2;
    }
    for (uint32_t at = 0; at < forest->node_count; at++)
        if (walker->steps[at].left != at)
            walker->steps[at].question = place[walker->steps[at].question];
    walker->answers = array_copy(walker->absent, total * sizeof(uint32_t));
    md_free(place);
}

static inline uint32_t step(const Walker *walker, size_t at) {
    return walker->steps[at].left + walker->answers[walker->steps[at].question];
}

static void order_trees(Walker *walker, const Forest *forest) {
    Tree *tree = walker->trees;

    for (uint32_t depth = 0; depth <= MAX_TREE_DEPTH; depth++)
        for (uint32_t t = 0; t < forest->tree_count; t++) {
            uint32_t at = forest->root[t];

            if (forest->depth[t] != depth)
                continue;
            for (uint32_t level = 0; level < depth; level++)
                at = step(walker, at);
            *tree = (Tree){forest->root[t], depth, t % forest->outputs, walker->value[at]};
            walker->empty[tree->output] += tree->empty;
            tree++;
        }
}

/* Without masks to fill, it counts those that each column needs. */
static void trace_empty_paths(Walker *walker, const Forest *forest, uint32_t columns) {
    uint32_t *runs_seen = MD_NEW(uint32_t, columns);

    for (uint32_t t = 0; t < walker->tree_count; t++) {
        uint32_t at = walker->trees[t].root;
        uint32_t run = t / MASK_TREES;

        for (uint32_t level = 0; level < walker->trees[t].depth && forest->nodes[at].left != at;
             level++, at = step(walker, at)) {
            uint32_t column = forest->nodes[at].slot / 2;
            Range *range = &walker->stirred[column];

            range->end += runs_seen[column] <= run;
            runs_seen[column] = run + 1;
            if (walker->masks) {
                walker->masks[range->end - 1].run = run;
                walker->masks[range->end - 1].bits[t % MASK_TREES / 64] |= (uint64_t)1 << t % 64;
            }
        }
    }
    md_free(runs_seen);
}

Walker *walker_create(const Forest *forest, uint32_t columns) {
    Walker *walker = MD_NEW(Walker, 1);
    size_t trees = forest->tree_count;

    *walker = (Walker){.outputs = forest->outputs,
                       .empty = MD_NEW(float, forest->outputs),
                       .tree_count = forest->tree_count,
                       .trees = MD_NEW(Tree, trees),
                       .steps = MD_NEW(Step, forest->node_count),
                       .value = MD_NEW(float, forest->node_count),
                       .questions = MD_NEW(Range, columns),
                       .stirred = MD_NEW(Range, columns),
                       .marks = MD_NEW(uint64_t, trees / 64 + MASK_WORDS),
                       .due = MD_NEW(uint32_t, trees),
                       .at = MD_NEW(uint32_t, trees)};
    place_questions(walker, forest, columns);
    order_trees(walker, forest);
    trace_empty_paths(walker, forest, columns);
    walker->masks = MD_NEW(Mask, open_ranges(walker->stirred, columns, 1));
    trace_empty_paths(walker, forest, columns);
    return walker;
}

static inline SparseRow keep_tested(const Walker *walker, SparseRow row) {
    SparseRow tested = walker->tested;

    for (uint32_t i = 0; i < row.count; i++) {
        tested.column[tested.count] = row.column[i];
        tested.value[tested.count] = row.value[i];
        tested.count += walker->questions[row.column[i]].end > 0;
    }
    return tested;
}

/* Answer the questions about the row's columns, or else give them back their absent answers. */
static inline void answer(const Walker *walker, SparseRow row, bool present) {
    for (uint32_t i = 0; i < row.count; i++) {
        Range range = walker->questions[row.column[i]];
        float value = row.value[i];
        size_t q = range.first;

        do
            *(Answers *)(walker->answers + q) =
                present ? -(value >= *(const Thresholds *)(walker->threshold + q))
                        : *(const Answers *)(walker->absent + q);
        while ((q += BLOCK) < range.end);
    }
}

/* List the trees that the row may move, and return how many. */
static inline uint32_t find_due(const Walker *walker, SparseRow row) {
    uint32_t count = 0;

    for (uint32_t i = 0; i < row.count; i++) {
        Range range = walker->stirred[row.column[i]];

        do {
            const Mask *mask = &walker->masks[range.first];

            ((Bits *)walker->marks)[mask->run] |= mask->bits;
        } while (++range.first < range.end);
    }
    for (uint32_t w = 0; w <= walker->tree_count / 64; w++) {
        for (uint64_t bits = walker->marks[w]; bits; bits &= bits - 1) {
            uint32_t tree = w * 64 + (uint32_t)__builtin_ctzll(bits);

            walker->due[count] = tree;
            walker->at[count++] = walker->trees[tree].root;
        }
        walker->marks[w] = 0;
    }
    return count;
}

static inline uint32_t depth_of_due(const Walker *walker, size_t i) {
    return walker->trees[walker->due[i]].depth;
}

/* All trees take a step before any takes the next, so that their loads overlap. */
static inline void walk(const Walker *walker, uint32_t count) {
    size_t first = 0;

    for (uint32_t level = 0; count > 0 && level < depth_of_due(walker, count - 1); level++) {
        while (first + SKIP < count && depth_of_due(walker, first + SKIP) <= level)
            first += SKIP;
#pragma GCC unroll 2
        for (size_t i = first; i < count; i++)
            walker->at[i] = step(walker, walker->at[i]);
    }
}

static inline float change(const Walker *walker, uint32_t i) {
    return walker->value[walker->at[i]] - walker->trees[walker->due[i]].empty;
}

void walker_apply(float *out, Walker *walker, const SparseRow *row) {
    const Walker local = *walker; /* no store can alias a copy */
    SparseRow tested = keep_tested(&local, *row);
    uint32_t count = find_due(&local, tested);
    float sum = 0;

    answer(&local, tested, true);
    walk(&local, count);
    answer(&local, tested, false);
    memcpy(out, local.empty, local.outputs * sizeof(float));
    if (local.outputs > 1)
        for (uint32_t i = 0; i < count; i++)
            out[local.trees[local.due[i]].output] += change(&local, i);
    else
        for (uint32_t i = 0; i < count; i++)
            sum += change(&local, i);
    *out += sum;
}
