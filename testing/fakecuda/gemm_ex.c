/* cuBLAS's products in other formats, as far as the product uses them. */
#include "gpu/core/probe.h"
#include "gpu/ops/twins.h"
#include "testing/fakecuda/fake.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
  int m, n, k, lda, ldb, ldc;
  cudaDataType input, output;
  long wrong_entry; /* its index, or -1 */
  const char *a, *b;
  char *c;
} Product;

static size_t size_of(cudaDataType type) {
  if (type == CUDA_R_8I || type == CUDA_R_8F_E4M3) return 1;
  return type == CUDA_R_64F ? 8 : type == CUDA_R_16F || type == CUDA_R_16BF ? 2 : 4;
}

/* Zero or a normal number. */
static double decode(unsigned bits, int exponent_bits, int fraction_bits) {
  int exponent = (int)(bits >> fraction_bits) % (1 << exponent_bits);
  double significand = exponent ? 1 + ldexp(bits % (1U << fraction_bits), -fraction_bits) : 0;
  return ldexp(bits >> (exponent_bits + fraction_bits) ? -significand : significand,
               exponent + 1 - (1 << (exponent_bits - 1)));
}

static double load(const void *data, cudaDataType type, int64_t index) {
  if (type == CUDA_R_64F) return ((const double *)data)[index];
  if (type == CUDA_R_32F) return ((const float *)data)[index];
  if (type == CUDA_R_32I) return ((const int32_t *)data)[index];
  if (type == CUDA_R_8I) return ((const int8_t *)data)[index];
  if (type == CUDA_R_16BF) return decode(((const uint16_t *)data)[index], 8, 7);
  if (type == CUDA_R_8F_E4M3) return decode(((const uint8_t *)data)[index], 4, 3);
  return narrow_load(view_typed(TYPE_F16, data, 1, 1, 1, false), index, 0);
}

static double spoiling(cudaDataType input) {
  if (input != fake_setting("FAKECUDA_SPOIL_TYPE", -1)) return 1;
  return (double)fake_setting("FAKECUDA_SPOIL_BY", 150) / 100;
}

/* A copy in FP64 of an operand's columns, to be freed. */
static double *columns_of(const Product *p, const char *operand, int64_t count, int64_t ld) {
  double *columns = malloc((size_t)(count * p->k) * sizeof *columns);
  for (int64_t j = 0; j < count; j++)
    for (int64_t k = 0; k < p->k; k++) columns[k + j * p->k] = load(operand, p->input, k + j * ld);
  return columns;
}

static bool run_product(void *arguments) {
  const Product *p = arguments;
  double spoiled = spoiling(p->input);
  double *a = columns_of(p, p->a, p->m, p->lda);
  double *b = columns_of(p, p->b, p->n, p->ldb);
  for (int64_t j = 0; j < p->n; j++)
    for (int64_t i = 0; i < p->m; i++) {
      double sum = spoiled * cblas_ddot(p->k, a + i * p->k, 1, b + j * p->k, 1);
      if (i + j * p->m == p->wrong_entry) sum = sum < 0 ? 2 * sum - 1 : 2 * sum + 1;
      if (p->output == CUDA_R_64F) ((double *)p->c)[i + j * p->ldc] = sum;
      if (p->output == CUDA_R_32F) ((float *)p->c)[i + j * p->ldc] = (float)sum;
      if (p->output == CUDA_R_32I) ((int32_t *)p->c)[i + j * p->ldc] = (int32_t)sum;
    }
  free(a);
  free(b);
  return true;
}

static char *matrix(const void *data, cudaDataType type, int64_t first, int rows, int cols,
                    int ld) {
  const char *start = (const char *)data + (size_t)first * size_of(type);
  if ((uintptr_t)start % 4 || ld * size_of(type) % 4) fake_abort("an operand is misaligned");
  return fake_bytes(start, ((size_t)(cols - 1) * (size_t)ld + (size_t)rows) * size_of(type));
}

static long wrong_entry(cudaDataType input, cublasComputeType_t compute, int batch) {
  ProbeGemm kind = input == CUDA_R_64F ? PROBE_FP64 : PROBE_FP32;
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32) kind = PROBE_TF32;
  if (input == CUDA_R_16F) kind = batch > 1 ? PROBE_FP16_BATCHED : PROBE_FP16;
  if (input == CUDA_R_16BF) kind = PROBE_BF16;
  if (input == CUDA_R_8F_E4M3) kind = PROBE_FP8;
  if (input == CUDA_R_8I) kind = PROBE_INT8;
  return kind == fake_setting("FAKECUDA_WRONG_GEMM", -1) ? fake_setting("FAKECUDA_WRONG_ENTRY", 0)
                                                         : -1;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  FAKE_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
  fake_pass_time(25); /* so that the probe needs few of these, which are slow */
  if (transa != CUBLAS_OP_T || transb != CUBLAS_OP_N || Atype != Btype ||
      load(alpha, Ctype, 0) != 1 || load(beta, Ctype, 0) != 0 || algo != CUBLAS_GEMM_DEFAULT ||
      (computeType == CUBLAS_COMPUTE_32I) != (Ctype == CUDA_R_32I))
    fake_abort("this form of product is not modelled");
  for (int i = 0; i < batchCount; i++) {
    Product p = {m,
                 n,
                 k,
                 lda,
                 ldb,
                 ldc,
                 Atype,
                 Ctype,
                 wrong_entry(Atype, computeType, batchCount) - (long)i * m * n,
                 matrix(A, Atype, i * strideA, k, m, lda),
                 matrix(B, Btype, i * strideB, k, n, ldb),
                 matrix(C, Ctype, i * strideC, m, n, ldc)};
    fake_enqueue(fake_stream_of(handle), run_product, &p, sizeof p);
  }
  return CUBLAS_STATUS_SUCCESS;
}

/* A column-major copy in FP32, to be freed. */
static View widened(View v, bool reads) {
  View wide = view_typed(TYPE_F32, calloc((size_t)(v.rows * v.cols), sizeof(float)), v.rows, v.cols,
                         v.rows, false);
  for (int64_t j = 0; reads && j < v.cols; j++)
    for (int64_t i = 0; i < v.rows; i++)
      ((float *)wide.data)[i + j * v.rows] = narrow_load(v, i, j);
  return wide;
}

static bool run_mixed_product(void *arguments) {
  const Gemm *op = arguments;
  if (fake_is_idle()) return true;
  double spoiled = spoiling(op->a.type == TYPE_F16 ? CUDA_R_16F : CUDA_R_32F);
  Gemm wide = {spoiled * op->alpha, spoiled * op->beta, widened(op->a, true), widened(op->b, true),
               op->c.type == TYPE_F32 ? op->c : widened(op->c, op->beta != 0)};
  host_single_gemm(&wide);
  if (op->c.type != TYPE_F32) {
    twin_narrow(&(Narrow){view_transposed(op->c), view_transposed(wide.c)});
    free(wide.c.data);
  }
  free(wide.a.data);
  free(wide.b.data);
  return true;
}

/* Tensor cores are slow on lines that are not aligned, so that counts as misuse. */
static View operand(cublasOperation_t operation, const void *data, cudaDataType type, int rows,
                    int cols, int ld) {
  View v = view_typed(type == CUDA_R_16F ? TYPE_F16 : TYPE_F32, data, rows, cols, ld,
                      operation != CUBLAS_OP_N);
  if (view_empty(v) || ld < view_as_rows(v).cols) fake_abort("an operand has no proper shape");
  return fake_aligned_view(v);
}

/* The probe's products are C = A^T B, and HPL-MxP's have no transposes. */
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo) {
  if (transa == CUBLAS_OP_N && computeType == CUBLAS_COMPUTE_32F) {
    FAKE_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    Gemm op = {*(const float *)alpha, *(const float *)beta, operand(transa, A, Atype, m, k, lda),
               operand(transb, B, Btype, k, n, ldb), operand(CUBLAS_OP_N, C, Ctype, m, n, ldc)};
    fake_enqueue(fake_stream_of(handle), run_mixed_product, &op, sizeof op);
    return CUBLAS_STATUS_SUCCESS;
  }
  return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, 0, B,
                                    Btype, ldb, 0, beta, C, Ctype, ldc, 0, 1, computeType, algo);
}
