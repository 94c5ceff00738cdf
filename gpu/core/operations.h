/* The contract of every operation: the arguments that its kernel and its twin both get, and what
 * they must do. A twin is a kernel's reference implementation in plain C, which the CPU runs. Index
 * lists and vectors must lie where the matrix does. */
#ifndef GPU_CORE_OPERATIONS_H
#define GPU_CORE_OPERATIONS_H

#include "gpu/core/election.h"

#include <float.h>
#include <math.h>

enum { LAUNCH_SCRATCH_BYTES = 256 << 10 };

/* Where a kernel is to run. */
typedef struct {
  void *stream;
  int multiprocessors; /* that the stream may use */
  /* Those that a leaf must leave to NCCL's kernel. Both spin for other ranks, where they may have
   * started in the other order, so they would deadlock unless both fit on the GPU at once. */
  int nccl_sms;
  /* A workspace in device memory, zero at first, through which the blocks of a panel's kernel
   * communicate. There is only one, so only one stream at a time may run those. */
  void *scratch;
  SpinWatch *watch;
} Launch;

/* c = alpha a b + beta c. Engines get it with c column-major. */
typedef struct {
  double alpha, beta;
  View a, b, c;
} Gemm;

GPU_INLINE Gemm gemm_with_column_major_c(Gemm op) {
  Gemm transposed = {op.alpha, op.beta, view_transposed(op.b), view_transposed(op.a),
                     view_transposed(op.c)};
  return op.c.row_major ? transposed : op;
}

/* b = alpha t^-1 b. A solve from the right is this one, transposed. */
typedef struct {
  double alpha;
  View t, b;
  bool lower, unit;
} Trsm;

enum { SMALL_TRSM_ORDER = 64 }; /* the kernel small_trsm takes unit lower triangles up to this */
/* The kernel small_trsv takes row-major upper ones that are not unit, with one column in b. */
enum { SMALL_TRSV_ORDER = 256 };

/* y = x, with increments as in BLAS. */
typedef struct {
  int n;
  const double *x;
  int incx;
  double *y;
  int incy;
} VectorCopy;

/* Fills a row-major block, whose corner is local entry (first_row, first_col), with HPL's [A | b]
 * of order n. Columns beyond b become zero. */
typedef struct {
  View to;
  int64_t n, first_row, first_col;
  Axis rows, cols;
} Generate;

/* A copy between views of opposite storage order. */
typedef struct {
  View to, from;
} Transpose;

/* A gather and scatter of rows, from which laswp is made. Row to_rows[i] of `to` becomes row
 * from_rows[i] of `from`, for i < count. A NULL list stands for i, and a negative entry of to_rows
 * skips its row. No row may be both read and written. */
typedef struct {
  View to, from;
  const int32_t *to_rows, *from_rows;
  int64_t count;
} MoveRows;

/* Turns LAPACK's ipiv, "exchange row i with row pivots[i]" for each i < count in order, into moves
 * that can be made in parallel: top row i ends up holding row sources[i], and what it held goes to
 * row targets[i], or -1 if that stays among the top rows. A pivot outside [i, rows) is taken as
 * i. */
typedef struct {
  const int32_t *pivots;
  int32_t *sources, *targets;
  int32_t count, rows;
} TracePivots;

/* Pivoting compares magnitudes by their bits, which puts NaN above infinity and leaves no pair
 * unordered, so every column has a pivot in range. Ties go to the lowest row. A column whose pivot
 * is zero, subnormal or NaN is left unscaled. */

/* A leaf is the narrow block of columns at which a panel's recursive getrf ends, and that one
 * launch factors as getf2 would. This factors columns [first, first + width) of a column-major
 * panel, from row `first` down, and exchanges whole rows of the panel. pivots[j] becomes the row
 * that was exchanged with row j.
 *
 * On the device it may do so together with other ranks. The panel then has the rows that the
 * election describes, and pivots are counted from its first global row. */
typedef struct {
  View panel;
  int32_t *pivots;
  int32_t first, width;
  Election election;
} FactorLeaf;

/* The widest leaf that one launch can factor in a panel of some height, or 0, and the
 * SMs that it then needs, however many of the panel's columns are finished. */
typedef struct {
  int width, multiprocessors;
} LeafShape;

/* On Hopper, one call can factor up to LEAVES_WIDEST columns of a short panel as a run of leaves,
 * which do the trsm and gemm between them too. It is the same operation, without other ranks. The
 * panel's columns must start at multiples of 16 bytes, and `first` must be even. Each leaf is a
 * thread-block cluster of up to LARGEST_CLUSTER blocks, which would start late on SMs that an
 * update is using. */
enum { LEAVES_WIDEST = 512, LARGEST_CLUSTER = 16 };

/* A candidate for pivot, with its whole row of the panel. */
typedef struct {
  uint64_t magnitude;
  int64_t row; /* -1 if there was none */
  double values[];
} PivotOffer;

enum { GPU_STEP_WIDTH = 8 };

/* One column of getf2, with the pivots chosen between calls: on the CPU, and on a GPU where a
 * kernel cannot spin for other ranks. It does either part, or both:
 *
 * If `eliminate`: offer->values is the pivot row of column `column`. The panel's row `column` moves
 * to row `vacated`, if that is not -1, and the pivot row takes its place. Then the column is
 * eliminated from the columns up to `end`, at most GPU_STEP_WIDTH from `column`.
 *
 * If `search`: the offer becomes the best row, from `first_candidate` down, for the next column, or
 * for `column` itself when nothing was eliminated.
 *
 * With the panel on the device, the offer lies in GPU_PINNED memory and is read during the call. */
typedef struct {
  View panel;
  PivotOffer *offer;
  bool eliminate, search;
  int32_t column, end;
  int64_t vacated, first_candidate;
} FactorStep;

enum { GPU_INVERSE_ORDER = 256 };

/* trtri on the diagonal blocks of a unit lower triangle, so that trsm can be done by gemm. Each is
 * of order GPU_INVERSE_ORDER but for the last, and the inverses are laid side by side. Both
 * matrices are column-major. */
typedef struct {
  View lower, inverses;
} InvertBlocks;

/* The residual of a solve by an inverse grows with the infinity norm of |L| |L^-1|. Partial
 * pivoting gives a random matrix's blocks 2000 to 4500, and about 10 roundings; at this limit the
 * worst found was about 500, which is twice substitution's bound. */
enum { MAX_INVERSE_GROWTH = 8192 };

/* Sets unsafe[k] to 0 if |L| |L^-1| w is at most that limit times w in every row of block k, and
 * else, or for a NaN, to 1. That is asked of two w: ones, which gives the norm; and |L| times the
 * magnitudes of the pivots on `lower`'s diagonal, which sees a growth that the scaling of A's rows
 * hides. */
typedef struct {
  InvertBlocks blocks;
  int32_t *unsafe;
} JudgeInverses;

/* x has been made from b with the inverse of t's unit lower triangle. Those of its columns that
 * need it are made again by substitution. */
typedef struct {
  View t, b, x;
  const int32_t *unsafe;
} SubstituteUnsafe;

/* An inverse's zeros carry an infinity or NaN to the rows above it. Any such shows in the last. */
GPU_INLINE bool needs_substitution(const SubstituteUnsafe *op, int64_t column) {
  return *op->unsafe || !(fabs(*view_at(op->x, op->x.rows - 1, column)) <= DBL_MAX);
}

typedef enum { PART_ALL, PART_UNIT_LOWER, PART_UPPER } Part;

/* products[i] = sum of a(i,j) x[j], and magnitudes[i] = sum of |a(i,j) weights[j]|. A NULL x or
 * weights stands for ones. */
typedef struct {
  View a;
  const double *x, *weights;
  double *products, *magnitudes;
  Part part; /* of a; the rest counts as zero */
} RowSums;

/* The next two operations catch silent data corruption during a solve. They record what they find
 * in a CheckState beside their data, so the host need not wait for each check. */

typedef struct {
  uint64_t first_fault;      /* the lowest `label` of a failed check; starts at UINT64_MAX */
  uint64_t widest_tolerance; /* the largest error allowed to a row, as bits; starts at 0 */
} CheckState;

/* Tests an identity between row sums, as algorithm-based fault tolerance does. It fails unless
 * |terms[0] - terms[1] - terms[2]| <= tolerance * (sum of sizes) in every row. A NULL vector counts
 * as zeros, and what is not finite fails. */
typedef struct {
  const double *terms[3], *sizes[3];
  int64_t count;
  double tolerance;
  uint64_t label;
  CheckState *state;
} Balance;

/* Guards a matrix that is sent to another rank. Each row, which is contiguous and of any type, is
 * followed by a 64-bit checksum of its bits. With a NULL `state` the sender writes the checksums;
 * otherwise the receiver verifies them. */
typedef struct {
  View rows;
  uint64_t label;
  CheckState *state;
} Seal;

GPU_INLINE int64_t sealed_words(View rows) { return ceil_div((int64_t)view_line_bytes(rows), 8); }

#endif
