/* Judges what the GPUs of a sound machine have in common: model, firmware, power cap and links. */
#include "hpl/xhpl/judge/inventory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MODEL, VBIOS, DRIVER, POWER_LIMIT, PCIE_GENERATION, PCIE_WIDTH, NVLINKS, PROPERTIES };
static const char *const PROPERTY_NAMES[PROPERTIES] = {
    "gpu", "vbios", "driver", "limit_watts", "pcie_generation", "pcie_width", "nvlinks_up"};

typedef struct {
  int rank;
  char value[96];
} Property;

/* Its value is empty where it is not known. */
static Property property_of(const RankInfo *rank, int r, int which) {
  const Inventory *card = &rank->inventory;
  const char *const texts[] = {rank->gpu.name, card->vbios, card->driver};
  const double numbers[] = {card->limit_watts, card->pcie_generation, card->pcie_width,
                            card->nvlinks_up};

  Property property = {.rank = r};
  if (which < POWER_LIMIT)
    snprintf(property.value, sizeof property.value, "%s", texts[which]);
  else if (card->known && !isnan(numbers[which - POWER_LIMIT]))
    snprintf(property.value, sizeof property.value, "%.0f", numbers[which - POWER_LIMIT]);
  return property;
}

static int by_descending_value(const void *a, const void *b) {
  const Property *x = a;
  const Property *y = b;
  int order = strverscmp(y->value, x->value);
  return order ? order : x->rank - y->rank;
}

/* The standard is the value that all GPUs should have. Returns its first index, or -1. Of models it
 * is the majority's. Otherwise it is the highest that two GPUs and a quarter of all have, so that
 * neither an outdated majority nor a single new card sets it. */
static int standard_of(const Property *sorted, int count, int which) {
  for (int first = 0, end = 0; first < count; first = end) {
    while (end < count && strcmp(sorted[end].value, sorted[first].value) == 0) end++;
    int gpus = end - first;
    if (which == MODEL ? 2 * gpus > count : gpus >= 2 && 4 * gpus >= count) return first;
  }
  return -1;
}

/* One node's cards are updated together, so they count as one when most others differ. */
static bool is_one_node_only(const Machine *machine, const Property *sorted, int count, int first) {
  int end = first;
  int node = machine->ranks[sorted[first].rank].node;
  for (; end < count && strcmp(sorted[end].value, sorted[first].value) == 0; end++)
    if (machine->ranks[sorted[end].rank].node != node) return false;
  return machine_has_several_nodes(machine) && 2 * (end - first) < count;
}

static void judge_property(const Machine *machine, Property *all, int count, int which,
                           Findings *findings) {
  qsort(all, (size_t)count, sizeof *all, by_descending_value);
  if (count == 0 || strcmp(all[0].value, all[count - 1].value) == 0) return;
  int standard = standard_of(all, count, which);
  /* Where a quarter are ahead of the standard, it may be the others that are behind. */
  bool holds = standard >= 0 && (which == MODEL || 4 * standard < count) &&
               !is_one_node_only(machine, all, count, standard);
  for (int i = 0; i < count; i++) {
    Subject gpu = of_rank(all[i].rank);
    if (!holds)
      findings_add(findings, FINDING_DIFFERS, gpu,
                   "has %s=\"%s\"; the GPUs differ in that, and none sets the standard",
                   PROPERTY_NAMES[which], all[i].value)
          ->cause = CAUSE_UNSURE;
    else if (strcmp(all[i].value, all[standard].value) != 0)
      findings_add(findings, FINDING_DIFFERS, gpu, "has %s=\"%s\", where others have \"%s\"",
                   PROPERTY_NAMES[which], all[i].value, all[standard].value)
          ->cause = which == MODEL || i > standard ? CAUSE_PART : CAUSE_UNSURE;
  }
}

/* All but the model is compared only among the GPUs of one model. What an --expect flag covers may
 * differ by design. */
void judge_uniformity(const Machine *machine, const Options *options, Findings *findings) {
  const RankInfo *ranks = machine->ranks;
  int size = machine->world->size;
  Property *all = allocate((size_t)size, sizeof *all);
  for (int r = 0; r < size; r++) {
    int first = 0;
    while (strcmp(ranks[first].gpu.name, ranks[r].gpu.name) != 0) first++;
    for (int which = r == 0 ? MODEL : MODEL + 1; which < PROPERTIES && first == r; which++) {
      if ((which == PCIE_WIDTH && options->expect_pcie_lanes) ||
          (which == NVLINKS && options->expect_nvlinks >= 0))
        continue;
      int count = 0;
      for (int other = r; other < size; other++) {
        all[count] = property_of(&ranks[other], other, which);
        count += all[count].value[0] &&
                 (which == MODEL || strcmp(ranks[other].gpu.name, ranks[r].gpu.name) == 0);
      }
      judge_property(machine, all, count, which, findings);
    }
  }
  free(all);
}
