/* NVML, loaded at run time, and the one card that this process reads through it. */
#ifndef GPU_CUDA_NVML_CARD_H
#define GPU_CUDA_NVML_CARD_H

#include "gpu/core/telemetry.h"
#include "gpu/cuda/vendor.h"

#include <nvml.h>

/* The successor of nvmlDeviceGetTemperature needs a newer driver than CUDA 12 does. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

typedef struct {
  NVML_FUNCTIONS(VENDOR_FIELD)
  NVML_OPTIONAL_FUNCTIONS(VENDOR_FIELD)
  /* Drivers know it under either of two names. */
  nvmlReturn_t (*clock_reasons)(nvmlDevice_t, unsigned long long *);
  nvmlDevice_t card;
  bool open;
} Nvml;

extern Nvml nvml;

/* Each of these gives NaN for what the card or the driver does not report. */
double nvml_reading(nvmlReturn_t (*get)(nvmlDevice_t, unsigned *));
double nvml_memory_celsius(void);

/* Fills in the card's limits and link as they are now, and its errors since the last call. */
void nvml_end_window(Telemetry *seen);

#endif
