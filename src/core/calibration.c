/* Scoring the held-out rows, for conformal.c to compare new rows with. */
#include "core/arrays.h"
#include "core/conformal.h"
#include "core/fit.h"

void calibration_learn(Model *model, Dataset *dataset) {
    const Example *held_out = dataset->examples + dataset->training_count;
    uint32_t count = dataset->count - dataset->training_count;
    uint32_t sides = side_count(&model->classes);
    Scorer *scorer = scorer_create(model);
    KeyMap vectors = {0};
    Calibration calibration = {.drift = MD_NEW(float, count),
                               .side_start = MD_NEW(uint32_t, sides + 1),
                               .nonconformity = MD_NEW(float, count)};

    for (uint32_t i = 0; i < count; i++) {
        uint32_t side = side_of(&model->classes, held_out[i].class_index);

        md_progress("calibration", i, count);
        scorer_load_sample(scorer, dataset_sample(dataset, &held_out[i]));
        scorer_leave_out(scorer, held_out[i].fingerprint);
        if (keymap_intern(&vectors, held_out[i].vector) == calibration.drift_count)
            calibration.drift[calibration.drift_count++] = scorer_drift(scorer).value;
        calibration.nonconformity[i] = scorer_nonconformity(scorer, side);
        calibration.side_start[side + 1]++;
    }
    require_converged(calibration.drift, calibration.drift_count, "a drift score");
    require_converged(calibration.nonconformity, count, "a prediction");
    sort_floats(calibration.drift, calibration.drift_count);
    for (uint32_t side = 0; side < sides; side++) {
        sort_floats(calibration.nonconformity + calibration.side_start[side],
                    calibration.side_start[side + 1]);
        calibration.side_start[side + 1] += calibration.side_start[side];
    }
    model->calibration = calibration;
}
