/* The GPUs that a process can see, and the table of models in card.c: the only place that matches
 * a card's name, or infers rates from its compute capability. */
#ifndef GPU_CORE_CARD_H
#define GPU_CORE_CARD_H

#include "gpu/hplgpu.h"

#include <stdbool.h>

enum { ROUTES = HPLGPU_ROUTE_EMULATED + 1 };

/* The code paths that only some models can take. */
enum {
  CARD_FP16 = 1,   /* HPL-MxP's factors in FP16, for tensor cores */
  CARD_INT8 = 2,   /* FP64 products emulated by INT8 ones */
  CARD_HOPPER = 4, /* our kernels for sm_90a: DGEMM, INT8 products and runs of leaves */
};

/* A row of the table. tuning.c derives from it what differs from the default tuning. */
typedef struct {
  const char *name;                      /* as HPL_GPU_PROFILE takes it */
  int first_capability, last_capability; /* such as 90 */
  const char *in_device_name;            /* text that a card's name must contain */
  unsigned engines;
  int fp64_per_cycle;        /* flops of one SM, with its tensor cores where they do FP64 */
  double watts_per_teraflop; /* that DGEMM needs to hold the highest clock; 0 with weak FP64 */
  int usual_sms;             /* for a dry run without the card */
  enum { ASSUMED, PUBLISHED, MEASURED } source; /* only a measured row's card has run this code */
} CardModel;

const CardModel *card_model(int row);

/* Such a card has only enough FP64 units for programs to run, and no peak to be judged by. */
static inline bool has_weak_fp64(const CardModel *model) { return model->fp64_per_cycle < 64; }

/* How a GPU's memory stands to the host's. */
typedef enum {
  MEMORY_APART,
  MEMORY_NUMA_NODE, /* its own, but the system counts it with the host's, as on a GH200 */
  MEMORY_OF_HOST,   /* it has none of its own, as on a GB10 */
} GpuMemory;

typedef struct {
  char name[96], pci[16], uuid[48];
  int major, minor;
  double bytes;                 /* of all its memory */
  double megahertz, peak_flops; /* its highest clock, and FP64 at that; 0 if not known */
  double memory_bandwidth;      /* bytes in a second, by its bus and its clock; 0 if not known */
  GpuMemory memory;
  bool mps;      /* this process reaches it through an MPS server */
  bool is_mig;   /* a MIG instance, whose SMs and bus may be reported as the whole card's */
  bool watchdog; /* it drives a display, so the driver kills kernels that run for seconds */
  int model;     /* its own row, by which it is judged */
  int profile;   /* the row that it is tuned by: the same, unless HPL_GPU_PROFILE names another */
  unsigned engines; /* those that both rows have */
} GpuInfo;

/* Fills in all that follows from the name, the compute capability and the clock. */
void card_identify(GpuInfo *gpu, int sms);

/* The row that HPL_GPU_PROFILE names, or NULL. */
const CardModel *card_profile(void);

/* A message if HPL_GPU_PROFILE names no row, which card_identify then ignores; else NULL. */
const char *card_profile_error(void);

/* Says, before gpu_list, that nothing else in this process uses CUDA. The backend then removes
 * cuBLAS's emulation variables from the environment, and does not watch for cudaDeviceReset. */
void gpu_own_process(void);

/* Describes the visible GPUs without opening any, and returns how many. If there is no GPU, driver
 * or cuBLAS it returns 0 and sets *why_none; the last also counts as unsupported (see error.h). A
 * driver that fails is an error. */
int gpu_list(GpuInfo *list, int capacity, const char **why_none);

/* Of the open GPU; 0 without one. */
int gpu_multiprocessors(void);

/* The libraries in use, as text; empty for one that is not loaded. */
typedef struct {
  char blas[160], cuda[16], driver[16], cublas[16];
  char math_mode[32];         /* as read back from cuBLAS */
  char ignored_switches[192]; /* environment variables that would have changed it */
} GpuLibraries;

#endif
