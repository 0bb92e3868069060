/* The steps of kernels_body.h that the compiler does not find by itself, in AVX2 and AVX-512. */
#include <immintrin.h>

#if LANES == 16

static inline Lanes load_shorts(const int16_t *shorts) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)shorts)));
}

/* A bit for each lane that is below the limit. */
static inline uint32_t lanes_below(Lanes values, float limit) {
    return _mm512_cmp_ps_mask(values, _mm512_set1_ps(limit), _CMP_LT_OQ);
}

/* keep_above for one register, whose first value is at `first`. It writes whole registers. */
static inline uint32_t keep_lanes(uint32_t *index, float *kept, Lanes values, uint32_t first,
                                  float floor) {
    __mmask16 mask = _mm512_cmp_ps_mask(values, _mm512_set1_ps(floor), _CMP_GT_OQ);
    Ints places = (Ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + (int32_t)first;

    *(Lanes *)kept = _mm512_maskz_compress_ps(mask, values);
    *(Ints *)index = (Ints)_mm512_maskz_compress_epi32(mask, (__m512i)places);
    return (uint32_t)__builtin_popcount(mask);
}

/* Pairs the first four words of each eight in two rows, or the last four. */
static inline Ints interleave(Shorts a, Shorts b, bool last) {
    return (Ints)(last ? _mm512_unpackhi_epi16((__m512i)a, (__m512i)b)
                       : _mm512_unpacklo_epi16((__m512i)a, (__m512i)b));
}

/* From the sums of those two kinds of pairs, the first or the second half in the rows' order. */
static inline Ints in_order(Ints first, Ints last, bool second) {
    __m512i picks = second ? _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15)
                           : _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11);

    return (Ints)_mm512_permutex2var_epi64((__m512i)first, picks, (__m512i)last);
}

/* Adds each pair's products with the two words of `factors`. */
static inline Ints add_products(Ints sums, Ints pairs, int32_t factors) {
    return (Ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)pairs, _mm512_set1_epi32(factors));
}

#else

static inline Lanes load_shorts(const int16_t *shorts) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)shorts)));
}

static inline uint32_t lanes_below(Lanes values, float limit) {
    return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_set1_ps(limit), _CMP_LT_OQ));
}

/* The places of the set bits of each byte. */
static uint8_t set_bits[256][8];

__attribute__((constructor, target("no-avx"))) static void list_set_bits(void) {
    for (int byte = 0; byte < 256; byte++)
        for (int place = 0, found = 0; place < 8; place++)
            if (byte >> place & 1)
                set_bits[byte][found++] = (uint8_t)place;
}

static inline uint32_t keep_lanes(uint32_t *index, float *kept, Lanes values, uint32_t first,
                                  float floor) {
    int mask = _mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_set1_ps(floor), _CMP_GT_OQ));
    __m256i places = _mm256_cvtepu8_epi32(_mm_loadu_si64(set_bits[mask]));

    *(Lanes *)kept = _mm256_permutevar8x32_ps(values, places);
    *(Ints *)index = (Ints)places + (int32_t)first;
    return (uint32_t)__builtin_popcount(mask);
}

static inline Ints interleave(Shorts a, Shorts b, bool last) {
    return (Ints)(last ? _mm256_unpackhi_epi16((__m256i)a, (__m256i)b)
                       : _mm256_unpacklo_epi16((__m256i)a, (__m256i)b));
}

static inline Ints in_order(Ints first, Ints last, bool second) {
    return (Ints)(second ? _mm256_permute2x128_si256((__m256i)first, (__m256i)last, 0x31)
                         : _mm256_permute2x128_si256((__m256i)first, (__m256i)last, 0x20));
}

static inline Ints add_products(Ints sums, Ints pairs, int32_t factors) {
    return (Ints)_mm256_add_epi32((__m256i)sums,
                                  _mm256_madd_epi16((__m256i)pairs, _mm256_set1_epi32(factors)));
}

#endif
