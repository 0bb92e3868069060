/* Features as result columns, in the user's own names and units. */
#ifndef MDRIFT_PG_EXPLAIN_FEATURE_COLUMNS_H
#define MDRIFT_PG_EXPLAIN_FEATURE_COLUMNS_H

#include "core/explain/edits.h"
#include "pg/call.h"

Datum span_to_text(Span span);

/* Two columns: the name, and the position from 1, which named features lack. */
void columns_add_feature(Columns *columns, const Model *model, const Setting *setting);

/* Text. NULL for a missing value and for a category that the row lacks. */
void column_add_value(Columns *columns, const Setting *setting);

/* Whether the row has this feature and the model has no column for it. */
void column_add_unseen(Columns *columns, const Model *model, const Setting *setting);

#endif
