#include "fuzz.h"

/* A long computation is cancelled, as a user would. One that never checks is found as a timeout. */
#define PATIENCE 20000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Codec input = {"value", true, array_copy(data, size), size};

    host.largest_size = (size_t)1 << 26;
    host.cancel_at = PATIENCE;
    (void)RAISES(fuzz(&input));
    host_reset(NULL);
    return 0;
}
