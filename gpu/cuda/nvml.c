/* telemetry.h: samples the card's sensors while a solve runs. */
#include "gpu/cuda/nvml_card.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The energy counter moves about ten times a second, so a short window says nothing of energy. */
static const double SAMPLE_SECONDS = 0.1, SHORTEST_FOR_ENERGY = 0.4;

static struct {
  bool running, was_slowed;
  pthread_t thread;
  int stop; /* an eventfd, since a semaphore's deadline follows the wall clock */
  double start, start_joules;
  double watts_sum;
  long readings, thermal_readings, stride;
  Telemetry seen;
} watch;

static nvmlReturn_t get_clock(nvmlDevice_t device, unsigned *value) {
  return nvml.nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, value);
}

static nvmlReturn_t get_temperature(nvmlDevice_t device, unsigned *value) {
  return nvml.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, value);
}

static double joules_so_far(void) {
  unsigned long long milli;
  bool known = nvml.nvmlDeviceGetTotalEnergyConsumption(nvml.card, &milli) == NVML_SUCCESS;
  return known ? (double)milli / 1000 : NAN;
}

static void note_throttling(Telemetry *seen) {
  static const unsigned long long bits[THROTTLE_KINDS] = {
      nvmlClocksThrottleReasonSwPowerCap,
      nvmlClocksThrottleReasonSwThermalSlowdown,
      nvmlClocksThrottleReasonHwThermalSlowdown,
      nvmlClocksThrottleReasonHwSlowdown,
      nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
      nvmlClocksThrottleReasonApplicationsClocksSetting};
  unsigned long long reasons;
  if (!nvml.clock_reasons || nvml.clock_reasons(nvml.card, &reasons) != NVML_SUCCESS) return;
  seen->knows_throttling = true;
  bool slowed = reasons & nvmlClocksThrottleReasonHwSlowdown;
  seen->lasting_slowdown |= slowed && watch.was_slowed;
  watch.was_slowed = slowed;
  watch.thermal_readings +=
      (reasons & (bits[THROTTLE_THERMAL] | bits[THROTTLE_HARDWARE_THERMAL])) != 0;
  for (int kind = 0; kind < THROTTLE_KINDS; kind++) seen->throttled[kind] |= reasons & bits[kind];
}

/* When the series is full, every other sample goes and later ones are kept half as often. */
static void keep_sample(Telemetry *seen, TelemetrySample sample) {
  if (watch.readings++ % watch.stride != 0) return;
  if (seen->sample_count == TELEMETRY_SAMPLES) {
    seen->sample_count /= 2;
    for (int i = 0; i < seen->sample_count; i++) seen->samples[i] = seen->samples[2 * i];
    watch.stride *= 2;
  }
  seen->samples[seen->sample_count++] = sample;
}

/* fmin and fmax pass over NaN, so a figure stays NaN only if it was never read. */
static void take_sample(Telemetry *seen) {
  double watts = nvml_reading(nvml.nvmlDeviceGetPowerUsage) / 1000;
  double megahertz = nvml_reading(get_clock);
  double celsius = nvml_reading(get_temperature);
  watch.watts_sum += watts;
  seen->peak_watts = fmax(seen->peak_watts, watts);
  seen->lowest_megahertz = fmin(seen->lowest_megahertz, megahertz);
  seen->highest_megahertz = fmax(seen->highest_megahertz, megahertz);
  seen->highest_celsius = fmax(seen->highest_celsius, celsius);
  seen->highest_memory_celsius = fmax(seen->highest_memory_celsius, nvml_memory_celsius());
  note_throttling(seen);
  keep_sample(seen, (TelemetrySample){(float)(gpu_clock() - watch.start), (float)watts,
                                      (float)megahertz, (float)celsius});
}

static void *sample_until_stopped(void *unused) {
  struct pollfd stop = {.fd = watch.stop, .events = POLLIN};
  while (poll(&stop, 1, (int)(SAMPLE_SECONDS * 1000)) <= 0) take_sample(&watch.seen);
  return unused;
}

void telemetry_start(void) {
  if (!nvml.open) return;
  watch.seen = (Telemetry){.peak_watts = NAN,
                           .lowest_megahertz = NAN,
                           .highest_megahertz = NAN,
                           .highest_celsius = NAN,
                           .highest_memory_celsius = NAN};
  watch.watts_sum = 0;
  watch.readings = watch.thermal_readings = 0;
  watch.stride = 1;
  watch.start_joules = joules_so_far();
  watch.start = gpu_clock();
  watch.stop = eventfd(0, EFD_CLOEXEC);
  if (watch.stop < 0) return;
  watch.running = pthread_create(&watch.thread, NULL, sample_until_stopped, NULL) == 0;
  if (!watch.running) close(watch.stop);
}

/* The mean is from the energy counter, which may be a step ahead. The peak is from readings that
 * the card averages over a second, which lag behind a new load. So a mean over the peak comes down
 * by up to that step, and the peak rises to meet it. */
static void set_power(Telemetry *seen, double mean_watts) {
  if (mean_watts > seen->peak_watts)
    mean_watts = seen->peak_watts =
        fmax(seen->peak_watts, mean_watts * (1 - SAMPLE_SECONDS / seen->seconds));
  seen->mean_watts = mean_watts;
  seen->joules = mean_watts * seen->seconds;
}

bool telemetry_stop(Telemetry *telemetry) {
  if (!watch.running) return false;
  Telemetry *seen = &watch.seen;
  double seconds = gpu_clock() - watch.start;
  double joules = joules_so_far() - watch.start_joules;
  watch.running = false;
  eventfd_write(watch.stop, 1);
  pthread_join(watch.thread, NULL);
  close(watch.stop);
  if (watch.readings == 0) take_sample(seen);

  if (isnan(joules)) joules = watch.watts_sum / (double)watch.readings * seconds; /* before Volta */
  seen->seconds = seconds;
  set_power(seen, seconds >= SHORTEST_FOR_ENERGY ? joules / seconds : NAN);
  seen->thermal_seconds = seen->knows_throttling
                              ? seconds * (double)watch.thermal_readings / (double)watch.readings
                              : NAN;
  nvml_end_window(seen);
  *telemetry = *seen;
  return true;
}
