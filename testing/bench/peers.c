/* NVIDIA's own routines, timed for `make bench`. Each command prints lines of "NAME GFLOPS".
 *
 *   peers dgemm TIME   cuBLAS's best DGEMM rate, sustained for that many seconds
 *   peers fp16         cuBLAS's FP16 product into FP32 at k=4096, for two seconds
 *   peers product      HPL_dgemm and cuBLAS in turn, on device operands, at growing depths
 *   peers getrf N...   cuSOLVER's LU and solve of HPL's matrix, at HPL's flop count
 *   peers lapack N...  hplgpu_dgetrf and cuSOLVER's LU, on the device and in pageable memory
 *   peers split N      hplgpu_dgetrf of a host matrix of 1.5 times the device memory allowed
 *   peers offload N    HPL_dgemm and cuBLASXt on pageable host operands
 *   peers crossover    HPL_dgemm on host operands, on the CPU and offloaded, at growing orders */
#include "gpu/backend.h"
#include "gpu/ops/ops.h"

#include <cublasXt.h>
#include <cublas_v2.h>
#include <cusolverDn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void must(int status, const char *call) {
  if (status == 0) return;
  fprintf(stderr, "peers: %s failed with status %d\n", call, status);
  exit(4);
}

#define MUST(call) must((int)(call), #call)

static double idle_clock(void) {
  MUST(cudaDeviceSynchronize());
  return gpu_clock();
}

static void fill(double *data, int64_t rows, int64_t cols) {
  Axis whole = {1, 1, 0};
  gpu_generate(GPU_QUEUE_DEFAULT, &(Generate){.to = view_of(data, rows, cols, cols, true),
                                              .n = cols,
                                              .rows = whole,
                                              .cols = whole});
}

static double *device_matrix(int64_t rows, int64_t cols) {
  double *data = gpu_alloc(GPU_DEVICE, (size_t)(rows * cols) * sizeof *data);
  fill(data, rows, cols);
  return data;
}

enum { ORDER = 32768, DEEPEST = 4096 };

typedef struct {
  cublasHandle_t handle;
  double *a, *b, *c;
} Update;

static Update update_new(void) {
  Update update = {.a = device_matrix(ORDER, 2L * DEEPEST), .c = device_matrix(ORDER, ORDER)};
  update.b = update.a + (int64_t)DEEPEST * ORDER;
  MUST(cublasCreate(&update.handle));
  return update;
}

/* At the power cap the clock takes a moment to settle, so a second of the load goes untimed. */
static double sustained_rate(Update u, bool ours, int k, double seconds) {
  const int n = ORDER;
  const double alpha = -1;
  const double beta = 1;
  int calls = 0;
  double start = 0;
  for (int timed = 0; timed < 2; timed++)
    for (calls = 0, start = idle_clock(); idle_clock() - start < (timed ? seconds : 1); calls++)
      if (ours)
        HPL_dgemm(HplColumnMajor, HplNoTrans, HplTrans, n, n, k, alpha, u.a, n, u.b, n, beta, u.c,
                  n);
      else
        MUST(cublasDgemm(u.handle, CUBLAS_OP_N, CUBLAS_OP_T, n, n, k, &alpha, u.a, n, u.b, n, &beta,
                         u.c, n));
  return 2e-9 * n * n * k * calls / (idle_clock() - start);
}

static void dgemm(double seconds) {
  Update update = update_new();
  double best = 0;
  for (int k = 2048; k <= (seconds > 1 ? 2048 : DEEPEST); k *= 2)
    best = fmax(best, sustained_rate(update, false, k, seconds));
  printf("dgemm %.1f\n", best);
}

static void product(void) {
  static const int depths[] = {2048, 1024, 256};
  Update update = update_new();
  for (size_t i = 0; i < sizeof depths / sizeof *depths; i++) {
    printf("ours-%d %.1f\n", depths[i], sustained_rate(update, true, depths[i], 1));
    printf("cublas-%d %.1f\n", depths[i], sustained_rate(update, false, depths[i], 1));
  }
}

/* Of random operands, with the better of two storage orders. */
static void fp16(void) {
  const int n = 32768;
  const int k = 4096;
  const float alpha = -1e-3F;
  const float beta = 1;
  cublasHandle_t handle;
  MUST(cublasCreate(&handle));
  View c = view_typed(TYPE_F32, gpu_alloc(GPU_DEVICE, 4UL * n * n), n, n, n, true);
  View a = view_typed(TYPE_F16, gpu_alloc(GPU_DEVICE, 4UL * n * k), 2L * k, n, n, true);
  Axis whole = {n, 1, 0};
  gpu_generate_single(GPU_QUEUE_DEFAULT,
                      &(GenerateSingle){{n, whole, whole, device_matrix(1, n)}, c, 0});
  gpu_narrow(GPU_QUEUE_DEFAULT, &(Narrow){a, view_rows(c, 0, a.rows)});
  double best = 0;
  for (int transposed = 0; transposed < 2; transposed++) {
    int calls = 0;
    double start = 0;
    for (int timed = 0; timed < 2; timed++)
      for (calls = 0, start = idle_clock(); idle_clock() - start < 1 + timed; calls++)
        MUST(cublasGemmEx(handle, transposed ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, n, n, k,
                          &alpha, a.data, CUDA_R_16F, transposed ? k : n, view_address(a, k, 0),
                          CUDA_R_16F, k, &beta, c.data, CUDA_R_32F, n, CUBLAS_COMPUTE_32F,
                          CUBLAS_GEMM_DEFAULT));
    best = fmax(best, 2e-9 * n * n * k * calls / (idle_clock() - start));
  }
  printf("fp16 %.1f\n", best);
}

/* With `host`, that matrix is copied there and back in the time. */
static double time_getrf(cusolverDnHandle_t handle, int64_t n, bool solves, double *host) {
  size_t bytes = (size_t)(n * n) * sizeof *host;
  size_t device_bytes;
  size_t host_bytes;
  double *a = device_matrix(n + 1, n);
  int64_t *pivots = gpu_alloc(GPU_DEVICE, (size_t)(n + 1) * sizeof *pivots);
  int *info = (int *)(pivots + n);
  MUST(cusolverDnXgetrf_bufferSize(handle, NULL, n, n, CUDA_R_64F, a, n, CUDA_R_64F, &device_bytes,
                                   &host_bytes));
  void *device_work = gpu_alloc(GPU_DEVICE, device_bytes);
  void *host_work = gpu_alloc(GPU_HOST, host_bytes);
  double start = idle_clock();
  if (host) MUST(cudaMemcpy(a, host, bytes, cudaMemcpyHostToDevice));
  MUST(cusolverDnXgetrf(handle, NULL, n, n, CUDA_R_64F, a, n, pivots, CUDA_R_64F, device_work,
                        device_bytes, host_work, host_bytes, info));
  if (host) MUST(cudaMemcpy(host, a, bytes, cudaMemcpyDeviceToHost));
  if (solves)
    MUST(cusolverDnXgetrs(handle, NULL, CUBLAS_OP_N, n, 1, CUDA_R_64F, a, n, pivots, CUDA_R_64F,
                          a + n * n, n, info));
  double seconds = idle_clock() - start;
  gpu_free(a);
  gpu_free(pivots);
  gpu_free(device_work);
  gpu_free(host_work);
  return seconds;
}

/* The best of as many runs as xhpl gets. */
static void getrf(char **orders) {
  cusolverDnHandle_t handle;
  MUST(cusolverDnCreate(&handle));
  time_getrf(handle, 8192, true, NULL);
  for (; *orders; orders++) {
    int64_t n = strtol(*orders, NULL, 10);
    double best = INFINITY;
    for (int run = 0; run < (n <= 32768 ? 3 : 1); run++)
      best = fmin(best, time_getrf(handle, n, true, NULL));
    printf("getrf-%s %.1f\n", *orders, 1e-9 * (double)(n * n) * (2.0 / 3 * (double)n + 1.5) / best);
  }
}

/* With these as the sums of A's columns, A^T x = sums is solved by ones. */
static void check_factors(int n, const double *a, const int *ipiv, const double *sums) {
  double *x = gpu_alloc(GPU_HOST, (size_t)n * sizeof *x);
  HPL_dcopy(n, sums, 1, x, 1);
  hplgpu_set_threshold(0); /* the CPU would take longer than the LU did */
  MUST(hplgpu_dgetrs(HplColumnMajor, HplTrans, n, 1, a, n, ipiv, x, n));
  for (int i = 0; i < n; i++) must(!(fabs(x[i] - 1) < 1e-4), "the check of the factors");
  gpu_free(x);
}

/* A call that ends on the CPU would time something else. */
static double time_our_getrf(int n, double *host, bool checks) {
  double *a = host ? host : device_matrix(n, n);
  GpuSpace space = host ? GPU_HOST : GPU_DEVICE;
  int *ipiv = gpu_alloc(space, (size_t)n * sizeof *ipiv);
  double *sums = gpu_alloc(space, 2 * (size_t)n * sizeof *sums);
  if (checks)
    gpu_row_sums(GPU_QUEUE_DEFAULT,
                 &(RowSums){view_of(a, n, n, n, true), NULL, NULL, sums, sums + n, PART_ALL});
  uint64_t on_cpu = hplgpu_route_count(HPLGPU_ROUTE_CPU).calls;
  double start = idle_clock();
  MUST(hplgpu_dgetrf(HplColumnMajor, n, n, a, n, ipiv));
  double seconds = idle_clock() - start;
  MUST(hplgpu_route_count(HPLGPU_ROUTE_CPU).calls - on_cpu);
  if (checks) check_factors(n, a, ipiv, sums);
  if (!host) gpu_free(a);
  gpu_free(ipiv);
  gpu_free(sums);
  return seconds;
}

/* The best of so many runs, by cuSOLVER if there is a handle. */
static double getrf_rate(cusolverDnHandle_t handle, int n, bool on_host, int runs) {
  double *host = on_host ? gpu_alloc(GPU_HOST, (size_t)n * (size_t)n * sizeof *host) : NULL;
  MUST(on_host && !host);
  double best = INFINITY;
  for (int run = 0; run < runs; run++) {
    if (host) fill(host, n, n);
    best = fmin(best, handle ? time_getrf(handle, n, false, host)
                             : time_our_getrf(n, host, run == runs - 1));
  }
  gpu_free(host);
  return 2e-9 / 3 * n * n * n / best;
}

static void lapack(char **orders) {
  cusolverDnHandle_t handle;
  MUST(cusolverDnCreate(&handle));
  for (; *orders; orders++)
    for (int on_host = 0; on_host < 2; on_host++) {
      int n = (int)strtol(*orders, NULL, 10);
      const char *place = on_host ? "host" : "device";
      printf("ours-%s-%d %.1f\n", place, n, getrf_rate(NULL, n, on_host, 3));
      printf("cusolver-%s-%d %.1f\n", place, n, getrf_rate(handle, n, on_host, 3));
    }
}

static void split(int n) {
  hplgpu_set_memory_limit((size_t)((double)n * n * sizeof(double) / 1.5));
  getrf_rate(NULL, 8192, true, 1); /* loads the kernels */
  printf("split %.1f\n", getrf_rate(NULL, n, true, 1));
}

/* The best of three, by cuBLASXt if there is a handle. */
static double host_product_rate(cublasXtHandle_t handle, double *data, int n) {
  const double one = 1;
  size_t size = (size_t)n;
  double *b = data + size * size;
  double *c = b + size * size;
  double best = INFINITY;
  for (int run = 0; run < 3; run++) {
    double start = idle_clock();
    if (handle)
      MUST(cublasXtDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one, data, size, b,
                         size, &one, c, size));
    else
      HPL_dgemm(HplColumnMajor, HplNoTrans, HplNoTrans, n, n, n, 1, data, n, b, n, 1, c, n);
    best = fmin(best, idle_clock() - start);
  }
  return 2e-9 * n * n * n / best;
}

static double *host_operands(int n) {
  double *data = gpu_alloc(GPU_HOST, 3 * (size_t)n * (size_t)n * sizeof *data);
  MUST(data == NULL);
  fill(data, 3L * n, n);
  return data;
}

/* cuBLASXt gets its best tile size; its default of 1024 is far slower. */
static void offload(int n) {
  double *data = host_operands(n);
  printf("offload %.1f\n", host_product_rate(NULL, data, n));
  cublasXtHandle_t handle;
  double best = 0;
  MUST(cublasXtCreate(&handle));
  MUST(cublasXtDeviceSelect(handle, 1, (int[]){0}));
  for (int tile = 4096; tile <= 8192; tile *= 2) {
    MUST(cublasXtSetBlockDim(handle, tile));
    best = fmax(best, host_product_rate(handle, data, n));
  }
  printf("cublasxt %.1f\n", best);
}

static void crossover(void) {
  static const int orders[] = {256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096};
  double *data = host_operands(4096);
  for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
    hplgpu_set_threshold(INFINITY);
    printf("cpu-%d %.1f\n", orders[i], host_product_rate(NULL, data, orders[i]));
    hplgpu_set_threshold(0);
    printf("gpu-%d %.1f\n", orders[i], host_product_rate(NULL, data, orders[i]));
  }
}

int main(int argc, char **argv) {
  const char *command = argc > 1 ? argv[1] : "";
  MUST(hplgpu_why_no_gpu() != NULL);
  if (strcmp(command, "dgemm") == 0 && argc == 3)
    dgemm(strtod(argv[2], NULL));
  else if (strcmp(command, "product") == 0)
    product();
  else if (strcmp(command, "fp16") == 0)
    fp16();
  else if (strcmp(command, "getrf") == 0)
    getrf(argv + 2);
  else if (strcmp(command, "lapack") == 0)
    lapack(argv + 2);
  else if (strcmp(command, "split") == 0 && argc == 3)
    split((int)strtol(argv[2], NULL, 10));
  else if (strcmp(command, "offload") == 0 && argc == 3)
    offload((int)strtol(argv[2], NULL, 10));
  else if (strcmp(command, "crossover") == 0)
    crossover();
  else
    return 1;
  return 0;
}
