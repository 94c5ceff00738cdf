#include "hpl/xhpl/judge/hardware.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const double MIN_MEMORY_SHARE = 0.97;

static const char *const PATTERN_NAMES[] = {"address", "pattern", "random"};

static const char *const UNIT_NAMES[UNITS] = {
    "fp64",        "fp32",        "fp16",        "int32",      "special_function", "tensor_fp64",
    "tensor_tf32", "tensor_fp16", "tensor_bf16", "tensor_fp8", "tensor_int8",      "shared_memory"};

const char *units_text(unsigned units) {
  static char text[UNITS * sizeof "special_function"];
  char *end = text;
  *end = '\0';
  for (int unit = 0; unit < UNITS; unit++)
    if (units >> unit & 1) end += sprintf(end, "%s%s", end > text ? "," : "", UNIT_NAMES[unit]);
  return text;
}

double memory_share(const HardwareResult *result) {
  return result->memory.tested_bytes / fmax(result->memory.free_bytes, 1);
}

double sm_share(const HardwareResult *result) {
  return fmin(1, result->sms.tested_sms / fmax(result->sms.sms, 1));
}

void keep_least_coverage(HardwareResult *least, const HardwareResult *result) {
  if (result->has_memory && (!least->has_memory || memory_share(result) < memory_share(least)))
    least->memory = result->memory;
  if (result->has_sms && (!least->has_sms || sm_share(result) < sm_share(least)))
    least->sms = result->sms;
  least->has_memory |= result->has_memory;
  least->has_sms |= result->has_sms;
}

/* With an excuse it only warns. Without one, the card may be at fault or something that holds
 * it. */
static void add_shortfall(Findings *findings, Subject gpu, const char *key, double share,
                          double needed, const char *excuse) {
  findings_add_measured(findings, excuse ? FINDING_PARTLY_TESTED : FINDING_UNTESTED, gpu, share,
                        needed, "was tested with only %s=%.3f, %s", key, share,
                        excuse ? excuse : "so another program, or MPS, may hold the rest")
      ->cause = CAUSE_UNSURE;
}

static void judge_memory(const Machine *machine, const HardwareResult *result, Subject gpu,
                         Findings *findings) {
  const MemoryTally *tally = &result->memory.last;
  if (tally->wrong > 0)
    findings_add(findings, FINDING_BAD_MEMORY, gpu,
                 "its memory failed test=%s at offset=0x%" PRIx64 " in bits=0x%016" PRIx64
                 ": expected=0x%016" PRIx64 " found=0x%016" PRIx64 "; wrong_words=%" PRIu64
                 " wrong_bits=0x%016" PRIx64,
                 PATTERN_NAMES[result->memory.last_kind], 8 * tally->index,
                 tally->expected ^ tally->found, tally->expected, tally->found, tally->wrong,
                 tally->bits)
        ->measured = (double)tally->wrong;
  double limit = machine->request.gpu_memory_limit;
  const char *excuse = NULL;
  if (limit > 0 && limit < result->memory.free_bytes) excuse = "because of --gpu-memory";
  if (machine->ranks[gpu.rank].gpu.memory == MEMORY_OF_HOST) excuse = "as the host needs the rest";
  if (memory_share(result) < MIN_MEMORY_SHARE)
    add_shortfall(findings, gpu, "memory_share", memory_share(result), MIN_MEMORY_SHARE, excuse);
}

static void judge_sms(const Machine *machine, const HardwareResult *result, Subject gpu,
                      Findings *findings) {
  const SmResult *sms = &result->sms;
  if (sms->wrong_sms > 0)
    findings_add(findings, FINDING_BAD_MULTIPROCESSOR, gpu,
                 "computed wrongly on multiprocessor=%d in units=%s; wrong_multiprocessors=%d "
                 "wrong_answers=%.0f of %.0f",
                 sms->first_wrong_sm, units_text(sms->wrong_units), sms->wrong_sms,
                 sms->wrong_answers, sms->answers)
        ->measured = sms->wrong_answers;
  bool is_mig = machine->ranks[gpu.rank].gpu.is_mig;
  if (sm_share(result) < 1)
    add_shortfall(findings, gpu, "multiprocessors_share", sm_share(result), 1,
                  is_mig ? "as it is a MIG instance" : NULL);
}

Findings judge_hardware(const Machine *machine, const HardwareResult *results) {
  Findings findings = {0};
  for (int rank = 0; rank < machine->world->size; rank++) {
    if (results[rank].has_memory) judge_memory(machine, &results[rank], of_rank(rank), &findings);
    if (results[rank].has_sms) judge_sms(machine, &results[rank], of_rank(rank), &findings);
  }
  return findings;
}
