/* Preloaded into xhpl by tests: it records calls of BLAS and MPI, or makes them go wrong.
 *
 *   MEDDLE_LOG      a file that gets a line for each message, new group, BLAS call and result
 *   MEDDLE          offset, nan or nudge: changes one entry of one product's result
 *                   trsm: the same for a solve of order MEDDLE_DEPTH
 *                   slow, stall: every such product takes long, or one never ends
 *                   stop: the whole process stops in one
 *                   message: flips a bit of one message after its checksum was made
 *                   freeze: the process stops as soon as MPI has started
 *   MEDDLE_DEPTH    the k of the products that count; they are also 200 or more long
 *   MEDDLE_DELAY    the milliseconds that slow adds (30)
 *   MEDDLE_AT       the number of the one to be hit (1)
 *   MEDDLE_SET_BACK the seconds by which the wall clock seems to be set back after each reading
 *   MEDDLE_NODE     a number: ranks with the same one form a node; every rank must have it.
 *                   To xhpl, its host is then node0, node1 and so on
 */
#include <cblas.h>
#include <dlfcn.h>
#include <malloc.h>
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool meddles(const char *how) {
  const char *wanted = getenv("MEDDLE");
  return wanted && strcmp(wanted, how) == 0;
}

static long setting(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : otherwise;
}

__attribute__((format(printf, 1, 2))) static void record(const char *format, ...) {
  static FILE *log;
  if (!getenv("MEDDLE_LOG")) return;
  if (!log) setvbuf(log = fopen(getenv("MEDDLE_LOG"), "w"), NULL, _IOLBF, 0);
  va_list arguments;
  va_start(arguments, format);
  vfprintf(log, format, arguments);
  va_end(arguments);
}

void cblas_dgemm(enum CBLAS_ORDER Order, enum CBLAS_TRANSPOSE TransA, enum CBLAS_TRANSPOSE TransB,
                 int M, int N, int K, double alpha, const double *A, int lda, const double *B,
                 int ldb, double beta, double *C, int ldc) {
  static long products;
  record("dgemm %d %d %d %d %d %d\n", M, N, K, TransA != CblasNoTrans, TransB != CblasNoTrans, ldc);
  REAL(cblas_dgemm)(Order, TransA, TransB, M, N, K, alpha, A, lda, B, ldb, beta, C, ldc);
  if (K != setting("MEDDLE_DEPTH", 0) || alpha != -1 || (M < 200 && N < 200) || N == 1) return;
  if (meddles("slow")) usleep(1000 * (unsigned)setting("MEDDLE_DELAY", 30));
  if (++products != setting("MEDDLE_AT", 1)) return;
  double *entry = &C[(size_t)(N - 1) * (size_t)ldc + (size_t)M / 2];
  if (meddles("offset")) *entry += 1e-3;
  if (meddles("nudge")) *entry += 1e-14;
  if (meddles("nan")) *entry = NAN;
  if (meddles("stop")) raise(SIGSTOP);
  while (meddles("stall")) pause();
}

void cblas_dtrsm(enum CBLAS_ORDER Order, enum CBLAS_SIDE Side, enum CBLAS_UPLO Uplo,
                 enum CBLAS_TRANSPOSE TransA, enum CBLAS_DIAG Diag, int M, int N, double alpha,
                 const double *A, int lda, double *B, int ldb) {
  record("dtrsm %d %d %d %d\n", M, N, Order == CblasRowMajor, TransA != CblasNoTrans);
  REAL(cblas_dtrsm)(Order, Side, Uplo, TransA, Diag, M, N, alpha, A, lda, B, ldb);
  static long solves;
  if (meddles("trsm") && M == setting("MEDDLE_DEPTH", 0) && ++solves == setting("MEDDLE_AT", 1))
    B[1] += 1e-3;
}

/* Tag 0 is for folds; the others are transfers, counted from 1 within their group. */
int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
  static long messages;
  static char spoiled[1 << 22];
  if (tag > 0) record("send %d %d %d\n", tag, dest, count);
  if (tag > 0 && meddles("message") && ++messages == setting("MEDDLE_AT", 1)) {
    buf = memcpy(spoiled, buf, (size_t)count);
    spoiled[0] ^= 1;
  }
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
  int code = PMPI_Init_thread(argc, argv, required, provided);
  if (meddles("freeze")) raise(SIGSTOP);
  return code;
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm) {
  record("split %d %d\n", color, key);
  return PMPI_Comm_split(comm, color, key, newcomm);
}

int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm) {
  long node = setting("MEDDLE_NODE", -1);
  if (node < 0 || split_type != MPI_COMM_TYPE_SHARED)
    return PMPI_Comm_split_type(comm, split_type, key, info, newcomm);
  return PMPI_Comm_split(comm, (int)node, key, newcomm);
}

int gethostname(char *name, size_t len) {
  bool asked_by_xhpl = len == 71; /* MPI must go on seeing one host */
  if (!asked_by_xhpl || !getenv("MEDDLE_NODE")) return REAL(gethostname)(name, len);
  snprintf(name, len, "node%s", getenv("MEDDLE_NODE"));
  return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time) {
  static __typeof__(clock_gettime) *_Atomic real;
  if (!real) real = REAL(clock_gettime);
  int code = real(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += setting("MEDDLE_SET_BACK", 0);
  return code;
}

/* Called as each result is printed. */
char *ctime_r(const time_t *restrict timer, char *restrict buf) {
  struct mallinfo2 heap = mallinfo2();
  record("heap %zu\n", heap.uordblks + heap.hblkhd);
  return REAL(ctime_r)(timer, buf);
}
