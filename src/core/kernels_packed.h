/* The part of kernels_body.h that multiplies by packed matrices, in whole numbers. */

/* So many products of a factor and a packed number fit in 31 bits. */
#define PACKED_GROUP 256
#define MOST_FACTOR 32767

/* Some rows of the matrix, an even number. Their weights are `unit` times their factors. */
typedef struct Group {
    size_t count;
    const int16_t *row[PACKED_GROUP];
    int16_t factor[PACKED_GROUP];
    int32_t factor_sum;
    float unit;
} Group;

static inline void form_group(Group *restrict group, const int16_t *matrix, const float *unit,
                              size_t width, const uint32_t *index, const float *weight,
                              size_t count) {
    float scaled[PACKED_GROUP];
    int32_t sum = 0;

    for (size_t k = 0; k < count; k++) {
        scaled[k] = weight[k] * unit[index[k]];
        group->row[k] = matrix + index[k] * (width / 2);
    }
    if (count % 2) {
        scaled[count] = 0;
        group->row[count++] = matrix;
    }
    group->count = count;
    group->unit = fmaxf(largest_size(scaled, count) / MOST_FACTOR, 0x1p-126f);

    float inverse = 1 / group->unit;

    for (size_t k = 0; k < count; k++)
        sum += group->factor[k] = (int16_t)nearest_whole(scaled[k] * inverse);
    group->factor_sum = sum;
}

#if LANES > 4

/*
 * Two rows are interleaved, so that one instruction multiplies and adds both. The sums of the whole
 * words overflow, but less those of the high bytes they are the low bytes' sums all the same.
 * This takes one or two registers of each row, from a word that starts a block.
 */
static inline __attribute__((always_inline)) void add_words(float *out, const Group *group,
                                                            size_t word, int vectors) {
    typedef uint32_t Wrapping __attribute__((vector_size(sizeof(Lanes))));
    enum { HALF = PACKED_BLOCK / 2 };
    Ints high[4] = {0};
    Ints whole[4] = {0};

    for (size_t k = 0; k < group->count; k += 2) {
        const Shorts *a = (const Shorts *)(group->row[k] + word);
        const Shorts *b = (const Shorts *)(group->row[k + 1] + word);
        int32_t factors;

        memcpy(&factors, group->factor + k, sizeof(factors));
        for (size_t at = 0; at < 2 * sizeof(Shorts); at += 64) {
            __builtin_prefetch((const char *)(a + 2) + at);
            __builtin_prefetch((const char *)(b + 2) + at);
        }
        for (int v = 0; v < 2 * vectors; v++) {
            Ints pairs = interleave(a[v / 2], b[v / 2], v % 2);

            whole[v] = add_products(whole[v], pairs, factors);
            high[v] = add_products(high[v], (Ints)((Shorts)pairs >> 8), factors);
        }
    }
    for (int v = 0; v < 2 * vectors; v++) {
        Ints upper = in_order(high[v & 2], high[v | 1], v % 2);
        Ints lower = (Ints)((Wrapping)in_order(whole[v & 2], whole[v | 1], v % 2) -
                            ((Wrapping)upper << 8) - (uint32_t)(128 * group->factor_sum));
        float *to = out + v * LANES / HALF * PACKED_BLOCK + v * LANES % HALF;

        *(Lanes *)to += group->unit * __builtin_convertvector(upper, Lanes);
        *(Lanes *)(to + HALF) += group->unit * __builtin_convertvector(lower, Lanes);
    }
}

static inline void add_group(float *out, const Group *group, size_t columns) {
    const size_t span = 2 * sizeof(Shorts);
    size_t at = 0;

    for (; at + span <= columns; at += span)
        add_words(out + at, group, at / 2, 2);
    if (at < columns)
        add_words(out + at, group, at / 2, 1);
}

#else

static inline void add_block(float *out, const Group *group, size_t word) {
    enum { HALF = PACKED_BLOCK / 2 };
    int32_t sums[PACKED_BLOCK] = {0};

    for (size_t k = 0; k < group->count; k++)
        for (size_t i = 0; i < HALF; i++) {
            int16_t both = group->row[k][word + i];

            sums[i] += group->factor[k] * (int16_t)(both >> 8);
            sums[HALF + i] += group->factor[k] * (int16_t)((both & 255) - 128);
        }
    for (size_t i = 0; i < PACKED_BLOCK; i++)
        out[i] += group->unit * (float)sums[i];
}

static inline void add_group(float *out, const Group *group, size_t columns) {
    for (size_t at = 0; at < columns; at += PACKED_BLOCK)
        add_block(out + at, group, at / 2);
}

#endif

static void sum_packed_rows(float *out, size_t columns, const int16_t *matrix, const float *unit,
                            size_t width, const uint32_t *index, const float *weight,
                            size_t count) {
    Group group;

    for (size_t done = 0; done < count; done += PACKED_GROUP) {
        form_group(&group, matrix, unit, width, index + done, weight + done,
                   MD_MIN(PACKED_GROUP, count - done));
        add_group(out, &group, columns);
    }
}
