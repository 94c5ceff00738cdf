/* What the rest of gpu/ needs of a device. gpu/cuda implements it, or in a build without CUDA
 * gpu/cuda/no_cuda.c. */
#ifndef GPU_CORE_DEVICE_H
#define GPU_CORE_DEVICE_H

#include "gpu/core/card.h"
#include "gpu/core/context.h"
#include "gpu/core/crt.h"
#include "gpu/core/error.h"
#include "gpu/core/operations.h"
#include "gpu/core/own_gemm.h"
#include "gpu/core/sm_plan.h"

enum { DEVICE_CURRENT = -1 }; /* the GPU that the calling program has chosen, or else the first */

bool device_open(int index);
void device_close(void);
/* Between these the open GPU's context is the calling thread's. The first returns the one that the
 * thread had, or NULL, and the second puts it back. To enter after a reset is a device failure. */
void *device_enter(void);
void device_leave(void *callers_context);
/* Whether the program has called cudaDeviceReset on the open GPU, and so freed all that the backend
 * had there. This needs no backend_lock. */
bool device_was_reset(void);
GpuLibraries device_libraries(void); /* all but the host's BLAS */

/* Whether the pointer may be to device memory. This starts nothing, and needs no backend_lock. */
bool driver_may_own(const void *pointer);

/* The calling thread's context, or NULL. Unlike cudaSetDevice, setting it never opens a GPU. */
void *driver_context(void);
bool driver_set_context(void *context);

/* The number of the allocation at this address, which no later one shares, or 0 if there is none.
 * False if the driver cannot say. */
bool driver_buffer_id(const void *pointer, unsigned long long *id);

/* Whether the device's failure was for lack of memory, and so may not happen again. */
bool device_ran_out_of_memory(void);

void *device_alloc(GpuSpace space, size_t bytes);
void *device_try_alloc(size_t bytes); /* on the device; a lack of memory gives NULL, and no error */
void device_free(GpuSpace space, void *memory);
bool device_pin(void *memory, size_t bytes);
void device_unpin(void *memory);
GpuSpace device_space_of(const void *pointer);

/* Copies `lines` runs of `bytes` each. */
void device_copy(GpuQueue queue, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                 size_t bytes, size_t lines);
void device_zero(GpuQueue queue, View v);
void device_set_bytes(GpuQueue queue, void *to, uint8_t value, size_t count);
/* Moves the streams to the plan's green contexts, if all of them can be made. */
void device_place_queues(SmPlan plan);
/* Blocks until the queue is idle. */
void device_wait(GpuQueue queue);

void *device_event_new(bool timed);
void device_event_free(void *event);
void device_event_record(GpuQueue queue, void *event);
void device_event_await(GpuQueue queue, void *event);
bool device_event_reached(void *event);
/* Blocks until it is reached. False after an error. */
bool device_event_wait(void *event);
double device_event_seconds(void *from, void *to);

/* cuBLAS, one call each. */
void device_gemm(GpuQueue queue, const Gemm *op);
void device_trsm(GpuQueue queue, const Trsm *op);
void device_dcopy(GpuQueue queue, const VectorCopy *op);

/* The same in FP32, from FP16 or FP32. */
void device_mixed_gemm(GpuQueue queue, const Gemm *op);

/* The products of the kernel multiply_residues, but by cuBLAS, from plain planes into wide sums.
 * It makes them even if they are declined, and rebuilds nothing. */
void device_multiply_residues(GpuQueue queue, const MultiplyResidues *op);

/* For launching kernels. */
Launch device_launch_site(GpuQueue queue);
void device_check_launch(int status, const char *kernel);
bool device_has_own_gemm(void);
bool device_can_multiply_residues(void);

#endif
