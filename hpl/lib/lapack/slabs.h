/* Moves the slabs of a caller's matrix through the device while it is factored. The next slab is
 * uploaded beside the work on this one. If the matrix is split, finished slabs go back to their
 * places in it, to make room. During the last slab a large host matrix gets its finished rows. No
 * second thread drives CUDA: the solver's own waits move all that on. */
#ifndef HPL_LIB_LAPACK_SLABS_H
#define HPL_LIB_LAPACK_SLABS_H

#include "hpl/solver/matrix/matrix.h"

enum { SLABS_AHEAD = 3 }; /* the most that are uploaded and not finished */
enum { STEPS_AHEAD = 4 }; /* the most whose rows are waited for */

typedef struct {
  GpuEvent *reached;
  int64_t rows;
} RowMark;

/* It points into itself, and so may not be moved. */
typedef struct {
  Arrival arrival;
  const Matrix *matrix;
  View callers;
  int uploading;     /* the slab that is being queued, */
  int64_t line;      /* and its next line */
  int64_t delivered; /* the columns before this are written back, or were about to be */
  int64_t final_rows, delivered_rows; /* of the other columns */
  RowMark marks[STEPS_AHEAD];         /* a queue, */
  int64_t marks_set, marks_passed;    /* and its ends */
  GpuEvent *arrived[SLABS_AHEAD], *may_fetch;
} Slabs;

/* After gpu_transfers_prepare. The factorization does the rest. A split matrix must have an even
 * number of block columns resident, and at least four. */
void slabs_begin(Slabs *slabs, Matrix *matrix, View callers);
/* After the factorization: writes back all the rest. */
void slabs_deliver(Slabs *slabs);

static inline bool slabs_wrote(const Slabs *slabs) {
  return slabs->delivered > 0 || slabs->delivered_rows > 0;
}

/* It may also be zero. */
void slabs_close(Slabs *slabs);

#endif
