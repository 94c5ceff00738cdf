/* --accept's tests of memory and SMs. Each GPU runs them alone, and all at once. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/solver/comm/buffer.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/watch/activity.h"

#include <math.h>
#include <stdlib.h>

/* Where the GPU's memory is the host's, the system needs some of what is free. */
static double memory_limit(const Machine *machine) {
  const RankInfo *me = &machine->ranks[machine->world->me];
  double given = machine->request.gpu_memory_limit;
  if (me->gpu.memory != MEMORY_OF_HOST) return given;
  return fmax(1, machine_team_budget(machine, machine->world->size).device);
}

static HardwareResult measure(const Machine *machine, bool of_memory, double seconds) {
  HardwareResult result = {.has_memory = of_memory, .has_sms = !of_memory};
  activity_phase(of_memory ? "memory test" : "multiprocessor test");
  if (of_memory) {
    buffer_reserve(machine->world->comm, 0, 0); /* so that its memory is tested too */
    result.memory =
        gpu_test_memory((MemoryRequest){memory_limit(machine), NOTHING_SPOILED, activity_step});
  } else {
    result.sms = gpu_test_sms(
        (SmRequest){.seconds = seconds, .spoiled_sm = NOTHING_SPOILED, .progress = activity_step});
  }
  return gpu_failed() ? (HardwareResult){0} : result;
}

Status run_hardware_test(const Machine *machine, bool of_memory, double seconds,
                         HardwareResult *least) {
  HardwareResult mine = {0};
  if (machine->team) mine = measure(machine, of_memory, seconds);
  activity_phase("reporting");
  activity_idle(true);
  group_barrier(machine->world);
  activity_idle(false);
  HardwareResult *all = group_gather(machine->world, &mine, sizeof mine, false);
  if (!all) return STATUS_OK;
  for (int rank = 0; rank < machine->world->size; rank++)
    keep_least_coverage(&least[rank], &all[rank]);
  report_hardware(machine, all);
  Findings findings = judge_hardware(machine, all);
  free(all);
  return report_and_free(machine, findings);
}
