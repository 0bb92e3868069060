/* Learning from unlabelled rows: a second, short training of a model that has learned its labels.
 */
#ifndef MDRIFT_CORE_ADAPT_ADAPT_H
#define MDRIFT_CORE_ADAPT_ADAPT_H

#include "core/dataset.h"
#include "core/scorer.h"

/* The model lacks only its calibration, and the dataset has unlabelled examples. */
void adapt_model(Model *model, Dataset *dataset);

/* The rest is shared by the files that do that. */

/* Give an unlabelled example its predicted class, and return whether that is sure enough to teach.
 */
bool guess_class(Example *example, Scorer *scorer, Dataset *dataset);

/* `teacher` is a copy of the model as it is now. */
void self_train(Model *model, Dataset *dataset, const Model *teacher);

#endif
