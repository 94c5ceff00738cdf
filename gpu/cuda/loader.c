/* Finds NVIDIA's shared libraries: where the dynamic linker looks, then in the toolkit that this
 * program was built with. Also asks the driver about the program, if that has loaded it. */
#include "gpu/cuda/vendor.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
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

typedef struct {
  VENDOR_FIELD(cuPointerGetAttributes)
  VENDOR_FIELD(cuCtxGetCurrent)
  VENDOR_FIELD(cuCtxSetCurrent)
} Driver;

static int note_loads(struct dl_phdr_info *object, size_t size, void *loads) {
  (void)size;
  *(unsigned long long *)loads = object->dlpi_adds;
  return 1;
}

/* The driver's functions, or NULL if nothing has loaded it. dlopen is slow to say no, so it is
 * asked again only after the process has loaded something. */
static const Driver *loaded_driver(void) {
  static Driver driver;
  static unsigned long long loads_when_asked;
  unsigned long long loads = 0;
  brief_lock(); /* also keeps a fork from copying the lock that dl_iterate_phdr takes */
  bool found = driver.cuPointerGetAttributes;
  if (!found) dl_iterate_phdr(note_loads, &loads);
  bool known = found || loads == loads_when_asked;
  brief_unlock();
  if (known) return found ? &driver : NULL;

  Driver bound = {0};
  const char *missing = NULL;
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library) {
    VENDOR_BIND(bound, library, missing, cuPointerGetAttributes)
    VENDOR_BIND(bound, library, missing, cuCtxGetCurrent)
    VENDOR_BIND(bound, library, missing, cuCtxSetCurrent)
  }
  found = library && !missing;
  brief_lock();
  if (!found) loads_when_asked = loads;
  if (found && !driver.cuPointerGetAttributes) driver = bound;
  brief_unlock();
  return found ? &driver : NULL;
}

static CUresult pointer_attribute(const void *pointer, CUpointer_attribute asked, void *value) {
  const Driver *driver = loaded_driver();
  if (!driver) return CUDA_ERROR_NOT_INITIALIZED;
  return driver->cuPointerGetAttributes(1, &asked, &value, (CUdeviceptr)pointer);
}

/* A driver that has not been started says so, and stays that way. Memory that it does not know
 * has type 0; cuPointerGetAttribute would fail for that, which compute-sanitizer reports. */
bool driver_may_own(const void *pointer) {
  unsigned type = 0;
  CUresult status = pointer_attribute(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type);
  if (status == CUDA_SUCCESS) return type != 0 && type != CU_MEMORYTYPE_HOST;
  return status != CUDA_ERROR_INVALID_VALUE && status != CUDA_ERROR_NOT_INITIALIZED &&
         status != CUDA_ERROR_DEINITIALIZED && status != CUDA_ERROR_STUB_LIBRARY;
}

bool driver_buffer_id(const void *pointer, unsigned long long *id) {
  *id = 0;
  CUresult status = pointer_attribute(pointer, CU_POINTER_ATTRIBUTE_BUFFER_ID, id);
  return status == CUDA_SUCCESS || status == CUDA_ERROR_INVALID_VALUE ||
         status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

void *driver_context(void) {
  const Driver *driver = loaded_driver();
  CUcontext context = NULL;
  return driver && driver->cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

bool driver_set_context(void *context) {
  const Driver *driver = loaded_driver();
  return driver && driver->cuCtxSetCurrent(context) == CUDA_SUCCESS;
}
