/* Reading features by position: bit strings, arrays of numbers and pgvector's types. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/varbit.h"

#include "pg/reader.h"

/* pgvector's stored forms. Elements follow; a sparsevec has its indexes, then its values. */
typedef struct DenseVector {
    int32 length_word;
    int16 dimensions;
    int16 unused;
} DenseVector;

typedef struct SparseVector {
    int32 length_word;
    int32 dimensions;
    int32 nonzero;
    int32 unused;
} SparseVector;

static pg_noinline void refuse_element(const Span *name, uint32 index, double number) {
    refuse_not_finite(name ? psprintf("\"%s\"", element_name(*name, index).start)
                           : psprintf("%u", index + 1),
                      number);
}

/* The row must have room. A zero is written and then overwritten, which saves a branch. */
static inline void put(RawRow *row, const Span *name, uint32 index, double number) {
    if (unlikely(!(fabs(number) <= DBL_MAX)))
        refuse_element(name, index, number);

    float value = narrow(number);

    row->key[row->count] = key_make(index, KEY_NUMBER);
    row->value[row->count] = value;
    row->count += value != 0;
}

/* Here a branch on zero costs less than writing it. */
static inline void put_number(RawRow *row, const Span *name, uint32 index, Datum value, Oid type) {
    double number = number_of(value, type);

    if (number != 0)
        put(row, name, index, number);
}

static inline void put_missing(RawRow *row, uint32 index) {
    row->key[row->count] = key_make(index, KEY_MISSING);
    row->value[row->count++] = 1;
}

/* The first bit of a string is the highest of its byte. This makes it the lowest of the word. */
static inline uint64 first_bit_lowest(uint64 word) {
    word = pg_bswap64(pg_ntoh64(word));
    word = (word >> 4 & 0x0f0f0f0f0f0f0f0fULL) | (word & 0x0f0f0f0f0f0f0f0fULL) << 4;
    word = (word >> 2 & 0x3333333333333333ULL) | (word & 0x3333333333333333ULL) << 2;
    return (word >> 1 & 0x5555555555555555ULL) | (word & 0x5555555555555555ULL) << 1;
}

static uint32 read_bits(Reader *reader, Datum value) {
    VarBit *bits = DatumGetVarBitP(value);
    size_t bytes = VARBITBYTES(bits);
    RawRow row = reader->row;

    for (size_t at = 0; at < bytes; at += sizeof(uint64)) {
        uint64 word = 0;

        if (at + sizeof(word) <= bytes)
            memcpy(&word, VARBITS(bits) + at, sizeof(word));
        else
            memcpy(&word, VARBITS(bits) + at, bytes - at);
        if (unlikely(row.count + 64 > row.capacity)) {
            reader->row.count = row.count;
            reader_reserve(reader, pg_popcount64(word));
            row = reader->row;
        }
        for (word = first_bit_lowest(word); word; word &= word - 1) {
            row.key[row.count] = key_make(at * 8 + pg_rightmost_one_pos64(word), KEY_NUMBER);
            row.value[row.count++] = 1;
        }
    }
    reader->row.count = row.count;
    return VARBITLEN(bits);
}

/* Runs of zeros are stepped over 32 bytes at a time. */
static inline bool is_zero_block(const void *block) {
    uint64 words[4];

    memcpy(words, block, sizeof(words));
    return (words[0] | words[1] | words[2] | words[3]) == 0;
}

#define PUT_ALL(type, data)                                                                        \
    do {                                                                                           \
        const type *elements = (const type *)(data);                                               \
        const uint32 block = 32 / sizeof(type);                                                    \
        RawRow local = *row;                                                                       \
                                                                                                   \
        for (uint32 at = 0; at < count; at += block) {                                             \
            uint32 end = Min(at + block, count);                                                   \
                                                                                                   \
            if (end - at < block || !is_zero_block(elements + at))                                 \
                for (uint32 i = at; i < end; i++)                                                  \
                    put(&local, name, i, (double)elements[i]);                                     \
        }                                                                                          \
        row->count = local.count;                                                                  \
    } while (0)

/* Elements of a fixed size, none NULL. */
static void put_packed(RawRow *row, const Span *name, Oid type, const void *data, uint32 count) {
    if (type == FLOAT4OID)
        PUT_ALL(float4, data);
    else if (type == FLOAT8OID)
        PUT_ALL(float8, data);
    else if (type == INT4OID)
        PUT_ALL(int32, data);
    else if (type == INT8OID)
        PUT_ALL(int64, data);
    else if (type == INT2OID)
        PUT_ALL(int16, data);
    else
        PUT_ALL(bool, data);
}

static uint32 read_array(Reader *reader, const Shape *shape, Datum value, const Span *name) {
    ArrayType *array = flat_array(value);
    int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    Datum *elements;
    bool *nulls;

    reader_reserve(reader, count);
    if (!ARR_HASNULL(array) && shape->scalar != NUMERICOID) {
        put_packed(&reader->row, name, shape->scalar, ARR_DATA_PTR(array), count);
        return count;
    }
    deconstruct_array(array, ARR_ELEMTYPE(array), shape->element_length, shape->element_by_value,
                      shape->element_alignment, &elements, &nulls, &count);
    for (int i = 0; i < count; i++)
        if (nulls[i])
            put_missing(&reader->row, i);
        else
            put_number(&reader->row, name, i, elements[i], shape->scalar);
    return count;
}

/* IEEE 754 half precision. pgvector stores no NaN or infinity. */
static float half_to_float(uint16 half) {
    uint32 bits = (uint32)(half & 0x8000) << 16 | (uint32)(half & 0x7fff) << 13;
    float value;

    memcpy(&value, &bits, sizeof(value));
    return value * 0x1p112f;
}

static void require_vector(bool valid) {
    if (!valid)
        md_raise(FAULT_DATA, "Cast it to real[].", "the vector is not in pgvector's format");
}

static uint32 read_dense_vector(Reader *reader, Datum value, bool half, const Span *name) {
    const DenseVector *vector = (const DenseVector *)PG_DETOAST_DATUM(value);
    const uint16 *halves = (const uint16 *)(vector + 1);

    require_vector(VARSIZE(vector) >= sizeof(*vector) && vector->dimensions >= 0 &&
                   VARSIZE(vector) ==
                       sizeof(*vector) + (size_t)vector->dimensions * (half ? 2 : 4));
    reader_reserve(reader, vector->dimensions);
    if (!half)
        put_packed(&reader->row, name, FLOAT4OID, vector + 1, vector->dimensions);
    for (int i = 0; half && i < vector->dimensions; i++)
        if (halves[i] != 0)
            put(&reader->row, name, i, half_to_float(halves[i]));
    return vector->dimensions;
}

static uint32 read_sparse_vector(Reader *reader, Datum value, const Span *name) {
    const SparseVector *vector = (const SparseVector *)PG_DETOAST_DATUM(value);
    const int32 *indexes = (const int32 *)(vector + 1);

    require_vector(VARSIZE(vector) >= sizeof(*vector) && vector->nonzero >= 0 &&
                   VARSIZE(vector) == sizeof(*vector) + (size_t)vector->nonzero * 8);
    reader_reserve(reader, vector->nonzero);
    for (int i = 0; i < vector->nonzero; i++)
        put(&reader->row, name, indexes[i], ((const float *)(indexes + vector->nonzero))[i]);
    return vector->dimensions;
}

uint32 read_positional(Reader *reader, const Shape *shape, Datum value, const Span *name) {
    switch (shape->form) {
    case FORM_BITS:
        return read_bits(reader, value);
    case FORM_NUMBER_ARRAY:
        return read_array(reader, shape, value, name);
    case FORM_SPARSEVEC:
        return read_sparse_vector(reader, value, name);
    default:
        return read_dense_vector(reader, value, shape->form == FORM_HALFVEC, name);
    }
}

uint32 read_positional_json(Reader *reader, JsonbContainer *array) {
    JsonbIterator *iterator = JsonbIteratorInit(array);
    uint32 count = JsonContainerSize(array);
    JsonbValue element;

    reader_reserve(reader, count);
    JsonbIteratorNext(&iterator, &element, true);
    for (uint32 i = 0; JsonbIteratorNext(&iterator, &element, true) == WJB_ELEM; i++)
        if (element.type == jbvNull)
            put_missing(&reader->row, i);
        else if (element.type == jbvBool)
            put(&reader->row, NULL, i, element.val.boolean);
        else if (element.type == jbvNumeric)
            put_number(&reader->row, NULL, i, NumericGetDatum(element.val.numeric), NUMERICOID);
        else
            md_raise(FAULT_DATA, "A JSON array of features holds only numbers or only tokens.",
                     "feature %u is not a number", i + 1);
    return count;
}
