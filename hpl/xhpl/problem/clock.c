/* The clock of a solve. It runs from a barrier until the device is idle. */
#include "hpl/xhpl/problem/parts.h"

#include <string.h>

void clock_start(Benchmark *benchmark) {
  System *system = benchmark->system;
  memset(system->traffic, 0, sizeof system->traffic);
  system->update_flops = 0;
  group_barrier(system->grid->all);
  stopwatch_start(&benchmark->watch, &system->comm->observer, system->on_device);
  benchmark->started = gpu_clock();
}

Timing clock_stop(Benchmark *benchmark) {
  System *system = benchmark->system;
  const Group *all = system->grid->all;
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
  gpu_drain();
  Timing timing = {.seconds = gpu_clock() - benchmark->started, .own_flops = system->update_flops};
  stopwatch_stop(&benchmark->watch);
  memcpy(timing.phases, benchmark->watch.seconds, sizeof timing.phases);
  memcpy(timing.traffic, system->traffic, sizeof timing.traffic);
  timing.own_seconds = timing.phases[PHASE_UPDATE];
  group_largest(all, &timing.seconds, 1);
  group_largest(all, timing.phases, PHASES);
  group_sum(all, (double *)timing.traffic, 2L * TRAFFIC_KINDS);
  return timing;
}
