/* The state of an HPL-MxP solve, and its parts. For the files of mxp/ only.
 *
 * Every narrow matrix is scaled so that its entries are of the order of A's off the diagonal,
 * whatever N is. With s a power of two near A's diagonal, what is kept is s L and U, and for the
 * diagonal blocks only GAIN L^-1 and GAIN s U^-1. */
#ifndef SOLVER_MXP_STATE_H
#define SOLVER_MXP_STATE_H

#include "hpl/solver/comm/transfer.h"
#include "hpl/solver/mxp/mxp.h"

/* An inverse has about 1 on its diagonal, and 1 / s off it. This keeps both in FP16's range. */
enum { GAIN = 4096 };

typedef struct {
  View lower, upper; /* each with zeros in its other triangle */
} Inverses;

/* A narrow matrix that one rank makes, and that its process row or column needs. */
typedef struct {
  View view;    /* where this rank reads it */
  void *buffer; /* unless the rank is alone in that row or column */
  Transfer *transfer;
  GpuEvent *made; /* it is in the sender's buffer, or the receiver's is free */
} Message;

enum { INVERSE_OF_L, INVERSE_OF_U, PANEL_OF_L, PANEL_OF_U, MESSAGES };

static inline bool goes_along_row(int message) {
  return message == INVERSE_OF_L || message == PANEL_OF_L;
}

/* The elimination of global rows and columns [first, first + width). */
typedef struct {
  int64_t first, width;
  bool in_my_rows, in_my_columns;
  int64_t top, below, left, right; /* the local rows and columns at its start and its end */
  Message messages[MESSAGES];
} Step;

enum { RESTART = 10 };

/* GMRES's vectors, on the host. Those that A multiplies go by local column, the others by row. */
typedef struct {
  double *r, *row_sums, *basis[RESTART + 1];
  double *x, *start, *directions[RESTART];
} Vectors;

struct Mxp {
  System system; /* its matrix only describes the distribution */
  int64_t order; /* N, padded */
  double scale;  /* s */

  View a;        /* FP32 */
  View factors;  /* narrow. Each row takes the place of the same row of `a`, from its start */
  View inverses; /* of this rank's diagonal blocks, each pair below the one before */
  void *panel;   /* a panel of `a`, rounded */
  View rounded, solved;         /* the same within a diagonal block, and what is made of that */
  Step steps[2];                /* used alternately */
  GpuEvent *updated, *inverted; /* the next diagonal block is up to date; it is factored */
  int64_t *zero_pivot;

  double *forward; /* by local row: L^-1 y, where this rank solved for it */
  Vectors vectors;
};

static inline Mxp *mxp_of(System *system) { return (Mxp *)system; }

/* mxp.c: those of a diagonal block that this rank owns, at a global column. */
Inverses inverses_at(const Mxp *mxp, int64_t first);

/* block.c: factors a diagonal block of `a`, which it destroys, on GPU_QUEUE_PANEL. */
void invert_block(const Mxp *mxp, View block, Inverses inverses, int64_t first);
/* to = s L21 of the rounded A21, and to = U12 of the rounded A12. */
void solve_for_l(const Mxp *mxp, GpuQueue queue, View to, View rounded, View upper);
void solve_for_u(const Mxp *mxp, GpuQueue queue, View to, View rounded, View lower);
/* c -= L U */
void subtract_factors(const Mxp *mxp, GpuQueue queue, View c, View l, View u);

#endif
