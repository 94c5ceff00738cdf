/* Finds NVIDIA's shared libraries: where the dynamic linker looks, then in the toolkit that this
 * program was built with. */
#include "gpu/cuda/vendor.h"

#include <dlfcn.h>
#include <stdio.h>

void *vendor_open(const char *soname, const char **why) {
  static char reason[256];
  void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
  if (library) return library;
  snprintf(reason, sizeof reason, "%s", dlerror());
  *why = reason;
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", CUDA_LIBRARY_DIR, soname);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

void *vendor_symbol(void *library, const char *name) { return dlsym(library, name); }
