/* libhplgpu in a program that uses CUDA itself. */
#include "gpu/core/card.h"
#include "gpu/core/device.h"
#include "testing/unit/check.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

static bool squares_right(void) {
  const double a[] = {1, 2, 3, 4};
  double c[4] = {0};
  hplgpu_set_threshold(0);
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, 2, 2, 2, 1, a, 2, a, 2, 0, c, 2);
  return c[0] == 7 && c[3] == 22;
}

static void *call_without_a_context(void *unused) {
  CHECK(squares_right() && !driver_context());
  hplgpu_set_memory_limit(64 << 20);
  CHECK(!driver_context());
  hplgpu_release();
  CHECK(!driver_context());
  return unused;
}

static void a_new_thread_gets_no_context(void) {
  int gpus = 0;
  pthread_t thread;
  hplgpu_release();
  CHECK(cudaGetDeviceCount(&gpus) == cudaSuccess && cudaSetDevice(gpus - 1) == cudaSuccess);
  CHECK(squares_right());
  CHECK(pthread_create(&thread, NULL, call_without_a_context, NULL) == 0 &&
        pthread_join(thread, NULL) == 0);
}

static void note_reset(enum hplgpu_error kind, const char *message, void *told) {
  *(int *)told += kind == HPLGPU_DEVICE_FAILURE && strstr(message, "cudaDeviceReset");
}

static void a_reset_is_an_error_until_the_release(void) {
  int told = 0;
  CHECK(squares_right());
  hplgpu_set_emulation(1 << 20);
  uint64_t calls = hplgpu_route_count(HPLGPU_ROUTE_OFFLOAD).calls;
  CHECK(cudaDeviceReset() == cudaSuccess);
  CHECK(hplgpu_route_count(HPLGPU_ROUTE_OFFLOAD).calls == calls);
  hplgpu_set_error_handler(note_reset, &told);
  for (int call = 0; call < 2; call++) {
    told = 0;
    CHECK(!squares_right() && told > 0);
  }
  hplgpu_set_error_handler(NULL, NULL);
  hplgpu_release();
  CHECK(squares_right());
}

/* The program's new memory may lie where the library's did. */
static void a_release_after_a_reset_frees_nothing(void) {
  void *programs = NULL;
  CHECK(squares_right());
  CHECK(cudaDeviceReset() == cudaSuccess && cudaMalloc(&programs, 32 << 20) == cudaSuccess);
  hplgpu_release();
  CHECK(gpu_multiprocessors() == 0);
  CHECK(cudaFree(programs) == cudaSuccess);
  CHECK(squares_right());
}

/* Emulation with 8 bits would lose the 1 in each entry of the result. */
static void emulation_is_the_programs_alone(void) {
  enum { N = 256, ENTRIES = N * N };
  static double a[ENTRIES];
  static double c[ENTRIES];
  hplgpu_release();
  for (int i = 0; i < ENTRIES; i++) a[i] = (1 << 20) + 1;
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, N, N, N, 1, a, N, a, N, 0, c, N);
  CHECK(c[0] == N * a[0] * a[0] && c[ENTRIES - 1] == c[0]);
  CHECK(getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") && getenv("CUBLAS_EMULATION_STRATEGY"));
}

int main(void) {
  static const Test tests[] = {
      GPU_TEST(a_new_thread_gets_no_context),
      GPU_TEST(a_reset_is_an_error_until_the_release),
      GPU_TEST(a_release_after_a_reset_frees_nothing),
      GPU_TEST(emulation_is_the_programs_alone),
  };
  setenv("CUBLAS_EMULATE_DOUBLE_PRECISION", "1", 1);
  setenv("CUBLAS_EMULATION_STRATEGY", "eager", 1);
  setenv("CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT", "8", 1);
  hplgpu_set_threshold(0);
  return RUN_TESTS(tests);
}
