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

#ifdef HAVE_AVX2

/*
 * Two rows are interleaved, so that one instruction multiplies and adds both. The sums of the whole
 * words overflow, but less those of the high bytes they are the low bytes' sums all the same.
 */
static inline void add_block(float *out, const Group *group, size_t word) {
    __m256i high[4] = {0};
    __m256i whole[4] = {0};

    for (size_t k = 0; k < group->count; k += 2) {
        const __m256i *a = (const __m256i *)(group->row[k] + word);
        const __m256i *b = (const __m256i *)(group->row[k + 1] + word);
        __m256i factors = _mm256_broadcastd_epi32(_mm_loadu_si32(group->factor + k));

        __builtin_prefetch(a + 2);
        __builtin_prefetch(b + 2);
        for (int v = 0; v < 4; v++) {
            __m256i pairs = v % 2 ? _mm256_unpackhi_epi16(a[v / 2], b[v / 2])
                                  : _mm256_unpacklo_epi16(a[v / 2], b[v / 2]);

            whole[v] = _mm256_add_epi32(whole[v], _mm256_madd_epi16(pairs, factors));
            high[v] =
                _mm256_add_epi32(high[v], _mm256_madd_epi16(_mm256_srai_epi16(pairs, 8), factors));
        }
    }

    __m256i excess = _mm256_set1_epi32(128 * group->factor_sum);
    __m256i sums[8];

    for (int v = 0; v < 4; v++) {
        sums[v] = high[v];
        sums[4 + v] =
            _mm256_sub_epi32(whole[v], _mm256_add_epi32(_mm256_slli_epi32(high[v], 8), excess));
    }
    for (int v = 0; v < 8; v++) {
        __m256i in_order = v % 2 ? _mm256_permute2x128_si256(sums[v - 1], sums[v], 0x31)
                                 : _mm256_permute2x128_si256(sums[v], sums[v + 1], 0x20);

        ((Lanes *)out)[v] += group->unit * _mm256_cvtepi32_ps(in_order);
    }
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

#endif

static void sum_packed_rows(float *out, size_t columns, const int16_t *matrix, const float *unit,
                            size_t width, const uint32_t *index, const float *weight,
                            size_t count) {
    Group group;

    for (size_t done = 0; done < count; done += PACKED_GROUP) {
        form_group(&group, matrix, unit, width, index + done, weight + done,
                   MD_MIN(PACKED_GROUP, count - done));
        for (size_t at = 0; at < columns; at += PACKED_BLOCK)
            add_block(out + at, &group, at / 2);
    }
}
