/* Checks the arguments of a BLAS or LAPACK call, and turns them into views. What a call does not
 * read may be anything. An illegal one is reported under the routine's name, unless that is
 * NULL. */
#ifndef HPL_LIB_ARGUMENTS_H
#define HPL_LIB_ARGUMENTS_H

#include "gpu/core/error.h"
#include "gpu/core/operations.h"
#include "hpl/lib/lapack/call.h"

/* False if the call is illegal, or its result is empty. */
bool read_gemm(const char *routine, Gemm *op, enum HPL_ORDER order, enum HPL_TRANS transa,
               enum HPL_TRANS transb, int64_t m, int64_t n, int64_t k, double alpha,
               const double *a, int64_t lda, const double *b, int64_t ldb, double beta, double *c,
               int64_t ldc);
bool read_trsm(const char *routine, Trsm *op, enum HPL_ORDER order, enum HPL_SIDE side,
               enum HPL_UPLO uplo, enum HPL_TRANS trans, enum HPL_DIAG diag, int64_t m, int64_t n,
               double alpha, const double *a, int64_t lda, double *b, int64_t ldb);

/* Those of all three routines. What one of them lacks is zero, but that m is n where A is
 * square. */
typedef struct {
  LapackRoutine routine;
  enum HPL_ORDER order;
  enum HPL_TRANS trans;
  int64_t m, n, nrhs;
  const double *a;
  int64_t lda;
  const void *ipiv;
  double *b;
  int64_t ldb;
} LapackArguments;

/* These return 0, or minus the first illegal argument's place in the routine of hplgpu.h. The
 * second reads getrs's ipiv, once that lies on the host. */
int read_lapack(const char *routine, LapackCall *call, const LapackArguments *arguments);
int check_ipiv(const char *routine, const LapackCall *call);

bool not_null(const char *routine, const char *name, const void *pointer);

#endif
