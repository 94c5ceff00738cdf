/* FP64 products from INT8 ones, by the Chinese remainder theorem (Ozaki scheme II): the contracts
 * of the steps, and their arithmetic.
 *
 * Each row of A and column of B (a "vector") is scaled by a power of two and rounded to integers,
 * such that no entry of the integer product can reach half of M, the product of the moduli. That
 * product is computed exactly modulo each of them, and rebuilt. The scaling's rounding is the only
 * error before the result's own.
 *
 * A product whose vectors would lose too much by that rounding is declined: it falls back to FP64.
 * The device decides, so the host queues the steps for both outcomes, and those for the other one
 * do nothing. */
#ifndef GPU_CORE_CRT_H
#define GPU_CORE_CRT_H

#include "gpu/core/own_gemm.h"

#include <math.h>
#include <string.h>

/* Fourteen leave each vector 54 bits, which matches DGEMM's error; each one fewer costs 4. */
enum { MIN_MODULI = 7, MAX_MODULI = 14 };

/* Vectors are padded with zeros to multiples of these, in number and in length. */
enum { CRT_TILE = 256, CRT_DEPTH = 128 };

/* Keeps the sums of products of unsigned bytes under 2^30, and of signed ones within 2^28. */
enum { CRT_DEEPEST = 16384 };

/* The integer product over M is the sum of r k / p over the moduli, less a whole number, where r is
 * its residue and k = (M / p)^-1 mod p. Any other k will do if r is multiplied by a factor that
 * makes up for it, which costs nothing. So k is chosen such that 64 bits hold k / p almost exactly.
 * That is the modulus's weight. */
typedef struct {
  float p, reciprocal; /* the latter is rounded up */
  uint32_t bytes[2];   /* 256^i mod p, a byte for each i < 8 */
  uint32_t bias;       /* -2^56 mod p */
  uint32_t factors;    /* the factor times 256^i, mod p, a byte for each i < 4 */
  uint32_t lift;       /* a multiple of p that makes every sum of signed products positive */
} Modulus;

enum { WEIGHT_LIMBS = 4 };

typedef struct {
  int count;
  Modulus moduli[MAX_MODULI];
  /* A word holds 16 bits of the weights of two moduli, and the least significant limb comes first.
   * They are 0 beyond `count`. */
  uint32_t weights[MAX_MODULI / 2][WEIGHT_LIMBS];
  double longest; /* the largest 2-norm that a scaled vector may have */
  /* To 63 bits, M is (high 2^32 + low) 2^exponent. */
  int32_t high, low, exponent;
} Crt;

/* With the fewest moduli that leave a vector's norm so many bits, or else with all. */
Crt crt_constants(int bits);

enum { NO_EXPONENT = INT32_MIN };

/* Row v of `vectors` is to be divided by 2^exponents[v]. That is NO_EXPONENT for a row that cannot
 * be held accurately. */
typedef struct {
  View vectors;
  int32_t *exponents;
  double longest;
} FindExponents;

typedef struct {
  uint64_t calls, flops;
} DeclinedCount;

/* *declined becomes whether either list has a NO_EXPONENT. If so, the product is counted. */
typedef struct {
  const int32_t *exponents[2];
  int64_t lengths[2];
  uint64_t flops;
  int32_t *declined;
  DeclinedCount *count; /* pinned */
} JudgeProduct;

/* The product in plain FP64, with c column-major, if *declined. */
typedef struct {
  Gemm gemm;
  const int32_t *declined;
} DeclinedGemm;

/* How the residues of one modulus are laid out. PLAIN is one vector after another, in signed bytes,
 * since cuBLAS takes no others. TILED is what wgmma reads from shared memory: blocks of 128 vectors
 * by 128 bytes, in the 128-byte swizzle. Those are unsigned, which takes less energy. */
typedef enum { LAYOUT_PLAIN, LAYOUT_TILED } ResidueLayout;

/* Modulus q's plane starts at data + q * stride. */
typedef struct {
  uint8_t *data;
  int64_t stride, depth;
  ResidueLayout layout;
} Planes;

/* Writes every residue of the padded vectors. One without an exponent counts as zeros. */
typedef struct {
  View vectors;
  const int32_t *exponents;
  Planes to;
  Crt crt;
} TakeResidues;

/* The INT8 products: rows x cols for each modulus, both multiples of CRT_TILE. They are cuBLAS's
 * int32_t if `wide`, and else bytes: times the modulus's factor, and reduced. */
typedef struct {
  void *data;
  int64_t rows, cols;
  bool wide;
} ResidueSums;

/* c = alpha (the rebuilt product) + beta c, with c column-major, unless *declined. */
typedef struct {
  View c;
  double alpha, beta;
  const int32_t *row_exponents, *column_exponents; /* padded to whole tiles */
  const int32_t *declined;
  ResidueSums sums;
  Crt crt;
} Rebuild;

/* Hopper only. Computes the reduced sums that `result` will read, of a's rows and b's columns.
 * Rebuilding is bound by memory and this by the tensor cores, so it also carries out `earlier`,
 * which must be one that only_adds, or have an empty c. It is a persistent kernel, and yields SMs
 * as our own DGEMM does. */
typedef struct {
  Planes a, b; /* TILED */
  Rebuild result, earlier;
  Yielding yielding;
  TileCounter *counter;
} MultiplyResidues;

/* A vector passes if 5/8 of its entries exceed a quarter of their root mean square. For any two
 * such vectors the sum of the products' magnitudes, which is what DGEMM's error is measured
 * against, is then at least 1/64 of the product of their norms, which is what ours is. */
GPU_INLINE double least_sizeable(double squares, int64_t length) {
  return sqrt(squares / (double)length) / 4;
}

GPU_INLINE bool is_dense(int64_t sizeable, int64_t length) { return 8 * sizeable >= 5 * length; }

GPU_INLINE int32_t exponent_for(double squares, int64_t sizeable, int64_t length, double longest) {
  if (sizeable == 0 && squares == 0) return 0;
  if (!(squares > 0x1p-900 && squares < 0x1p900 && is_dense(sizeable, length))) return NO_EXPONENT;
  int exponent;
  frexp(sqrt(squares) / longest, &exponent);
  return exponent;
}

GPU_INLINE int64_t residue_offset(Planes planes, int64_t vector, int64_t k) {
  if (planes.layout == LAYOUT_PLAIN) return vector * planes.depth + k;
  return (vector & ~127) * planes.depth + (k & ~127) * 128 + (vector & 127) * 128 +
         ((k & 127) ^ (vector & 7) << 4);
}

/* Bytes lie in blocks of CRT_TILE rows by SUM_COLUMNS, which one warp writes, and all the moduli's
 * blocks for one place lie together. */
enum { SUM_COLUMNS = 16, SUM_BLOCK = CRT_TILE * SUM_COLUMNS };

/* Wide sums are column-major. In a block's column, rows i, i + 32, i + 64 and so on are neighbours:
 * one thread has them after the product, and one rebuilds them. */
GPU_INLINE int64_t sum_offset(const Rebuild *op, int q, uint32_t i, uint32_t j) {
  if (op->sums.wide) return (q * op->sums.cols + j) * op->sums.rows + i;
  uint32_t block = i / CRT_TILE * ((uint32_t)op->sums.cols / SUM_COLUMNS) + j / SUM_COLUMNS;
  uint32_t within = j % SUM_COLUMNS * CRT_TILE + i % 32 * 8 + i / 32 % 8;
  return (int64_t)(block * op->crt.count + q) * SUM_BLOCK + within;
}

/* nvcc makes four instructions of the plain form. */
GPU_INLINE int64_t wide_product(int32_t a, int32_t b) {
#ifdef __CUDA_ARCH__
  int64_t product;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
#else
  return (int64_t)a * b;
#endif
}

/* The integer product over M, times 2^64. */
typedef struct {
  int32_t high;
  uint32_t low;
} Fraction;

/* `exponent` is the sum of the row's and the column's. This uses integers, since most cards have
 * little FP64. The product of the low halves is left out: it is far below the scaling's error. */
GPU_INLINE double rebuilt_product(const Crt *crt, Fraction f, int exponent, bool negate) {
  int64_t middle = (wide_product(f.high, crt->low) >> 32) +
                   (int64_t)((uint64_t)f.low * (uint32_t)crt->high >> 32);
  int64_t integer = wide_product(f.high, crt->high) + middle;
  double product = (double)integer;
  uint64_t bits;
  memcpy(&bits, &product, sizeof bits);
  if (bits >> 32) bits += (uint64_t)(exponent + crt->exponent + 2048 * negate) << 52;
  memcpy(&product, &bits, sizeof bits);
  return product;
}

/* Whether the product is only added or subtracted, which the L2 cache can do. */
GPU_INLINE bool only_adds(double alpha, double beta) { return fabs(alpha) == 1 && beta == 1; }

#endif
