/* A rank's part of an m x n matrix: block-cyclic in both dimensions and row-major, so that a row
 * exchange moves contiguous memory and the update is cuBLAS's fastest form.
 *
 * Its columns are cut into slabs, of which one at a time is resident: in the memory where the work
 * is done. A matrix larger than the device has several. The next slab changes places with as many
 * columns of the finished one, so the host holds only what does not fit. A caller may instead move
 * the slabs itself; see Arrival. */
#ifndef SOLVER_MATRIX_MATRIX_H
#define SOLVER_MATRIX_MATRIX_H

#include "gpu/backend.h"
#include "hpl/solver/comm/comm.h"

/* How a matrix that is the caller's comes to the device, slab by slab, while earlier slabs are
 * being factored. Column j's place there is j mod slab_width. If the matrix is split, the caller
 * takes the columns before matrix_stored_end back, as that grows. For a process that is alone, and
 * keeps the factors. The functions get the feed's context. */
typedef struct {
  int slabs;
  int64_t first_end, stride; /* in whole blocks; see arrival_end */
  IdleWork feed;             /* moves the copies on a little */
  bool is_moving;            /* their kernels must be let in beside the updates */
  /* Has later work on GPU_QUEUE_BULK follow the present slab's copy. */
  void (*await)(void *context);
  /* After the work that GPU_QUEUE_BULK now holds, so many rows of the resident columns are
   * final. */
  void (*finish_rows)(void *context, int64_t rows);
  /* matrix_fetch, for stored columns. */
  void (*fetch)(void *context, GpuQueue queue, View to, int64_t row, int64_t column);
} Arrival;

typedef struct {
  int64_t m, n;
  int64_t order; /* the lesser: how many columns have pivots */
  Axis rows, cols;
  int64_t height, width; /* local; the width may include columns that pad it */
  int64_t slab_width;
  int64_t slabs; /* up to n, which may exceed an int */
  int slab;      /* the one that is resident */
  View resident;
  /* On the host, where column j is local column j + slab_width at first; or the caller's own. */
  View stored;
  View bounce;       /* on the device: two halves that rows pass through */
  GpuEvent *free[2]; /* of each half */
  GpuEvent *moved;
  const Arrival *arrival; /* or NULL */
} Matrix;

/* The resident slab's local columns are [slab_begin, slab_end). */
int64_t slab_begin(const Matrix *matrix);
int64_t slab_end(const Matrix *matrix);

/* The local column at or after a global one, held within those. */
int64_t slab_column(const Matrix *matrix, int64_t global);

/* The first global column beyond the resident slab. */
int64_t slab_global_end(const Matrix *matrix);

/* Local columns of one slab, resident or finished, wherever they now lie. */
View matrix_columns(const Matrix *matrix, int64_t first, int64_t count);

/* Where local columns of one slab lie while they are resident. */
View matrix_place(const Matrix *matrix, int64_t first, int64_t count);

/* The local columns before this are finished, and stored. */
int64_t matrix_stored_end(const Matrix *matrix);
bool matrix_is_stored(const Matrix *matrix, int64_t column);

/* Copies the block at local (row, column) to a resident view of either storage order. */
void matrix_fetch(const Matrix *matrix, GpuQueue queue, View to, int64_t row, int64_t column);

/* Writes a view of the resident memory, on GPU_QUEUE_BULK. It stands for the local columns from
 * `first` on, and those beyond the matrix's last must become zero. */
typedef void Fill(const Matrix *matrix, View to, int64_t first);

/* Has every slab filled, and leaves the first resident. */
void matrix_fill(Matrix *matrix, Fill *fill);

/* In place of that, for the caller's matrix. The arrival must last as long as this one is used. */
void matrix_expect(Matrix *matrix, const Arrival *arrival, View callers);

/* Slab 0 ends at first_end, slab i at i strides, and the last at the width. 0 for slab -1. */
int64_t arrival_end(const Matrix *matrix, int slab);

/* What the host should do for the matrix while it waits; or NULL. */
const IdleWork *matrix_idle_work(const Matrix *matrix);

/* Makes the next slab resident, in order with GPU_QUEUE_BULK. */
void matrix_next_slab(Matrix *matrix);

#endif
