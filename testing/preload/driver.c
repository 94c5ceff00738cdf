/* As much of libcuda.so.1 as gpu/cuda/loader.c asks for, with answers that a test sets. */
int status, memory_type, questions;

int cuPointerGetAttributes(unsigned count, const int *asked, int **values,
                           unsigned long long pointer);
int cuCtxGetCurrent(void **context);
int cuCtxSetCurrent(void *context);

int cuPointerGetAttributes(unsigned count, const int *asked, int **values,
                           unsigned long long pointer) {
  enum { MEMORY_TYPE = 2 };
  questions += count == 1 && asked[0] == MEMORY_TYPE && pointer != 0;
  *values[0] = memory_type;
  return status;
}

int cuCtxGetCurrent(void **context) {
  *context = 0;
  return status;
}

int cuCtxSetCurrent(void *context) { return context ? 1 : status; }
