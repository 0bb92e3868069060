/* The kernels again; the Makefile compiles this file alone with AVX2 and FMA. */
#include "core/kernels.h"

#ifdef __x86_64__
#define KERNELS_SYMBOL kernels_avx2
#define LANES 8
#include "core/kernels_body.h"
#endif
