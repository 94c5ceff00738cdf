/* NVIDIA's libraries as gpu/cuda calls them. Only the CUDA runtime is linked, statically; the rest
 * is loaded at run time, so that one binary also runs where they are missing. */
#ifndef GPU_CUDA_VENDOR_H
#define GPU_CUDA_VENDOR_H

#include "gpu/core/device.h"
#include "gpu/kernels/launch.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

/* loader.c, which the tests' stand-in for CUDA replaces. NULL sets *why. */
void *vendor_open(const char *soname, const char **why);
void *vendor_symbol(void *library, const char *name);

/* A table of a library's functions is a struct of VENDOR_FIELDs, typed from the real header and
 * filled by VENDOR_BIND. Names pass through the header's macros, so cublasDgemm is looked up as
 * cublasDgemm_v2: the plain name is the legacy interface. */
#define VENDOR_TEXT(name) #name
#define VENDOR_FIELD(name) __typeof__(name) *(name);
#define VENDOR_BIND(table, library, missing, name)                                                 \
  if (!(*(void **)&(table).name = vendor_symbol(library, VENDOR_TEXT(name))))                      \
    (missing) = VENDOR_TEXT(name);

#define CUBLAS_FUNCTIONS(X)                                                                        \
  X(cublasCreate)                                                                                  \
  X(cublasDestroy)                                                                                 \
  X(cublasGetProperty)                                                                             \
  X(cublasGetStatusName)                                                                           \
  X(cublasSetStream)                                                                               \
  X(cublasSetWorkspace)                                                                            \
  X(cublasSetSmCountTarget)                                                                        \
  X(cublasSetMathMode)                                                                             \
  X(cublasGetMathMode)                                                                             \
  X(cublasDgemm)                                                                                   \
  X(cublasDtrsm)                                                                                   \
  X(cublasDtrsv)                                                                                   \
  X(cublasDcopy)                                                                                   \
  X(cublasGemmEx)                                                                                  \
  X(cublasGemmStridedBatchedEx)

#define CUBLASLT_FUNCTIONS(X)                                                                      \
  X(cublasLtMatmulDescCreate)                                                                      \
  X(cublasLtMatmulDescSetAttribute)                                                                \
  X(cublasLtMatmulDescDestroy)                                                                     \
  X(cublasLtMatrixLayoutCreate)                                                                    \
  X(cublasLtMatrixLayoutDestroy)                                                                   \
  X(cublasLtMatmul)

#define NVML_FUNCTIONS(X)                                                                          \
  X(nvmlInit)                                                                                      \
  X(nvmlShutdown)                                                                                  \
  X(nvmlErrorString)                                                                               \
  X(nvmlDeviceGetHandleByUUID)                                                                     \
  X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle)                                                  \
  X(nvmlDeviceGetPowerUsage)                                                                       \
  X(nvmlDeviceGetEnforcedPowerLimit)                                                               \
  X(nvmlDeviceGetTotalEnergyConsumption)                                                           \
  X(nvmlDeviceGetClockInfo)                                                                        \
  X(nvmlDeviceGetTemperature)                                                                      \
  X(nvmlDeviceGetTotalEccErrors)                                                                   \
  X(nvmlDeviceGetCurrPcieLinkWidth)                                                                \
  X(nvmlDeviceGetMaxPcieLinkWidth)

/* A driver may lack these. */
#define NVML_OPTIONAL_FUNCTIONS(X)                                                                 \
  X(nvmlSystemGetDriverVersion)                                                                    \
  X(nvmlDeviceGetPowerManagementDefaultLimit)                                                      \
  X(nvmlDeviceGetSerial)                                                                           \
  X(nvmlDeviceGetVbiosVersion)                                                                     \
  X(nvmlDeviceGetMaxPcieLinkGeneration)                                                            \
  X(nvmlDeviceGetPcieReplayCounter)                                                                \
  X(nvmlDeviceGetNvLinkState)                                                                      \
  X(nvmlDeviceGetRemappedRows)                                                                     \
  X(nvmlDeviceGetFieldValues)                                                                      \
  X(nvmlEventSetCreate)                                                                            \
  X(nvmlDeviceRegisterEvents)                                                                      \
  X(nvmlEventSetWait_v2)                                                                           \
  X(nvmlEventSetFree)

#define DRIVER_FUNCTIONS(X)                                                                        \
  X(cuDeviceGetDevResource)                                                                        \
  X(cuDevSmResourceSplitByCount)                                                                   \
  X(cuDevResourceGenerateDesc)                                                                     \
  X(cuGreenCtxCreate)                                                                              \
  X(cuGreenCtxStreamCreate)                                                                        \
  X(cuGreenCtxDestroy)

#define NCCL_FUNCTIONS(X)                                                                          \
  X(ncclGetVersion)                                                                                \
  X(ncclGetErrorString)                                                                            \
  X(ncclGetUniqueId)                                                                               \
  X(ncclCommInitRank)                                                                              \
  X(ncclCommAbort)                                                                                 \
  X(ncclCommDestroy)                                                                               \
  X(ncclCommGetAsyncError)                                                                         \
  X(ncclGroupStart)                                                                                \
  X(ncclGroupEnd)                                                                                  \
  X(ncclSend)                                                                                      \
  X(ncclRecv)

typedef struct {
  CUBLAS_FUNCTIONS(VENDOR_FIELD)
} CublasTable;

extern CublasTable cublas;

/* Returns why cuBLAS cannot be loaded, or NULL. */
const char *cublas_load(void);
GpuLibraries cublas_describe(void);

/* A handle on a stream, in plain FP64 mode. NULL after an error. */
cublasHandle_t cublas_new_handle(cudaStream_t stream);

/* Each makes its call unless the device has failed, reports a bad status under the function's
 * name, and is true on success. */
bool cuda_succeeded(cudaError_t status, const char *function);
bool cublas_succeeded(cublasStatus_t status, const char *function);
#define CUDA(function, ...) (!gpu_failed() && cuda_succeeded(function(__VA_ARGS__), #function))
#define CUBLAS(function, ...)                                                                      \
  (!gpu_failed() && cublas_succeeded(cublas.function(__VA_ARGS__), #function))

/* For giving things back, which is tried on a failed device too. */
#define CUDA_RELEASE(function, ...)                                                                \
  (gpu_failed() ? (void)function(__VA_ARGS__) : (void)CUDA(function, __VA_ARGS__))

/* queue.c */
bool queues_open(void);
void queues_close(void);
cudaStream_t queue_stream(GpuQueue queue);
cublasHandle_t queue_cublas(GpuQueue queue);

/* green_context.c */
typedef struct {
  void *context;
  int multiprocessors;
} GreenContext;

/* Where the driver or the card cannot, the first gives zeros and the second false. That is no
 * error. */
GreenContext green_context_create(GpuPart part);
bool green_context_stream(const GreenContext *green, int priority, cudaStream_t *stream);
void green_context_destroy(GreenContext *green);

#endif
