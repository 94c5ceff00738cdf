/* The tests of each GPU's memory and SMs, and how much they covered. */
#include "hpl/xhpl/report/parts.h"

void report_hardware(const Machine *machine, const HardwareResult *results) {
  for (int rank = 0; rank < machine->world->size; rank++) {
    const char *who = rank_text(rank, &machine->ranks[rank]);
    const MemoryResult *memory = &results[rank].memory;
    const SmResult *sms = &results[rank].sms;
    if (results[rank].has_memory)
      say("memory_test %s tested_bytes=%.0f of_free=%.4f passes=%d gigabytes_per_second=%.4g "
          "verdict=%s",
          who, memory->tested_bytes, memory_share(&results[rank]), memory->passes,
          memory->bytes_per_second / 1e9, memory->last.wrong ? "failed" : "ok");
    if (results[rank].has_sms)
      say("multiprocessor_test %s tested=%d of=%d answers=%.0f verdict=%s", who, sms->tested_sms,
          sms->sms, sms->answers, sms->wrong_sms ? "failed" : "ok");
  }
}

void report_coverage(const Machine *machine, const HardwareResult *least) {
  json_begin_record("coverage");
  json_begin_array("ranks");
  for (int rank = 0; rank < machine->world->size; rank++) {
    const HardwareResult *result = &least[rank];
    json_begin_rank(rank, &machine->ranks[rank]);
    figures(LOG, "coverage %s", rank_text(rank, &machine->ranks[rank]));
    figures(BOTH, "memory_share=%.4f memory_bytes=%.0f", memory_share(result),
            result->memory.tested_bytes);
    figures(BOTH, "multiprocessors_share=%.4f multiprocessors=%d", sm_share(result),
            result->sms.tested_sms);
    figures(BOTH_IF_KNOWN, "units=%s\n", units_text(result->sms.units));
    json_end();
  }
  json_end();
  json_end_record();
}
