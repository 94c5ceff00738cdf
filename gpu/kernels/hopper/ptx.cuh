// Inline PTX for Hopper: mbarriers, distributed shared memory (DSMEM), the Tensor Memory
// Accelerator (TMA), and tensor cores. It needs the target sm_90a.
#ifndef GPU_KERNELS_HOPPER_PTX_CUH
#define GPU_KERNELS_HOPPER_PTX_CUH

#include "gpu/kernels/common.cuh"

// The functions below take addresses in shared memory as shared_address gives them.
DEVICE_INLINE void mbarrier_init(uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
  asm volatile("fence.mbarrier_init.release.cluster;");
}

#define DEFINE_WAIT(name, qualifiers, time_limit)                                                  \
  DEVICE_INLINE void name(uint32_t barrier, uint32_t parity) {                                     \
    asm volatile("{ .reg .pred done;\n"                                                            \
                 "again: mbarrier.try_wait.parity" qualifiers                                      \
                 ".shared::cta.b64 done, [%0], %1" time_limit                                      \
                 ";\n@!done bra again; }" ::"r"(barrier),                                          \
                 "r"(parity)                                                                       \
                 : "memory");                                                                      \
  }

DEFINE_WAIT(mbarrier_wait, "", "")
// Also makes visible what the other block of the cluster wrote before it arrived.
DEFINE_WAIT(mbarrier_wait_cluster, ".acquire.cluster", "")
// For long waits: the thread sleeps, where it would otherwise ask again every few microseconds.
DEFINE_WAIT(mbarrier_sleep, "", ", 10000000")

DEVICE_INLINE void mbarrier_arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEVICE_INLINE void mbarrier_arrive_expect_tx(uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

DEVICE_INLINE void mbarrier_arrive_remote(int block, uint32_t barrier) {
  asm volatile("{ .reg .b32 there;\n"
               "mapa.shared::cluster.u32 there, %0, %1;\n"
               "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(barrier),
               "r"(block)
               : "memory");
}

// Stores a word in the shared memory of a block of the cluster, and thereby completes an mbarrier
// there whose arrival count is 1.
DEVICE_INLINE void dsmem_send_word(int block, uint32_t to, uint32_t word, uint32_t barrier) {
  asm volatile(
      "{ .reg .b32 to, barrier;\n"
      "mapa.shared::cluster.u32 to, %0, %3;\n"
      "mapa.shared::cluster.u32 barrier, %2, %3;\n"
      "mbarrier.arrive.expect_tx.shared::cluster.b64 _, [barrier], 4;\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %1, [barrier]; }" ::"r"(
          to),
      "r"(word), "r"(barrier), "r"(block)
      : "memory");
}

DEVICE_INLINE void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// A policy for the L2 cache, for data that is not needed again.
DEVICE_INLINE uint64_t evict_first() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

DEVICE_INLINE void tma_load(uint32_t to, const void *from, int bytes, uint32_t barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

// To the same address in both blocks of a cluster. Each block's own mbarrier counts the bytes.
DEVICE_INLINE void tma_multicast(uint32_t to, const void *from, int bytes, uint32_t barrier,
                                 uint64_t policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      ".L2::cache_hint [%0], [%1], %2, [%3], %4, %5;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(barrier), "h"((uint16_t)3), "l"(policy)
      : "memory");
}

// True in one lane of a full warp. Unlike after a test of the lane's number, the compiler then
// knows that the thread is alone, and issues TMA instructions without a loop around each.
DEVICE_INLINE bool elect_one() {
  uint32_t elected;
  asm volatile("{ .reg .pred is; elect.sync _|is, 0xffffffff; selp.u32 %0, 1, 0, is; }"
               : "=r"(elected));
  return elected;
}

// Loads a box of a tensor map. corner.x counts along the contiguous dimension.
DEVICE_INLINE void tma_load_2d(uint32_t to, const void *map, int2 corner, uint32_t barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
               "l"(map), "r"(corner.x), "r"(corner.y), "r"(barrier)
               : "memory");
}

DEVICE_INLINE void tma_multicast_2d(uint32_t to, const void *map, int2 corner, uint32_t barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
               "l"(map), "r"(corner.x), "r"(corner.y), "r"(barrier), "h"((uint16_t)3)
               : "memory");
}

DEVICE_INLINE void tma_store(double *to, uint32_t from, int bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from),
               "r"(bytes)
               : "memory");
}

// Adds shared memory to global. The L2 cache does that, so the SM never loads the target.
DEVICE_INLINE void tma_reduce_add(double *to, uint32_t from, int bytes) {
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f64 "
               "[%0], [%1], %2;" ::"l"(to),
               "r"(from), "r"(bytes)
               : "memory");
}

// Likewise, for one number.
DEVICE_INLINE void red_add(double *to, double value, uint64_t policy) {
  asm volatile("red.global.add.L2::cache_hint.f64 [%0], %1, %2;" ::"l"(to), "d"(value),
               "l"(policy));
}

// Waits until this thread's TMA stores and reductions have read their sources; the next, until they
// are complete.
DEVICE_INLINE void tma_wait_read() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

DEVICE_INLINE void tma_wait() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

// Lets the TMA read what this thread has written to shared memory.
DEVICE_INLINE void fence_proxy_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A whole warpgroup gives registers up, or takes those that another has given up.
template <int COUNT> DEVICE_INLINE void setmaxnreg_dec() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> DEVICE_INLINE void setmaxnreg_inc() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

// ptxas moves no load across this. It only signals a profiler's counter.
DEVICE_INLINE void scheduling_fence() { asm volatile("pmevent 0;" ::: "memory"); }

// Volatile, so that nvcc keeps them between the barriers.
DEVICE_INLINE uint32_t shared_word(uint32_t at) {
  uint32_t word;
  asm volatile("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(at));
  return word;
}

DEVICE_INLINE double shared_double(uint32_t at) {
  double value;
  asm volatile("ld.shared.f64 %0, [%1];" : "=d"(value) : "r"(at));
  return value;
}

DEVICE_INLINE void shared_pair(double *to, uint32_t at) {
  asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(to[0]), "=d"(to[1]) : "r"(at));
}

DEVICE_INLINE void store_shared_pair(uint32_t at, double first, double second) {
  asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(at), "d"(first), "d"(second) : "memory");
}

// A warp adds 16 x 16 times 16 x 8 doubles. Lane 4 g + t holds a(g + 8 h, t + 4 q) in a[2 q + h],
// b(t + 4 q, g) in b[q], and c(g + 8 h, 2 t + e) in c[2 h + e].
DEVICE_INLINE void mma_f64(double (&c)[4], const double (&a)[8], const double (&b)[4]) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
               "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
               : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]),
                 "d"(a[7]), "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
}

// The same with k = 4.
DEVICE_INLINE void mma_f64(double (&c)[4], const double (&a)[2], double b) {
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, "
               "{%6}, {%0, %1, %2, %3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
               : "d"(a[0]), "d"(a[1]), "d"(b));
}

// Of rows of 128 bytes in the 128-byte swizzle, whose groups of eight are 1024 bytes apart.
DEVICE_INLINE uint64_t matrix_descriptor(uint32_t address) {
  return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

DEVICE_INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE_INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PENDING> DEVICE_INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving uses of the sums across a wait.
DEVICE_INLINE void pin_registers(int32_t (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; i++) asm volatile("" : "+r"(d[i])::"memory");
}

#define REGISTERS_4(i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3])
#define REGISTERS_16(i) REGISTERS_4(i), REGISTERS_4(i + 4), REGISTERS_4(i + 8), REGISTERS_4(i + 12)
#define REGISTERS_64(i)                                                                            \
  REGISTERS_16(i), REGISTERS_16(i + 16), REGISTERS_16(i + 32), REGISTERS_16(i + 48)

// A warpgroup multiplies 64 x 32 by 32 x 256 unsigned bytes. In d[4 j + 2 h + e], lane l of warp w
// gets row 16 w + 8 h + l / 4 and column 8 j + 2 (l % 4) + e.
DEVICE_INLINE void wgmma_uint8(int32_t (&d)[128], uint64_t rows, uint64_t columns,
                               bool accumulate) {
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %130, 0;\n"
               "wgmma.mma_async.sync.aligned.m64n256k32.s32.u8.u8 {"
               "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, "
               "%18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, "
               "%34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, "
               "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, "
               "%66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, "
               "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, "
               "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, "
               "%111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, "
               "%124, %125, %126, %127 "
               "}, %128, %129, keep; }"
               : REGISTERS_64(0), REGISTERS_64(64)
               : "l"(rows), "l"(columns), "r"((int)accumulate));
}

#endif
