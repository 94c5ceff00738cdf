/* Prints the shapes of a solve's steps on GPUs with DEPTH 1, for the scaling model. It needs no
 * GPU.
 *
 * Its arguments are the numbers of `settings` below. Each line is a JSON list of a step's first
 * column, its width, the SMs that its panel has to itself, those that our DGEMM leaves idle for it,
 * and each process column's cuts. The last step has no panel. */
#include "hpl/solver/lu/shape.h"
#include "hpl/solver/matrix/system.h"

#include <stdio.h>
#include <stdlib.h>

static Matrix matrix_at(const SolverOptions *options, int row, int column) {
  System system = {0};
  system_shape(&system, options, NULL, (Position){row, column}, 1);
  return system.matrix;
}

/* Of the rank with the tallest part of the panel. */
static StepShape panel_shape(const Schedule *schedule, const SolverOptions *options,
                             int64_t first) {
  Matrix tallest = {0};
  StepShape shape = {0};
  for (int row = 0; row < options->p; row++) {
    Matrix matrix = matrix_at(options, row, (int)(first / options->nb % options->q));
    int64_t end = first + shape.width;
    if (row > 0 && matrix.height - axis_count(matrix.rows, end) <=
                       tallest.height - axis_count(tallest.rows, end))
      continue;
    tallest = matrix;
    shape = step_shape(schedule, &matrix, first, options->m, first > 0);
  }
  return shape;
}

int main(int argc, char **argv) {
  Tuning card = *gpu_tuning();
  SolverOptions options = {.placement = PLACE_DEVICE, .variant.align = 1};
  int order, rows_travel, by_host; /* NOLINT(readability-isolate-declaration) */
  int *settings[] = {&order,
                     &options.nb,
                     &options.p,
                     &options.q,
                     &rows_travel,
                     &by_host,
                     &card.multiprocessors,
                     &card.sections,
                     &card.tile,
                     &card.short_panel,
                     &card.short_update,
                     &card.least_spare,
                     &card.partition_sms[PARTITION_SIZES - 1],
                     &card.narrowing.narrowest,
                     &card.narrowing.steps_left};
  if (argc - 1 != sizeof settings / sizeof *settings) return 1;
  for (int i = 1; i < argc; i++) *settings[i - 1] = (int)strtol(argv[i], NULL, 10);
  options.m = order;
  options.n = options.m + 1;
  Schedule schedule = {&card, .on_device = true,
                       .pivoting = by_host ? PIVOTS_BY_HOST : PIVOTS_ELECTED,
                       .rows_travel = rows_travel, .depth = 1};
  for (int i = 0; i < PARTITION_SIZES; i++) schedule.granted_sms[i] = card.partition_sms[i];

  StepShape shape = {.first = 0};
  do {
    shape = panel_shape(&schedule, &options, shape.first + shape.width);
    printf("[%lld, %d, %d, %d", (long long)shape.first, shape.width, shape.sms.panel.size,
           shape.sms.reserved);
    for (int column = 0; column < options.q; column++) {
      Matrix matrix = matrix_at(&options, 0, column);
      StepShape there = step_shape(&schedule, &matrix, shape.first, order, false);
      for (int i = 0; i <= section_count(&schedule, &matrix); i++)
        printf("%s%lld", i ? ", " : ", [", (long long)there.cuts[i]);
      putchar(']');
    }
    puts("]");
  } while (shape.width > 0);
  return 0;
}
