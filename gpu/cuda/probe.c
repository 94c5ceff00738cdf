#include "gpu/core/probe.h"

#include "gpu/core/memory.h"
#include "gpu/core/probe_matrix.h"
#include "gpu/cuda/vendor.h"

#include <cublasLt.h>
#include <string.h>

enum { ALIGNMENT = 16, BATCH = 8 };

static const GpuQueue QUEUE = GPU_QUEUE_BULK;

typedef struct {
  ProbeFormat format;
  cudaDataType input;
  cublasComputeType_t compute;
  int min_capability;
} Arithmetic;

/* FP8's tensor cores keep only about 14 bits of a partial sum, so its integers are smaller than the
 * format allows. */
static const Arithmetic ARITHMETICS[PROBE_GEMMS] = {
    [PROBE_FP64] = {{8, 11, 53, TYPE_F64}, CUDA_R_64F, CUBLAS_COMPUTE_64F, 0},
    [PROBE_FP32] = {{4, 8, 24, TYPE_F32}, CUDA_R_32F, CUBLAS_COMPUTE_32F, 0},
    [PROBE_TF32] = {{4, 8, 11, TYPE_F32}, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 80},
    [PROBE_FP16] = {{2, 5, 11, TYPE_F32}, CUDA_R_16F, CUBLAS_COMPUTE_32F, 0},
    [PROBE_FP16_BATCHED] = {{2, 5, 11, TYPE_F32}, CUDA_R_16F, CUBLAS_COMPUTE_32F, 0},
    [PROBE_BF16] = {{2, 8, 8, TYPE_F32}, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 80},
    [PROBE_FP8] = {{1, 4, 2, TYPE_F32}, CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F, 89},
    [PROBE_INT8] = {{1, 0, 7, TYPE_I32}, CUDA_R_8I, CUBLAS_COMPUTE_32I, 61},
};

/* c = a^T a, since tensor cores are fastest with both operands stored along the sum. */
typedef struct {
  const Arithmetic *arithmetic;
  ProbeMatrix matrix;
  void *a, *c;
  /* For FP8, which only cuBLASLt has. */
  void *workspace;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a_layout, c_layout;
} Product;

#define SONAME_OF(major) "libcublasLt.so." VENDOR_TEXT(major)
#define LT(function, ...) (!gpu_failed() && cublas_succeeded(lt.function(__VA_ARGS__), #function))

enum { WORKSPACE_BYTES = 32 << 20 }; /* what NVIDIA recommends for Hopper */

static struct { CUBLASLT_FUNCTIONS(VENDOR_FIELD) } lt;

/* cuBLAS has loaded it already. */
static bool load_cublaslt(void) {
  const char *why;
  void *library = vendor_open(SONAME_OF(CUBLAS_VER_MAJOR), &why);
  if (!library) return false;
  const char *missing = NULL;
#define BIND(name) VENDOR_BIND(lt, library, missing, name)
  CUBLASLT_FUNCTIONS(BIND)
  return !missing;
}

/* A handle of cuBLAS's is documented to serve as one of cuBLASLt's. */
static cublasStatus_t fp8_multiply(const Product *p) {
  const float one = 1;
  const float zero = 0;
  cublasLtHandle_t handle = (cublasLtHandle_t)queue_cublas(QUEUE);
  if (gpu_failed()) return CUBLAS_STATUS_SUCCESS;
  return lt.cublasLtMatmul(handle, p->operation, &one, p->a, p->a_layout, p->a, p->a_layout, &zero,
                           p->c, p->c_layout, p->c, p->c_layout, NULL, p->workspace,
                           WORKSPACE_BYTES, queue_stream(QUEUE));
}

/* Tries the product once. False if cuBLASLt has none for this GPU and order, or after an error. */
static bool fp8_open(Product *p) {
  const int32_t transposed = CUBLAS_OP_T;
  int64_t order = p->matrix.order;
  uint64_t n = (uint64_t)order;
  if (!load_cublaslt()) return false;
  p->workspace = gpu_alloc(GPU_DEVICE, WORKSPACE_BYTES);
  if (!LT(cublasLtMatmulDescCreate, &p->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
      !LT(cublasLtMatmulDescSetAttribute, p->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
          sizeof transposed) ||
      !LT(cublasLtMatrixLayoutCreate, &p->a_layout, CUDA_R_8F_E4M3, n, n, order) ||
      !LT(cublasLtMatrixLayoutCreate, &p->c_layout, CUDA_R_32F, n, n, order))
    return false;
  cublasStatus_t status = fp8_multiply(p);
  return status != CUBLAS_STATUS_NOT_SUPPORTED && cublas_succeeded(status, "cublasLtMatmul");
}

static void fp8_close(const Product *p) {
  if (p->operation) lt.cublasLtMatmulDescDestroy(p->operation);
  if (p->a_layout) lt.cublasLtMatrixLayoutDestroy(p->a_layout);
  if (p->c_layout) lt.cublasLtMatrixLayoutDestroy(p->c_layout);
  gpu_free(p->workspace);
}

static void multiply(const void *context) {
  const Product *p = context;
  ElementType sums = p->matrix.format.sums;
  union {
    double fp64;
    float fp32;
    int32_t integer;
  } one = {.fp64 = 1}, zero = {.fp64 = 0};
  if (sums == TYPE_F32) one.fp32 = 1;
  if (sums == TYPE_I32) one.integer = 1;
  cudaDataType input = p->arithmetic->input;
  cudaDataType output = sums == TYPE_F64 ? CUDA_R_64F : sums == TYPE_F32 ? CUDA_R_32F : CUDA_R_32I;
  cublasComputeType_t compute = p->arithmetic->compute;
  int m = (int)p->matrix.block;
  int k = (int)p->matrix.order;
  cublasHandle_t handle = queue_cublas(QUEUE);
  if (input == CUDA_R_8F_E4M3)
    cublas_succeeded(fp8_multiply(p), "cublasLtMatmul");
  else if (p->matrix.batch == 1)
    (void)CUBLAS(cublasGemmEx, handle, CUBLAS_OP_T, CUBLAS_OP_N, m, m, k, &one, p->a, input, k,
                 p->a, input, k, &zero, p->c, output, m, compute, CUBLAS_GEMM_DEFAULT);
  else
    (void)CUBLAS(cublasGemmStridedBatchedEx, handle, CUBLAS_OP_T, CUBLAS_OP_N, m, m, k, &one, p->a,
                 input, k, (int64_t)m * k, p->a, input, k, (int64_t)m * k, &zero, p->c, output, m,
                 (int64_t)m * m, (int)p->matrix.batch, compute, CUBLAS_GEMM_DEFAULT);
}

/* Calls in a second, after as long a time of the same load: the clocks settle under it. */
static double sustained_calls(void (*work)(const void *), const void *context, double seconds) {
  double rate = 0;
  for (int pass = 0; pass < 2; pass++) {
    double start = gpu_clock();
    double calls = 0;
    do {
      for (int i = 0; i < 4; i++, calls++) work(context);
      device_wait(QUEUE);
    } while (gpu_clock() - start < seconds && !gpu_failed());
    rate = calls / (gpu_clock() - start);
  }
  return rate;
}

double probe_gemm_bytes(int order) { return 16 * pow((double)round_up(order, ALIGNMENT), 2); }

ProbeRate probe_gemm(ProbeGemm kind, int order, double seconds) {
  ProbeRate rate = {.operations_per_second = NAN};
  const Arithmetic *arithmetic = &ARITHMETICS[kind];
  if (backend.capability < arithmetic->min_capability) return rate;
  int64_t n = round_up(order, ALIGNMENT);
  int64_t batch = kind == PROBE_FP16_BATCHED ? min64(BATCH, n / ALIGNMENT) : 1;
  int64_t block = n / batch / ALIGNMENT * ALIGNMENT;
  int64_t a_bytes = n * n * arithmetic->format.bytes;
  int64_t c_bytes = batch * block * block * type_bytes(arithmetic->format.sums);
  Product p = {.arithmetic = arithmetic, .matrix = {arithmetic->format, n, block, batch}};
  void *host = gpu_alloc(GPU_PINNED, (size_t)max64(a_bytes, c_bytes));
  p.a = gpu_alloc(GPU_DEVICE, (size_t)a_bytes);
  p.c = gpu_alloc(GPU_DEVICE, (size_t)c_bytes);
  bool ready = host && p.a && p.c && probe_matrix_fill(&p.matrix, host);
  if (ready) gpu_copy_bytes(QUEUE, p.a, host, (size_t)a_bytes);
  rate.refused = ready && kind == PROBE_FP8 && !fp8_open(&p);
  if (ready && !rate.refused) {
    device_zero(QUEUE,
                view_typed(arithmetic->format.sums, p.c, block, batch * block, block, false));
    rate.operations_per_second =
        2 * (double)(batch * block * block) * (double)n * sustained_calls(multiply, &p, seconds);
    gpu_copy_bytes(QUEUE, host, p.c, (size_t)c_bytes);
    device_wait(QUEUE);
    if (!gpu_failed()) probe_matrix_check(&p.matrix, host, &rate.check);
  }
  fp8_close(&p);
  gpu_free(host);
  gpu_free(p.a);
  gpu_free(p.c);
  return rate;
}

typedef struct {
  void *to, *from;
  size_t bytes;
} Copy;

static void copy(const void *context) {
  const Copy *op = context;
  gpu_copy_bytes(QUEUE, op->to, op->from, op->bytes);
}

ProbeBandwidth probe_bandwidth(size_t bytes, double seconds, void (*meet)(const void *),
                               const void *others) {
  char *host = gpu_alloc(GPU_PINNED, bytes);
  char *device = gpu_alloc(GPU_DEVICE, 2 * bytes);
  bool ready = host && device;
  if (ready) memset(host, 0x5a, bytes);
  const Copy copies[] = {
      {device, host, bytes}, {host, device, bytes}, {ready ? device + bytes : NULL, device, bytes}};
  double rates[3];
  for (int i = 0; i < 3; i++) {
    meet(others);
    rates[i] = ready ? (double)bytes * sustained_calls(copy, &copies[i], seconds) : NAN;
  }
  gpu_free(host);
  gpu_free(device);
  return (ProbeBandwidth){.upload = rates[0], .download = rates[1], .device = 2 * rates[2]};
}
