/* A row's place on a plane that depends on the model alone. */
#ifndef MDRIFT_CORE_EXPLAIN_PROJECTION_H
#define MDRIFT_CORE_EXPLAIN_PROJECTION_H

#include "core/scorer.h"

#define PROJECTION_AXES 2

/* out[PROJECTION_AXES] */
void project(float *out, Scorer *scorer, const RawRow *row);

#endif
