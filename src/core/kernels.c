/* The portable kernels, and the choice between them and faster ones. */
#define KERNELS_SYMBOL kernels_portable
#define KERNELS_NAME "portable"
#define LANES 4
#include "core/kernels_body.h"

const Kernels *kernels = &kernels_portable;

#ifdef __x86_64__
__attribute__((constructor)) static void choose_kernels(void) {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        kernels = &kernels_avx2;
}
#endif
