/* The portable kernels, and the choice between them and faster ones. */
#define KERNELS_SYMBOL kernels_portable
#define LANES 4
#include "core/kernels_body.h"

const Kernels *kernel_sets[3] = {&kernels_portable};
size_t kernel_set_count = 1;
const Kernels *kernels = &kernels_portable;

#ifdef __x86_64__
__attribute__((constructor)) static void choose_kernels(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return;
    kernels = kernel_sets[kernel_set_count++] = &kernels_avx2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni"))
        kernels = kernel_sets[kernel_set_count++] = &kernels_avx512;
}
#endif
