/* cuBLASLt, as far as the probe's FP8 product needs it. FAKECUDA_NO_FP8=1 makes it refuse. */
#include "gpu/cuda/vendor.h"
#include "testing/fakecuda/fake.h"

#include <cublasLt.h>
#include <stdlib.h>

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct {
  cublasComputeType_t compute;
  cublasOperation_t transa;
} Operation;

typedef struct {
  cudaDataType type;
  int rows, cols, ld;
} Layout;

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  FAKE_CALL(CUBLAS_STATUS_ALLOC_FAILED);
  *matmulDesc = malloc(sizeof **matmulDesc);
  *(Operation *)*matmulDesc = (Operation){computeType, CUBLAS_OP_N};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
  FAKE_CALL(CUBLAS_STATUS_INVALID_VALUE);
  if (attr != CUBLASLT_MATMUL_DESC_TRANSA || sizeInBytes != 4) fake_abort("that is not modelled");
  ((Operation *)matmulDesc)->transa = (cublasOperation_t) * (const int32_t *)buf;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  free(matmulDesc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  FAKE_CALL(CUBLAS_STATUS_ALLOC_FAILED);
  *matLayout = malloc(sizeof **matLayout);
  *(Layout *)*matLayout = (Layout){type, (int)rows, (int)cols, (int)ld};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  free(matLayout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
  FAKE_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
  if (fake_setting("FAKECUDA_NO_FP8", 0)) return CUBLAS_STATUS_NOT_SUPPORTED;
  cublasHandle_t handle = (cublasHandle_t)lightHandle;
  const Operation *operation = (const Operation *)computeDesc;
  const Layout *a = (const Layout *)Adesc;
  const Layout *b = (const Layout *)Bdesc;
  const Layout *d = (const Layout *)Ddesc;
  fake_bytes(workspace, workspaceSizeInBytes);
  if (stream != fake_stream_of(handle) || a->rows % 16) fake_abort("that is not modelled");
  return cublasGemmEx(handle, operation->transa, CUBLAS_OP_N, d->rows, d->cols, a->rows, alpha, A,
                      a->type, a->ld, B, b->type, b->ld, beta, D, d->type, d->ld,
                      operation->compute, CUBLAS_GEMM_DEFAULT);
}

/* NOLINTEND(misc-unused-parameters) */
const Symbol CUBLASLT_SYMBOLS[] = {CUBLASLT_FUNCTIONS(SYMBOL){0}};
