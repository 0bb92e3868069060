/* Whether a retrained model is clearly worse than the one it would replace. */
#ifndef MDRIFT_CORE_LOOP_GUARD_H
#define MDRIFT_CORE_LOOP_GUARD_H

#include "core/host.h"

/* Both models' verdicts on labels that neither trained on. Start with {0}. */
typedef struct Guard {
    /* By true side: benign and malware. A model of families only uses the first. */
    uint32_t rows[2];
    uint32_t old_errors[2];
    uint32_t new_errors[2];
    uint32_t disagreements;
} Guard;

void guard_add(Guard *guard, bool malicious, bool old_is_right, bool new_is_right);
bool guard_objects(const Guard *guard);

#endif
