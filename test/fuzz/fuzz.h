/*
 * What the libFuzzer targets share. They take the body of a stored value, which lies below its
 * checksum, so every mutation reaches the fields. Any error that the core raises is a fair answer.
 */
#ifndef MDRIFT_TEST_FUZZ_H
#define MDRIFT_TEST_FUZZ_H

#include "core/arrays.h"
#include "core/codec.h"
#include "support/testing.h"

/* Each target defines this. */
void fuzz(Codec *input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
