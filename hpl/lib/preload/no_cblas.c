/* This library links no BLAS, and gives the solver device operands only. These take the place of
 * the two engines that would bring CBLAS in, and give way if something else does. */
#include "gpu/blas/engines.h"

static bool decline(const Call *call) {
  (void)call;
  return false;
}

Engine cblas_engine __attribute__((weak, alias("decline")));
Engine bus_engine __attribute__((weak, alias("decline")));
