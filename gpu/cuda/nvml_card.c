#include "gpu/cuda/nvml_card.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

Nvml nvml;

/* Errors since the driver was loaded. */
typedef struct {
  double corrected, uncorrected, pcie_replays, nvlink;
} ErrorCounts;

static bool started;
static nvmlEventSet_t xids;
static nvmlReturn_t failure;
static ErrorCounts first_errors, last_errors;

/* Many sensors fail now and then on a sound card, but not in these two ways. */
static bool answered(nvmlReturn_t status) {
  if (status == NVML_ERROR_GPU_IS_LOST || status == NVML_ERROR_RESET_REQUIRED) failure = status;
  return status == NVML_SUCCESS;
}

double nvml_reading(nvmlReturn_t (*get)(nvmlDevice_t, unsigned *)) {
  unsigned value;
  return get && answered(get(nvml.card, &value)) ? (double)value : NAN;
}

static double field(unsigned id, unsigned link) {
  nvmlFieldValue_t found = {.fieldId = id, .scopeId = link};
  if (!nvml.nvmlDeviceGetFieldValues ||
      nvml.nvmlDeviceGetFieldValues(nvml.card, 1, &found) != NVML_SUCCESS ||
      found.nvmlReturn != NVML_SUCCESS)
    return NAN;
  if (found.valueType == NVML_VALUE_TYPE_DOUBLE) return found.value.dVal;
  bool is_long = found.valueType == NVML_VALUE_TYPE_UNSIGNED_LONG ||
                 found.valueType == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG ||
                 found.valueType == NVML_VALUE_TYPE_SIGNED_LONG_LONG;
  return is_long ? (double)found.value.ullVal : found.value.uiVal;
}

double nvml_memory_celsius(void) {
  double celsius = field(NVML_FI_DEV_MEMORY_TEMP, 0);
  return celsius > 0 ? celsius : NAN;
}

static bool is_chip_to_chip(void) {
  enum { C2C_LINK_COUNT = 170 }; /* which older headers do not name */
  return field(C2C_LINK_COUNT, 0) > 0;
}

/* A code that repeats is listed once. What does not fit stays queued for the next call. */
static void take_xids(Telemetry *seen) {
  nvmlEventData_t event;
  for (int i = 0; xids && i < 100 && seen->xid_count < TELEMETRY_XIDS &&
                  nvml.nvmlEventSetWait_v2(xids, &event, 0) == NVML_SUCCESS;
       i++) {
    int kept = 0;
    for (int j = 0; j < seen->xid_count; j++)
      if (seen->xids[j] != (int)event.eventData) seen->xids[kept++] = seen->xids[j];
    seen->xids[kept] = (int)event.eventData;
    seen->xid_count = kept + 1;
  }
}

/* 1 for a link that is up, 0 for one that is down, and -1 where the card has none. */
static int nvlink_state(unsigned link) {
  nvmlEnableState_t state;
  if (!nvml.nvmlDeviceGetNvLinkState ||
      nvml.nvmlDeviceGetNvLinkState(nvml.card, link, &state) != NVML_SUCCESS)
    return -1;
  return state == NVML_FEATURE_ENABLED;
}

/* Damaged packets that have arrived. Each generation of cards counts them in a field of its own. */
static double nvlink_errors(void) {
  enum { CRC_ERRORS = 163, RECEIVE_ERRORS = 208 }; /* which older headers do not name */
  double errors = NAN;
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
    if (nvlink_state(link) != 1) continue;
    double count = field(CRC_ERRORS, link);
    if (isnan(count)) count = field(RECEIVE_ERRORS, link);
    if (!isnan(count)) errors = fmax(errors, 0) + count;
  }
  return isnan(errors) ? field(NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, 0) : errors;
}

static double ecc_errors(nvmlMemoryErrorType_t type) {
  unsigned long long count;
  nvmlReturn_t status =
      nvml.nvmlDeviceGetTotalEccErrors(nvml.card, type, NVML_VOLATILE_ECC, &count);
  if (status != NVML_SUCCESS && status != NVML_ERROR_NOT_SUPPORTED) failure = status;
  return status == NVML_SUCCESS ? (double)count : NAN;
}

static ErrorCounts error_counts(void) {
  return (ErrorCounts){ecc_errors(NVML_MEMORY_ERROR_TYPE_CORRECTED),
                       ecc_errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
                       nvml_reading(nvml.nvmlDeviceGetPcieReplayCounter), nvlink_errors()};
}

/* CUDA gives a MIG instance's UUID like any other, but NVML knows it as MIG-..., and has sensors
 * only for the card that it is part of. */
static nvmlReturn_t find_card(const char *uuid, nvmlDevice_t *card) {
  nvmlReturn_t status = nvml.nvmlDeviceGetHandleByUUID(uuid, card);
  if (status == NVML_SUCCESS) return status;
  char name[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
  snprintf(name, sizeof name, "MIG%s", uuid + strlen("GPU"));
  nvmlDevice_t instance;
  if (nvml.nvmlDeviceGetHandleByUUID(name, &instance) != NVML_SUCCESS) return status;
  return nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(instance, card);
}

static void listen_for_xids(void) {
  if (nvml.nvmlEventSetCreate && nvml.nvmlDeviceRegisterEvents && nvml.nvmlEventSetWait_v2 &&
      nvml.nvmlEventSetFree && nvml.nvmlEventSetCreate(&xids) == NVML_SUCCESS)
    nvml.nvmlDeviceRegisterEvents(nvml.card, nvmlEventTypeXidCriticalError, xids);
}

const char *telemetry_open(const char *uuid) {
  const char *why = NULL;
  void *library = vendor_open("libnvidia-ml.so.1", &why);
  if (!library) return why;
  const char *missing = NULL;
#define BIND(name) VENDOR_BIND(nvml, library, missing, name)
  NVML_FUNCTIONS(BIND)
  if (missing) return "libnvidia-ml.so.1 is too old";
  NVML_OPTIONAL_FUNCTIONS(BIND)
  (void)missing;
  void *reasons = vendor_symbol(library, "nvmlDeviceGetCurrentClocksEventReasons");
  *(void **)&nvml.clock_reasons =
      reasons ? reasons : vendor_symbol(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
  nvmlReturn_t status = nvml.nvmlInit();
  started = status == NVML_SUCCESS;
  if (started) status = find_card(uuid, &nvml.card);
  if (status != NVML_SUCCESS) return nvml.nvmlErrorString(status);
  listen_for_xids();
  first_errors = last_errors = error_counts();
  nvml.open = true;
  return NULL;
}

void telemetry_close(void) {
  if (xids) nvml.nvmlEventSetFree(xids);
  if (started) nvml.nvmlShutdown();
  xids = NULL;
  started = nvml.open = false;
}

void nvml_end_window(Telemetry *seen) {
  seen->limit_watts = nvml_reading(nvml.nvmlDeviceGetEnforcedPowerLimit) / 1000;
  ErrorCounts now = error_counts();
  seen->new_corrected_errors = now.corrected - last_errors.corrected;
  seen->new_uncorrected_errors = now.uncorrected - last_errors.uncorrected;
  seen->new_pcie_replays = now.pcie_replays - last_errors.pcie_replays;
  seen->new_nvlink_errors = now.nvlink - last_errors.nvlink;
  seen->all_corrected_errors = now.corrected - first_errors.corrected;
  last_errors = now;
  take_xids(seen);
  seen->pcie_width = nvml_reading(nvml.nvmlDeviceGetCurrPcieLinkWidth);
  seen->widest_pcie = is_chip_to_chip() ? NAN : nvml_reading(nvml.nvmlDeviceGetMaxPcieLinkWidth);
  if (failure != NVML_SUCCESS)
    snprintf(seen->failure, sizeof seen->failure, "%s (%d)", nvml.nvmlErrorString(failure),
             (int)failure);
  failure = NVML_SUCCESS;
}

static nvmlReturn_t get_driver(nvmlDevice_t card, char *text, unsigned size) {
  (void)card;
  return nvml.nvmlSystemGetDriverVersion ? nvml.nvmlSystemGetDriverVersion(text, size)
                                         : NVML_ERROR_FUNCTION_NOT_FOUND;
}

static void read_text(nvmlReturn_t (*get)(nvmlDevice_t, char *, unsigned), char *text,
                      size_t size) {
  char whole[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
  if (get && get(nvml.card, whole, sizeof whole) == NVML_SUCCESS)
    snprintf(text, size, "%.*s", (int)size - 1, whole);
}

static void read_remapping(Inventory *found) {
  unsigned corrected;
  unsigned uncorrected;
  unsigned pending;
  unsigned failed;
  bool known = nvml.nvmlDeviceGetRemappedRows &&
               nvml.nvmlDeviceGetRemappedRows(nvml.card, &corrected, &uncorrected, &pending,
                                              &failed) == NVML_SUCCESS;
  found->remapped_rows = known ? (double)corrected + uncorrected : NAN;
  found->remap_pending = known ? (double)(pending != 0) : NAN;
  found->remap_failed = known ? (double)(failed != 0) : NAN;
}

Inventory telemetry_inventory(void) {
  Inventory found = {.known = true,
                     .limit_watts = nvml_reading(nvml.nvmlDeviceGetEnforcedPowerLimit) / 1000,
                     .default_limit_watts =
                         nvml_reading(nvml.nvmlDeviceGetPowerManagementDefaultLimit) / 1000,
                     .chip_to_chip = is_chip_to_chip(),
                     .pcie_generation = nvml_reading(nvml.nvmlDeviceGetMaxPcieLinkGeneration),
                     .pcie_width = nvml_reading(nvml.nvmlDeviceGetMaxPcieLinkWidth),
                     .pcie_replays = nvml_reading(nvml.nvmlDeviceGetPcieReplayCounter),
                     .nvlink_errors = nvlink_errors()};
  read_text(nvml.nvmlDeviceGetSerial, found.serial, sizeof found.serial);
  read_text(nvml.nvmlDeviceGetVbiosVersion, found.vbios, sizeof found.vbios);
  read_text(get_driver, found.driver, sizeof found.driver);
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
    int state = nvlink_state(link);
    found.nvlinks_up += state == 1;
    found.nvlinks_down += state == 0;
  }
  if (found.nvlinks_up + found.nvlinks_down == 0) found.nvlinks_up = found.nvlinks_down = NAN;
  read_remapping(&found);
  return found;
}
