#include "core/reduce/reduction.h"

#include <math.h>
#include <string.h>

#include "core/history.h"
#include "core/kernels.h"
#include "core/reduce/nmf.h"

#define PROJECTION_SWEEPS 40

/* Beyond the length of any scaled row, yet small enough that no later sum overflows. */
#define REDUCED_LIMIT 1e5f

static inline void emit(SparseRow *row, uint32_t column, float value) {
    row->column[row->count] = column;
    row->value[row->count] = fmaxf(fminf(value, REDUCED_LIMIT), -REDUCED_LIMIT);
    row->count += value != 0;
}

static void normalise(SparseRow *row, const Reduction *reduction) {
    const Fields *fields = &reduction->fields;
    double factor[MAX_FIELDS + 1] = {0};
    uint32_t count = row->count;

    for (uint32_t i = 0; i < count; i++)
        factor[field_of(fields, row->column[i])] += (double)row->value[i] * row->value[i];
    for (uint32_t field = 0; field < fields->count; field++)
        factor[field] = factor[field] > 0 ? reduction->length[field] / sqrt(factor[field]) : 0;
    factor[fields->count] = 1;
    row->count = 0;
    for (uint32_t i = 0; i < count; i++)
        emit(row, row->column[i],
             (float)(row->value[i] * factor[field_of(fields, row->column[i])]));
}

/* Replace each field's values by the weights of the components that best add up to them. */
static void project(SparseRow *row, const Reduction *reduction) {
    const Fields *fields = &reduction->fields;
    size_t width = reduction->components;
    uint32_t first = first_component(reduction);
    uint32_t count = row->count;
    float dots[MAX_FIELDS * MAX_COMPONENTS];

    memset(dots, 0, fields->count * width * sizeof(float));
    row->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t column = row->column[i];
        uint32_t field = field_of(fields, column);

        if (is_component(reduction, column))
            continue; /* only a forged model has such a sample */
        if (field == fields->count)
            emit(row, column, row->value[i]);
        else if (row->value[i] > 0)
            kernels->add_scaled(dots + field * width, reduction->basis + column * width,
                                row->value[i], width);
    }
    for (size_t field = 0; field < fields->count; field++) {
        float weights[MAX_COMPONENTS] = {0};

        nmf_descend(weights, dots + field * width, reduction->overlap + field * width * width,
                    width, PROJECTION_SWEEPS);
        for (size_t k = 0; k < width; k++)
            emit(row, (uint32_t)(first + field * width + k), weights[k]);
    }
}

void reduction_apply(SparseRow *row, const Reduction *reduction) {
    if (reduction->length)
        normalise(row, reduction);
    if (reduction->components > 0)
        project(row, reduction);
}

void reduction_codec(Codec *codec, Reduction *reduction, uint32_t columns) {
    bool normalised = reduction->length != NULL;

    fields_codec(codec, &reduction->fields, columns);

    uint32_t fields = reduction->fields.count;

    if (fields == 0)
        return;
    CODEC_VALUE(codec, reduction->ignored_count);
    CODEC_ARRAY(codec, reduction->ignored, reduction->ignored_count);
    if (codec->reading)
        reduction->ignored_index = history_index(reduction->ignored, reduction->ignored_count);
    codec_flag(codec, &normalised);
    if (normalised)
        codec_floats(codec, &reduction->length, fields, "TF-IDF");
    codec_count(codec, &reduction->components, MD_MIN(MAX_COMPONENTS, columns / fields),
                "components");

    size_t width = reduction->components;

    codec_floats(codec, &reduction->basis, first_component(reduction) * width, "components");
    codec_floats(codec, &reduction->overlap, fields * width * width, "components");
}
