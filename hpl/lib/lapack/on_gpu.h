/* getrf, getrs and gesv on the GPU. The work is done in copies, and the caller's matrices are
 * written only once all allocations are made. */
#ifndef HPL_LIB_LAPACK_ON_GPU_H
#define HPL_LIB_LAPACK_ON_GPU_H

#include "hpl/lib/lapack/call.h"

/* For a call that is legal and not empty, within a session on the GPU. True if it wrote the result,
 * though only some of it if the GPU has failed. False, with nothing written, if memory is short or
 * the GPU has failed. */
bool lapack_on_gpu(LapackCall *call);

#endif
