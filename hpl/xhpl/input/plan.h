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

/* A tile is the block of the process grid that one node's ranks form, as -p and -q give it. */
typedef struct {
  int nodes; /* 0 if that is not known */
  int p, q;  /* 0 where ranks are placed by PMAP alone */
} Tile;

typedef struct {
  char output_file[4096];
  int output_device;
  List n, nb, p, q, pfact, nbmin, ndiv, rfact, bcast, depth;
  Variant variant; /* for the settings that have no list */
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

/* A double, because a sweep can have more tests than an integer holds. */
double plan_test_count(const Plan *plan);

/* Indices into the plan's lists, which step through one grid's tests in netlib's order. All zeros
 * is the first. */
typedef struct {
  int n, nb, depth, bcast, rfact, pfact, nbmin, ndiv;
} Cursor;

/* Returns false after the last. */
bool plan_advance(const Plan *plan, Cursor *cursor);

/* A size is a grid, N, NB and DEPTH. Its variants, the tests that differ in the other settings,
 * need the same memory and about the same time. This steps through one grid's sizes. */
bool plan_advance_size(const Plan *plan, Cursor *cursor);
double plan_variant_count(const Plan *plan);

enum { MAX_SIZES = 1000 }; /* that are looked at before a run */

#endif
