/* The backend's settings and lifetime, beyond those of hplgpu.h. */
#ifndef GPU_BLAS_SETTINGS_H
#define GPU_BLAS_SETTINGS_H

#include "gpu/core/card.h"

/* While set, every call stays on the CPU and no GPU is looked for. */
void gpu_keep_to_cpu(bool keep);

/* The least flops that are worth a GPU, from hplgpu_set_threshold or the environment. */
double gpu_threshold(void);

/* What multiplies operands on the device: whichever is faster, our own kernel wherever it can, or
 * cuBLAS alone. It is read when the GPU is opened, and overrides HPL_GPU_GEMM. */
typedef enum { GEMM_AUTO, GEMM_OWN, GEMM_CUBLAS } GemmChoice;
extern const char *const GEMM_CHOICES[];
void gpu_choose_gemm(GemmChoice choice);

/* Whether the open GPU has our own kernel, and may use it. */
bool gpu_has_own_gemm(void);

GpuLibraries gpu_libraries(void);

/* Sets the threads of CBLAS, where it can be told, and of the backend's own host loops. */
void gpu_set_host_threads(int threads);
/* The threads that CBLAS will use: 1 for a serial library, whatever it was given. */
int host_blas_threads(void);
/* The environment variable with which users set them. */
const char *host_blas_variable(void);

/* The rest is in lifetime.c. */

/* Opens a GPU of gpu_list's and runs a known-answer test on it. */
bool gpu_open(int index);

/* hplgpu_release, for a caller that holds the lock. */
void gpu_close(void);

/* Whether there is a GPU to use. The first call opens one, unless gpu_open came before. */
bool gpu_present(void);

#endif
