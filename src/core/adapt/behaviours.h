/* What analysts say that each family does. The first units of a DREAM embedding predict it. */
#ifndef MDRIFT_CORE_ADAPT_BEHAVIOURS_H
#define MDRIFT_CORE_ADAPT_BEHAVIOURS_H

#include "core/scorer.h"

#define MAX_BEHAVIOURS 256

/* The option `behaviours` lists facts as these three strings. An answer is its letter below. */
enum { FACT_FAMILY, FACT_BEHAVIOUR, FACT_ANSWER, FACT_STRINGS };

typedef enum Answer { ANSWER_UNKNOWN = 0, ANSWER_NO = 'n', ANSWER_YES = 'y' } Answer;

typedef struct Behaviours {
    uint32_t count;
    const char
        *name[MAX_BEHAVIOURS]; /* ascending: unit k of the embedding is the logit of name[k] */
    char *answer;              /* [classes][count] */
} Behaviours;

/* Those of a model that has its classes and encoder. Families that it lacks are passed over. */
Behaviours *behaviours_of(const Model *model);

/* The same, worked out once. */
const Behaviours *scorer_behaviours(Scorer *scorer);

#endif
