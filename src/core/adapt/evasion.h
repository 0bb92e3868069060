/*
 * An evasion score after HagDe. A row is pushed a few small steps up the loss of its own verdict.
 * One that was nudged just past the boundary gains loss unusually fast.
 */
#ifndef MDRIFT_CORE_ADAPT_EVASION_H
#define MDRIFT_CORE_ADAPT_EVASION_H

#include "core/scorer.h"

/* The loss that the loaded row gains. Raises unless the model has a head. */
float scorer_evasion(Scorer *scorer);

/*
 * The sum of the head's outputs, each times its `direction`, for a scaled row. Also writes the
 * slope[row->count] of that sum in each of the row's values.
 */
float head_slope(float *slope, const Model *model, const SparseRow *row, const float *direction);

#endif
