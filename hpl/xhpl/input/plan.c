#include "hpl/xhpl/input/plan.h"

#include <string.h>

void list_set_only(List *list, int value) {
  list->count = 1;
  list->values[0] = value;
}

void plan_set_variant(Plan *plan, Variant variant) {
  plan->variant = variant;
  list_set_only(&plan->pfact, variant.pfact);
  list_set_only(&plan->nbmin, variant.nbmin);
  list_set_only(&plan->ndiv, variant.ndiv);
  list_set_only(&plan->rfact, variant.rfact);
  list_set_only(&plan->bcast, variant.bcast);
  list_set_only(&plan->depth, variant.depth);
}

void plan_set_defaults(Plan *plan) {
  memset(plan, 0, sizeof *plan);
  plan->output_device = TO_STANDARD_OUTPUT;
  plan->threshold = USUAL_THRESHOLD;
  plan_set_variant(plan, USUAL_VARIANT);
}

int plan_value_count(const Plan *plan, int setting) {
  const List *lists[] = {
      [BY_GRID] = &plan->p,      [BY_N] = &plan->n,         [BY_NB] = &plan->nb,
      [BY_DEPTH] = &plan->depth, [BY_BCAST] = &plan->bcast, [BY_RFACT] = &plan->rfact,
      [BY_PFACT] = &plan->pfact, [BY_NBMIN] = &plan->nbmin, [BY_NDIV] = &plan->ndiv};
  return setting == BY_SWAP || (setting == BY_NB && plan->nb_is_chosen) ? 1 : lists[setting]->count;
}

bool plan_advance(const Plan *plan, Cursor *at, int last) {
  for (int setting = last; setting > BY_GRID; setting--) {
    at->of[setting] = (at->of[setting] + 1) % plan_value_count(plan, setting);
    if (at->of[setting] > 0) return true;
  }
  return false;
}

double plan_combinations(const Plan *plan, int first) {
  return first == BY_SWAP ? 1 : plan_value_count(plan, first) * plan_combinations(plan, first + 1);
}
