#include "gpu/core/crt.h"

__extension__ typedef unsigned __int128 Wide;

/* The largest numbers that fit a byte and share no factor. */
static const uint32_t MODULI[MAX_MODULI] = {256, 255, 253, 251, 247, 241, 239,
                                            233, 229, 227, 223, 217, 211, 199};

static uint32_t power_of_256(int exponent, uint32_t p) {
  uint32_t power = 1;
  while (exponent-- > 0) power = power * 256 % p;
  return power;
}

static uint32_t inverse_of(uint32_t value, uint32_t p) {
  uint32_t inverse = 1;
  while (value * inverse % p != 1) inverse++;
  return inverse;
}

static Modulus modulus_of(uint32_t p, uint32_t factor) {
  Modulus m = {.p = (float)p,
               .reciprocal = (float)(1.0 / p),
               .bias = p - power_of_256(7, p),
               .lift = (uint32_t)round_up(1 << 28, p)};
  if ((double)m.reciprocal * p < 1) m.reciprocal = nextafterf(m.reciprocal, 1);
  for (int i = 0; i < 8; i++) m.bytes[i / 4] |= power_of_256(i, p) << i % 4 * 8;
  for (int i = 0; i < 4; i++) m.factors |= factor * power_of_256(i, p) % p << i * 8;
  return m;
}

/* The margins cover the norm's own error, and rounding CRT_DEEPEST entries to integers. */
static double longest_for(Wide product) {
  return sqrt((double)product / 2) * (1 - 1e-6) - sqrt(CRT_DEEPEST) / 2;
}

Crt crt_constants(int bits) {
  Crt crt = {0};
  Wide product = 1;
  while (crt.count < MIN_MODULI ||
         (crt.count < MAX_MODULI && (bits == 0 || longest_for(product) < ldexp(1, bits))))
    product *= MODULI[crt.count++];
  crt.longest = longest_for(product);
  crt.exponent = ilogb((double)product) - 62;
  int64_t top = (int64_t)(crt.exponent < 0 ? product << -crt.exponent : product >> crt.exponent);
  crt.high = (int32_t)((top + (1LL << 31)) >> 32);
  crt.low = (int32_t)(top - ((int64_t)crt.high << 32));
  for (int q = 0; q < crt.count; q++) {
    uint32_t p = MODULI[q];
    /* k 2^64 / p is then 1 / p from a whole number, alternately above and below it. */
    uint32_t k = p == 256 ? 1 : inverse_of(power_of_256(8, p) * (q % 2 ? 1 : p - 1), p);
    uint64_t weight = (uint64_t)((((Wide)k << 64) + p / 2) / p);
    for (int limb = 0; limb < WEIGHT_LIMBS; limb++)
      crt.weights[q / 2][limb] |= (uint32_t)(weight >> 16 * limb & 0xffff) << q % 2 * 16;
    crt.moduli[q] = modulus_of(p, inverse_of((uint32_t)(product / p % p) * k, p));
  }
  return crt;
}
