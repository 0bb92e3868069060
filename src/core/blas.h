/* Dense matrix products, through OpenBLAS with no threads of its own. */
#ifndef MDRIFT_CORE_BLAS_H
#define MDRIFT_CORE_BLAS_H

#include "core/host.h"

/* A row-major matrix, or the transpose of one. */
typedef struct Operand {
    const float *values;
    size_t stride;
    bool transposed;
} Operand;

/* Call before the first product, and not from a worker thread. */
void blas_load(void);

/* out[rows][columns] = a[rows][inner] * b[inner][columns] + keep * out */
void blas_multiply(float *out, size_t rows, size_t columns, size_t inner, Operand a, Operand b,
                   float keep);

#endif
