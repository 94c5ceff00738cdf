/* --write-input: an HPL.dat, and the command line for what that cannot hold. */
#include "hpl/xhpl/report/parts.h"

#include <stdlib.h>
#include <string.h>

/* netlib's HPL reads only so many values on a line, and only short lines. */
enum { NETLIB_MAX_VALUES = 20, MAX_FLAG_CHARACTERS = 200 };

static void narrow_to(Plan *plan, const Best *best) {
  const Problem *test = &best->problem;
  list_set_only(&plan->n, test->n);
  list_set_only(&plan->nb, test->nb);
  list_set_only(&plan->p, test->p);
  list_set_only(&plan->q, test->q);
  plan_set_variant(plan, test->variant);
  plan->tiles[0] = test->tile;
}

/* -p and -q hold for all grids, so they can be given only if all have the same tile. */
static bool has_one_tile(const Plan *plan) {
  for (int grid = 1; grid < plan->p.count; grid++)
    if (plan->tiles[grid].p != plan->tiles[0].p || plan->tiles[grid].q != plan->tiles[0].q)
      return false;
  return true;
}

/* Ranks that are numbered down the columns form this tile, if a node's ranks are consecutive. A dry
 * run may not know the tile, but a real one would take the tallest. */
static bool is_column_major(Tile tile, int p) {
  return tile.p ? tile.p == p || tile.q == 1 : tile.nodes == 0;
}

/* A file's PMAP places the ranks whatever their nodes, so it should give the plan's tiles even
 * without -p and -q. A PMAP that was read from a file stands. */
static void choose_pmap(Plan *plan, const Options *options) {
  bool matters = false;
  if (plan->file) return;
  for (int grid = 0; grid < plan->p.count; grid++) {
    if (plan->p.values[grid] == 1 || plan->q.values[grid] == 1) continue;
    if (!is_column_major(plan->tiles[grid], plan->p.values[grid])) return;
    matters |= options->dry_run || plan->tiles[grid].nodes > 1;
  }
  if (!matters) return;
  plan->pmap = 1;
  say("note: the file has pmap=1, which keeps process columns within nodes");
}

static void put_flags(const Plan *plan, const Options *options) {
  const Tile *tile = &plan->tiles[0];
  if (tile->nodes > 1 && tile->p && has_one_tile(plan))
    figures(LOG, "-p %d -q %d", tile->p, tile->q);
  else if (tile->nodes == 0 && !options->node_p != !options->node_q) /* the other is not known */
    figures(LOG, options->node_p ? "-p %d" : "-q %d", options->node_p + options->node_q);
  if (options->mxp) figures(LOG, "--mxp --matrix %s", MATRIX_NAMES[options->matrix]);
  if (options->backend == BACKEND_CPU) figures(LOG, "--backend cpu");
  if (options->placement) figures(LOG, "--placement %s", PLACEMENT_NAMES[options->placement]);
  if (options->math) figures(LOG, "--math %s", MATH_NAMES[options->math]);
  if (options->mantissa_bits) figures(LOG, "--mantissa-bits %d", options->mantissa_bits);
  if (options->gemm) figures(LOG, "--gemm %s", GEMM_CHOICES[options->gemm]);
  if (options->transport) figures(LOG, "--transport %s", TRANSPORT_NAMES[options->transport]);
  if (options->each != EACH_NONE) figures(LOG, "--each %s", EACH_NAMES[options->each]);
  if (options->gpu_threshold >= 0) figures(LOG, "--gpu-threshold %.15g", options->gpu_threshold);
  if (options->gpu_memory) figures(LOG, "--gpu-memory %.0f", options->gpu_memory);
  if (options->chunk) figures(LOG, "--chunk %.0f", options->chunk);
  if (options->force_exchange) figures(LOG, "--force-exchange");
  if (options->verify) figures(LOG, "--verify-updates");
}

static void print_values(FILE *to, const List *list, const char *name) {
  for (int i = 0; i < list->count; i++) fprintf(to, "%d ", list->values[i]);
  fprintf(to, "\t%s\n", name);
  if (list->count > NETLIB_MAX_VALUES)
    say("note: netlib's HPL reads at most %d values on a line, and that of %s has more",
        NETLIB_MAX_VALUES, name);
}

static void print_list(FILE *to, const List *list, const char *name) {
  fprintf(to, "%d \thow many values of %s follow\n", list->count, name);
  print_values(to, list, name);
}

static void print_plan(FILE *to, const Plan *plan, const char *flags) {
  if (strlen(flags) > MAX_FLAG_CHARACTERS) flags = "too many for this line; the log has them";
  fprintf(to, "Written by xhpl --write-input\nFlags for what this file cannot hold: %s\n",
          flags[0] ? flags : "none");
  fprintf(to, "%s \tthe log's file\n", plan->output_file[0] ? plan->output_file : "HPL.out");
  fprintf(to, "%d \twhere the log goes: 6 standard output, 7 standard error, 8 that file\n",
          plan->output_device);
  print_list(to, &plan->n, "N");
  print_list(to, &plan->nb, "NB");
  fprintf(to, "%d \tPMAP\n", plan->pmap);
  print_list(to, &plan->p, "P");
  print_values(to, &plan->q, "Q");
  fprintf(to, "%.17g \tthe residual's threshold\n", plan->threshold);
  print_list(to, &plan->pfact, "PFACT");
  print_list(to, &plan->nbmin, "NBMIN");
  print_list(to, &plan->ndiv, "NDIV");
  print_list(to, &plan->rfact, "RFACT");
  print_list(to, &plan->bcast, "BCAST");
  print_list(to, &plan->depth, "DEPTH");
  fprintf(to, "%d \tSWAP\n%d \tits threshold\n%d \tL1\n%d \tU\n%d \tEQUIL\n%d \tALIGN\n",
          plan->variant.swap, plan->variant.swap_threshold, plan->variant.l1, plan->variant.u,
          plan->variant.equil, plan->variant.align);
}

static bool write_plan(const Plan *plan, const Options *options) {
  put_flags(plan, options);
  const char *flags = figures_take_line();
  Replacement file;
  if (!replacement_open(&file, options->write_input)) return false;
  print_plan(file.stream, plan, flags);
  if (!replacement_close(&file, true)) return false;
  say("wrote input=\"%s\" tests=%.0f flags=\"%s\"", options->write_input, plan_test_count(plan),
      flags);
  if (plan->tiles[0].nodes > 1 && !has_one_tile(plan))
    say("note: the file places ranks by PMAP alone, since no one -p and -q suit all its grids");
  return true;
}

bool report_input(const Plan *whole, const Best *best, const Options *options) {
  if (best && best->gflops == 0) {
    complain("error: %s was not written, since no test has a rate that counts",
             options->write_input);
    return false;
  }
  Plan *plan = memcpy(allocate(1, sizeof *plan), whole, sizeof *plan);
  if (best) narrow_to(plan, best);
  choose_pmap(plan, options);
  if (plan->nb_is_chosen && plan->nb.count > 1)
    say("note: the file runs every N with every NB, since it cannot give each its own");
  plan->nb_is_chosen = false;
  bool written = write_plan(plan, options) || cannot_write(options->write_input);
  free(plan);
  return written;
}
