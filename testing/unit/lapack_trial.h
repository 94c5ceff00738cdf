/* Calls of the LAPACK routines on matrices chosen to be hard. Results are held to the componentwise
 * error bounds of Gaussian elimination, which no scaling of rows or columns loosens. */
#ifndef TESTING_UNIT_LAPACK_TRIAL_H
#define TESTING_UNIT_LAPACK_TRIAL_H

#include "testing/unit/check.h"

typedef enum {
  RANDOM,
  TIES,         /* of ones and minus ones */
  WILD_ROWS,    /* scaled by up to 2^400 either way */
  WILD_COLUMNS, /* by up to 2^600, so that the ratios within a row overflow */
  BAD_L,        /* the inverses of L's diagonal blocks grow exponentially */
  PARTLY_BAD_L, /* only in the second quarter of its columns */
  HIDDEN_BAD_L, /* by rows that shrink, which make L look like the identity */
  ZERO_COLUMN,
  SUBNORMAL, /* this and the next two are in one column */
  WITH_NAN,
  WITH_INFINITY,
  KINDS
} Kind;

typedef struct {
  Array array;
  View view; /* on the host, with a gap after each line */
  bool on_device;
} Operand;

/* Where the calls of a test are expected. */
extern enum hplgpu_route route;

Operand operand_of(int64_t rows, int64_t cols, bool row_major, bool on_device);
Operand clone_of(Operand x);
double *placed(Operand *x);
void fetch(Operand x);
int order_of(View v);

/* Plain elimination, for the matrices that have no error bound. */
void eliminate(View a, int *ipiv);
void check_factors(Operand a, Operand factors, const int *ipiv, Kind kind);
void take(enum hplgpu_route wanted, size_t memory_limit);
uint64_t calls_on(enum hplgpu_route counted);

/* Multiples of op(A)'s columns, or random ones where the errors of those would overflow. */
Operand right_hand_sides(View op, bool row_major, int nrhs, Kind kind);
void solve_with(Operand a, Operand *factors, Operand *pivots, bool transposed, int nrhs, Kind kind);

/* By gesv if there are right-hand sides, and then with the same factors by getrs. */
void trial(int m, int n, int nrhs, Kind kind);
void trials(int rounds, int least, int most);

#endif
