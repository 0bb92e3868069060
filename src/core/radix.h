/* Sorting many keys in linear time, and with checks for interrupts, which qsort lacks. */
#ifndef MDRIFT_CORE_RADIX_H
#define MDRIFT_CORE_RADIX_H

#include "core/host.h"

/* A stable, ascending sort by those bytes of the keys that are set in `mask`. */
void radix_sort(uint64_t *keys, size_t count, uint64_t mask);

#endif
