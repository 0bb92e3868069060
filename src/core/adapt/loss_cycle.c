/*
 * After CyC-BM: a head fitted to the guesses must predict the true labels back.
 *
 * With U and L the unlabelled and labelled embeddings, each with a 1 appended, and Y and T their
 * sides as rows of 0 and 1, the head is W = (U'U + ridge I)^-1 U'Y and the loss is |LW - T|^2. The
 * gradient goes through that solution: with A = (U'U + ridge I)^-1 dW, it is (Y - UW)A' - UAW'.
 */
#include <math.h>
#include <string.h>

#include "core/adapt/terms.h"

/* For each unlabelled row. */
#define RIDGE 0.1

/* A step costs the cube of the width. */
#define WIDEST_EMBEDDING 512

typedef struct CycleLoss {
    LossTerm base;
    const Classes *classes;
    size_t width;    /* of an embedding with its 1 */
    double *rows;    /* [batch][width] */
    double *factor;  /* [width][width], the lower triangle */
    double *head;    /* [width] one side's column of W */
    double *adjoint; /* [width] and of A */
    bool *done;      /* [sides] */
} CycleLoss;

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;

    for (size_t k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum;
}

static void add(double *restrict out, const double *restrict values, double scale, size_t count) {
    for (size_t k = 0; k < count; k++)
        out[k] += scale * values[k];
}

/* Cholesky's factor of U'U + ridge I. */
static void factorise(CycleLoss *term, const double *unlabelled, size_t count) {
    size_t width = term->width;

    memset(term->factor, 0, width * width * sizeof(double));
    for (size_t i = 0; i < width; i++) {
        double *row = term->factor + i * width;

        for (const double *u = unlabelled; u < unlabelled + count * width; u += width)
            add(row, u, u[i], i + 1);
        for (size_t j = 0; j < i; j++)
            row[j] = (row[j] - dot(row, term->factor + j * width, j)) / term->factor[j * width + j];
        row[i] = sqrt(row[i] + RIDGE * (double)count - dot(row, row, i));
    }
}

static void solve(double *x, const CycleLoss *term) {
    size_t width = term->width;

    for (size_t i = 0; i < width; i++)
        x[i] = (x[i] - dot(term->factor + i * width, x, i)) / term->factor[i * width + i];
    for (size_t i = width; i-- > 0;) {
        x[i] /= term->factor[i * width + i];
        add(x, term->factor + i * width, -x[i], i);
    }
}

static void add_gradient(const Batch *batch, size_t row, const double *direction, double scale) {
    for (size_t k = 0; k < batch->width; k++)
        batch->gradient[row * batch->width + k] += (float)(scale * direction[k]);
}

static double residual(const CycleLoss *term, const Batch *batch, size_t row, uint32_t side) {
    return dot(term->rows + row * term->width, term->head, term->width) -
           (side_of(term->classes, batch->example[row]->class_index) == side);
}

static double side_loss(CycleLoss *term, const Batch *batch, uint32_t side) {
    size_t width = term->width;
    size_t end = (size_t)batch->size + batch->unlabelled;
    double share = term->base.weight / batch->size;
    double loss = 0;

    memset(term->head, 0, width * sizeof(double));
    memset(term->adjoint, 0, width * sizeof(double));
    for (size_t i = batch->size; i < end; i++)
        if (side_of(term->classes, batch->example[i]->class_index) == side)
            add(term->head, term->rows + i * width, 1, width);
    solve(term->head, term);
    for (size_t i = 0; i < batch->size; i++) {
        double error = residual(term, batch, i, side);

        loss += share * error * error;
        add(term->adjoint, term->rows + i * width, 2 * share * error, width);
        add_gradient(batch, i, term->head, 2 * share * error);
    }
    solve(term->adjoint, term);
    for (size_t i = batch->size; i < end; i++) {
        add_gradient(batch, i, term->adjoint, -residual(term, batch, i, side));
        add_gradient(batch, i, term->head, -dot(term->rows + i * width, term->adjoint, width));
    }
    return loss;
}

/* A side that no unlabelled row has gets a head of zeros, and so no gradient: it is left out. */
static double apply(LossTerm *base, const Batch *batch) {
    CycleLoss *term = (CycleLoss *)base;
    size_t end = (size_t)batch->size + batch->unlabelled;
    double loss = 0;

    for (size_t i = 0; i < end; i++) {
        for (size_t k = 0; k < batch->width; k++)
            term->rows[i * term->width + k] = batch->embedding[i * batch->width + k];
        term->rows[i * term->width + batch->width] = 1;
    }
    factorise(term, term->rows + batch->size * term->width, batch->unlabelled);
    memset(term->done, 0, side_count(term->classes) * sizeof(bool));
    for (size_t i = batch->size; i < end; i++) {
        uint32_t side = side_of(term->classes, batch->example[i]->class_index);

        md_check_interrupts();
        if (!term->done[side])
            loss += side_loss(term, batch, side);
        term->done[side] = true;
    }
    return loss;
}

LossTerm *loss_of_cycle(const Trainer *trainer, double weight) {
    CycleLoss *term = MD_NEW(CycleLoss, 1);
    const Classes *classes = trainer->dataset->classes;
    size_t width = (size_t)stack_outputs(trainer->encoder->stack) + 1;

    if (width - 1 > WIDEST_EMBEDDING)
        md_raise(FAULT_LIMIT, "Lower the last width of the option \"hidden\".",
                 "adapting by \"cycle\" needs an embedding of at most %d units", WIDEST_EMBEDDING);
    *term = (CycleLoss){{.apply = apply, .weight = weight},
                        classes,
                        width,
                        MD_NEW(double, (width * trainer->batch_size)),
                        MD_NEW(double, (width * width)),
                        MD_NEW(double, width),
                        MD_NEW(double, width),
                        MD_NEW(bool, side_count(classes))};
    return &term->base;
}
