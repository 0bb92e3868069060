#include "core/blas.h"

#include <cblas.h>
#include <stdlib.h>

#include "core/library.h"

static struct { __typeof__(cblas_sgemm) *cblas_sgemm; } blas;

void blas_load(void) {
    if (blas.cblas_sgemm)
        return;

    /* OpenBLAS starts its pool while it loads, and nothing ends the pool afterwards. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);

    void *library = library_open(MDRIFT_OPENBLAS);

    /* Its OpenMP build ignores the variable, and starts threads on first use. */
    ((void (*)(int))library_symbol(library, "openblas_set_num_threads"))(1);
    LIBRARY_BIND(library, blas, cblas_sgemm);
}

void blas_multiply(float *out, size_t rows, size_t columns, size_t inner, Operand a, Operand b,
                   float keep) {
    blas.cblas_sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                     b.transposed ? CblasTrans : CblasNoTrans, (int)rows, (int)columns, (int)inner,
                     1, a.values, (int)a.stride, b.values, (int)b.stride, keep, out, (int)columns);
}
