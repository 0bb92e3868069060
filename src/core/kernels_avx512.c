/* The kernels again; the Makefile compiles this file alone with AVX-512 and its VNNI. */
#include "core/kernels.h"

#ifdef __x86_64__
#define KERNELS_SYMBOL kernels_avx512
#define LANES 16
#include "core/kernels_body.h"
#endif
