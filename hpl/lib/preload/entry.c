/* libhplgpu-blas.so stands between a program and its own BLAS and LAPACK, and sends large calls to
 * the GPU. It has a backend to itself, and links no BLAS. These are the routines that it serves. */
#include "hpl/lib/arguments.h"
#include "hpl/lib/preload/names.h"

/* The enum's value for a letter in either case, or 0. */
static inline int value_of(const char *letter, const char *capitals, int first) {
  for (int i = 0; capitals[i]; i++)
    if (*letter == capitals[i] || *letter == capitals[i] - 'A' + 'a') return first + i;
  return 0;
}

/* clang-format off */
#define CBLAS_GEMM(P) \
  P(Enum, order), P(Enum, transa), P(Enum, transb), P(Integer, m), P(Integer, n), P(Integer, k), \
  P(double, alpha), P(const double *, a), P(Integer, lda), P(const double *, b), P(Integer, ldb), \
  P(double, beta), P(double *, c), P(Integer, ldc)
#define FORTRAN_GEMM(P) \
  P(const char *, transa), P(const char *, transb), P(IntegerRef, m), P(IntegerRef, n), \
  P(IntegerRef, k), P(const double *, alpha), P(const double *, a), P(IntegerRef, lda), \
  P(const double *, b), P(IntegerRef, ldb), P(const double *, beta), P(double *, c), \
  P(IntegerRef, ldc)
#define CBLAS_TRSM(P) \
  P(Enum, order), P(Enum, side), P(Enum, uplo), P(Enum, trans), P(Enum, diag), P(Integer, m), \
  P(Integer, n), P(double, alpha), P(const double *, a), P(Integer, lda), P(double *, b), \
  P(Integer, ldb)
#define FORTRAN_TRSM(P) \
  P(const char *, side), P(const char *, uplo), P(const char *, trans), P(const char *, diag), \
  P(IntegerRef, m), P(IntegerRef, n), P(const double *, alpha), P(const double *, a), \
  P(IntegerRef, lda), P(double *, b), P(IntegerRef, ldb)
#define FORTRAN_GETRF(P) \
  P(IntegerRef, m), P(IntegerRef, n), P(double *, a), P(IntegerRef, lda), P(void *, ipiv), \
  P(void *, info)
#define FORTRAN_GETRS(P) \
  P(const char *, trans), P(IntegerRef, n), P(IntegerRef, nrhs), P(const double *, a), \
  P(IntegerRef, lda), P(const void *, ipiv), P(double *, b), P(IntegerRef, ldb), P(void *, info)
#define FORTRAN_GESV(P) \
  P(IntegerRef, n), P(IntegerRef, nrhs), P(double *, a), P(IntegerRef, lda), P(void *, ipiv), \
  P(double *, b), P(IntegerRef, ldb), P(void *, info)
/* clang-format on */

static bool gemm_is_offered(int64_t m, int64_t n, int64_t k) {
  return 2.0 * (double)m * (double)n * (double)k >= least_flops_offered;
}

static inline Outcome offer_cblas_gemm(bool ilp64, CBLAS_GEMM(AS_PARAMETER)) {
  m = integer_of(ilp64, m);
  n = integer_of(ilp64, n);
  k = integer_of(ilp64, k);
  if (!gemm_is_offered(m, n, k)) return PASSED_ON;
  Gemm op;
  bool legal =
      read_gemm(NULL, &op, (int)order, (int)transa, (int)transb, m, n, k, alpha, a,
                integer_of(ilp64, lda), b, integer_of(ilp64, ldb), beta, c, integer_of(ilp64, ldc));
  return offer_gemm(legal ? &op : NULL);
}

/* Inlined, so that a small call does not pay for passing its arguments once more. */
__attribute__((always_inline)) static inline Outcome
offer_fortran_gemm(bool ilp64, FORTRAN_GEMM(AS_PARAMETER)) {
  if (!gemm_is_offered(integer_at(ilp64, m), integer_at(ilp64, n), integer_at(ilp64, k)))
    return PASSED_ON; /* spares a small call the reading of its letters */
  return offer_cblas_gemm(true, HplColumnMajor, value_of(transa, "NTC", HplNoTrans),
                          value_of(transb, "NTC", HplNoTrans), integer_at(ilp64, m),
                          integer_at(ilp64, n), integer_at(ilp64, k), *alpha, a,
                          integer_at(ilp64, lda), b, integer_at(ilp64, ldb), *beta, c,
                          integer_at(ilp64, ldc));
}

static inline Outcome offer_cblas_trsm(bool ilp64, CBLAS_TRSM(AS_PARAMETER)) {
  m = integer_of(ilp64, m);
  n = integer_of(ilp64, n);
  if ((double)m * (double)n * (double)((int)side == HplLeft ? m : n) < least_flops_offered)
    return PASSED_ON;
  Trsm op;
  bool legal = read_trsm(NULL, &op, (int)order, (int)side, (int)uplo, (int)trans, (int)diag, m, n,
                         alpha, a, integer_of(ilp64, lda), b, integer_of(ilp64, ldb));
  return offer_trsm(legal ? &op : NULL);
}

static inline Outcome offer_fortran_trsm(bool ilp64, FORTRAN_TRSM(AS_PARAMETER)) {
  return offer_cblas_trsm(
      true, HplColumnMajor, value_of(side, "LR", HplLeft), value_of(uplo, "UL", HplUpper),
      value_of(trans, "NTC", HplNoTrans), value_of(diag, "NU", HplNonUnit), integer_at(ilp64, m),
      integer_at(ilp64, n), *alpha, a, integer_at(ilp64, lda), b, integer_at(ilp64, ldb));
}

/* All three routines, as a getrs whose A has m rows. The solver counts those in 32 bits. */
static Outcome offer_routine(LapackRoutine routine, bool ilp64, IntegerRef m,
                             FORTRAN_GETRS(AS_PARAMETER)) {
  LapackArguments arguments = {routine,
                               HplColumnMajor,
                               value_of(trans, "NTC", HplNoTrans),
                               .m = integer_at(ilp64, m),
                               .n = integer_at(ilp64, n),
                               .nrhs = integer_at(ilp64, nrhs),
                               .a = a,
                               .lda = integer_at(ilp64, lda),
                               .ipiv = ipiv,
                               .b = b,
                               .ldb = integer_at(ilp64, ldb)};
  LapackCall call;
  bool legal = read_lapack(NULL, &call, &arguments) == 0 && !lapack_is_empty(&call) &&
               max64(call.a.rows, call.a.cols) <= INT32_MAX;
  if (lapack_flops(&call) < least_flops_offered) return PASSED_ON;
  call.ilp64 = ilp64;
  Outcome outcome = offer_lapack(legal && check_ipiv(NULL, &call) == 0 ? &call : NULL);
  if (outcome == DONE) set_integer(ilp64, info, call.info);
  return outcome;
}

static Outcome offer_getrf(bool ilp64, FORTRAN_GETRF(AS_PARAMETER)) {
  const int64_t zero = 0; /* in either width */
  return offer_routine(GETRF, ilp64, m, "N", n, &zero, a, lda, ipiv, NULL, &zero, info);
}

static Outcome offer_getrs(bool ilp64, FORTRAN_GETRS(AS_PARAMETER)) {
  return offer_routine(GETRS, ilp64, n, FORTRAN_GETRS(AS_ARGUMENT));
}

static Outcome offer_gesv(bool ilp64, FORTRAN_GESV(AS_PARAMETER)) {
  return offer_routine(GESV, ilp64, n, "N", FORTRAN_GESV(AS_ARGUMENT));
}

C_ROUTINE(cblas_dgemm, offer_cblas_gemm, CBLAS_GEMM)
C_ROUTINE(cblas_dtrsm, offer_cblas_trsm, CBLAS_TRSM)
FORTRAN_ROUTINE(dgemm, offer_fortran_gemm, FORTRAN_GEMM, TWO_LETTERS)
FORTRAN_ROUTINE(dtrsm, offer_fortran_trsm, FORTRAN_TRSM, FOUR_LETTERS)
FORTRAN_ROUTINE(dgetrf, offer_getrf, FORTRAN_GETRF, NO_LETTERS)
FORTRAN_ROUTINE(dgetrs, offer_getrs, FORTRAN_GETRS, ONE_LETTER)
FORTRAN_ROUTINE(dgesv, offer_gesv, FORTRAN_GESV, NO_LETTERS)
