/* What the host's BLAS offers beyond CBLAS: its name, and control of its threads. This is apart
 * from settings.c, which is also linked where there is no CBLAS.
 *
 * The library is recognised when the program runs, since libblas.so may be another's front, or
 * be exchanged after the build. Weak references take nothing from a static library, so configure
 * names these functions to the linker as well. */
#include "gpu/blas/settings.h"
#include "gpu/core/device.h"

#include <stdio.h>

#define WEAK __attribute__((weak))

WEAK int flexiblas_current_backend(char *name, size_t room);
WEAK void flexiblas_set_num_threads(int threads);
WEAK int flexiblas_get_num_threads(void);

WEAK char *openblas_get_config(void);
WEAK void openblas_set_num_threads(int threads);
WEAK int openblas_get_num_threads(void);

WEAK void MKL_Get_Version_String(char *text, int room);
WEAK void MKL_Set_Dynamic(int allowed);
WEAK void MKL_Set_Num_Threads(int threads);
WEAK int MKL_Get_Max_Threads(void);

/* BLIS's integers have 32 or 64 bits. Small ones are passed as the wider and read as the other. */
WEAK const char *bli_info_get_version_str(void);
WEAK int bli_info_get_enable_threading(void);
WEAK void bli_thread_set_num_threads(int64_t threads);
WEAK int bli_thread_get_num_threads(void);

WEAK void omp_set_num_threads(int threads);
WEAK int omp_get_max_threads(void);

enum { NAME_BYTES = sizeof((GpuLibraries){0}.blas) };

typedef struct {
  void (*name)(char *text);
  const char *variable;
  void (*set_threads)(int threads); /* this and the next may be NULL */
  int (*threads)(void);
} Library;

static void flexiblas_name(char *text) {
  char current[64] = "";
  flexiblas_current_backend(current, sizeof current);
  snprintf(text, NAME_BYTES, "FlexiBLAS over %s", current);
}

static void openblas_name(char *text) { snprintf(text, NAME_BYTES, "%s", openblas_get_config()); }

static void mkl_name(char *text) { MKL_Get_Version_String(text, NAME_BYTES - 1); }

/* Left to choose, MKL may take fewer. */
static void mkl_set_threads(int threads) {
  MKL_Set_Dynamic(0);
  MKL_Set_Num_Threads(threads);
}

static void blis_name(char *text) {
  snprintf(text, NAME_BYTES, "BLIS %s", bli_info_get_version_str());
}

static void blis_set_threads(int threads) { bli_thread_set_num_threads(threads); }

static int blis_threads(void) {
  return bli_info_get_enable_threading() ? bli_thread_get_num_threads() : 1;
}

static void plain_name(char *text) { snprintf(text, NAME_BYTES, "CBLAS"); }

/* FlexiBLAS comes first, because it also answers to some of the others' names. */
static Library library(void) {
  if (flexiblas_current_backend)
    return (Library){flexiblas_name, "FLEXIBLAS_NUM_THREADS", flexiblas_set_num_threads,
                     flexiblas_get_num_threads};
  if (openblas_get_config)
    return (Library){openblas_name, "OPENBLAS_NUM_THREADS", openblas_set_num_threads,
                     openblas_get_num_threads};
  if (MKL_Get_Version_String)
    return (Library){mkl_name, "MKL_NUM_THREADS", mkl_set_threads, MKL_Get_Max_Threads};
  if (bli_info_get_version_str && bli_info_get_enable_threading)
    return (Library){blis_name, "BLIS_NUM_THREADS", blis_set_threads, blis_threads};
  /* Any other is taken to be threaded if it has brought OpenMP with it. */
  return (Library){plain_name, "OPENBLAS_NUM_THREADS", omp_set_num_threads, omp_get_max_threads};
}

void gpu_set_host_threads(int threads) {
  Library blas = library();
  backend.host_threads = threads;
  if (blas.set_threads) blas.set_threads(threads);
}

int host_blas_threads(void) {
  Library blas = library();
  return blas.threads ? (int)max64(1, blas.threads()) : 1;
}

const char *host_blas_variable(void) { return library().variable; }

GpuLibraries gpu_libraries(void) {
  GpuLibraries libraries = device_libraries();
  library().name(libraries.blas);
  return libraries;
}
