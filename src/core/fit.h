/* The stages of model_fit that follow the training of networks and trees. */
#ifndef MDRIFT_CORE_FIT_H
#define MDRIFT_CORE_FIT_H

#include "core/dataset.h"

void centroids_learn(Model *model, Dataset *dataset);
void references_choose(Model *model, Dataset *dataset);

/* Score the held-out examples with the otherwise finished model. */
void calibration_learn(Model *model, Dataset *dataset);

#endif
