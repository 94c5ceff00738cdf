/* --accept's tests of each GPU's memory and SMs: what they found, and how much they covered. */
#ifndef XHPL_JUDGE_HARDWARE_H
#define XHPL_JUDGE_HARDWARE_H

#include "gpu/ops/hardware_tests.h"
#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/machine/machine.h"

/* One rank's result of one of the two tests. All zeros if it had no part, or its GPU failed. */
typedef struct {
  bool has_memory, has_sms;
  MemoryResult memory;
  SmResult sms;
} HardwareResult;

/* The names of the units whose bits are set, with commas. The text lasts until the next call. */
const char *units_text(unsigned units);

/* From 0 to 1: of the bytes that were free, and of the SMs. 0 without that test. */
double memory_share(const HardwareResult *result);
double sm_share(const HardwareResult *result);

/* Keeps in `least` the result of each test that covered the least. */
void keep_least_coverage(HardwareResult *least, const HardwareResult *result);

/* `results` is by world rank. */
Findings judge_hardware(const Machine *machine, const HardwareResult *results);

#endif
