/* What to run: HPL.dat's settings, after flags and defaults. */
#ifndef XHPL_INPUT_PLAN_H
#define XHPL_INPUT_PLAN_H

#include "hpl/xhpl/problem/problem.h"

enum { MAX_VALUES = 1024, MESSAGE_BYTES = 512, MAX_NOTES = 12 };
enum { TO_STANDARD_OUTPUT = 6, TO_STANDARD_ERROR = 7, TO_FILE = 8 };

typedef struct {
  int count;
  int values[MAX_VALUES];
} List;

void list_set_only(List *list, int value);

typedef struct {
  char output_file[4096];
  int output_device;
  List n, nb, p, q, pfact, nbmin, ndiv, rfact, bcast, depth;
  Variant variant; /* its SWAP and what follows; the lists take the place of the others */
  int pmap;
  double threshold;
  Tile tiles[MAX_VALUES]; /* one for each grid */
  const char *file;       /* or NULL; it gives PMAP, and every setting that has no flag */
  bool fp16;              /* every rank's GPU has tensor cores for it */
  bool nb_is_chosen;      /* each N takes the NB that suits it, and `nb` lists those that occur */

  /* For the log: values that were replaced, and settings that may surprise. */
  int note_count;
  char notes[MAX_NOTES][MESSAGE_BYTES];
} Plan;

/* The settings of a run without a file. N, NB and the grid are left empty. */
void plan_set_defaults(Plan *plan);
void plan_set_variant(Plan *plan, Variant only);

static inline int plan_ranks(const Plan *plan, int grid) {
  return plan->p.values[grid] * plan->q.values[grid];
}

/* The settings that are varied, in netlib's order: the later change the faster. Those up to
 * DEPTH make a size, whose tests need the same memory and about the same time. */
enum { BY_GRID, BY_N, BY_NB, BY_DEPTH, BY_BCAST, BY_RFACT, BY_PFACT, BY_NBMIN, BY_NDIV, BY_SWAP };

/* A test, as an index into each setting's list. SWAP has none, but --tune varies it. */
typedef struct {
  int of[BY_SWAP + 1];
} Cursor;

/* The length of its list; but 1 for SWAP, and for an NB that is chosen for each N. */
int plan_value_count(const Plan *plan, int setting);

/* Steps through one grid's combinations of the settings up to `last`. False after the last one. */
bool plan_advance(const Plan *plan, Cursor *cursor, int last);

/* Of the settings from `first` on: a double, since there can be more than an integer holds. */
double plan_combinations(const Plan *plan, int first);
static inline double plan_test_count(const Plan *plan) { return plan_combinations(plan, BY_GRID); }

enum { MAX_SIZES = 1000 }; /* that are looked at before a run */

#endif
