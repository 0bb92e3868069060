/* How much each column says about the classes. */
#ifndef MDRIFT_CORE_REDUCE_IMPORTANCE_H
#define MDRIFT_CORE_REDUCE_IMPORTANCE_H

#include "core/dataset.h"

/* out[columns]: the bits that a column's best single split tells of a training example's class. */
void information_gain(double *out, const Dataset *dataset);

/* Add each split's gain to gain[column], and count it in splits[column] unless that is NULL. */
void forest_importance(double *gain, uint32_t *splits, const Forest *forest);

/* out[columns]: the gain in a small forest grown for the purpose. */
void tree_importance(double *out, const Dataset *dataset, const Model *model);

#endif
