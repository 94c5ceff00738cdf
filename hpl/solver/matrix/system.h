/* A linear system on a process grid: all of a solve that does not depend on how A is factored.
 * Functions that take a System are called by all ranks of its grid. */
#ifndef SOLVER_MATRIX_SYSTEM_H
#define SOLVER_MATRIX_SYSTEM_H

#include "hpl/solver/comm/grid.h"
#include "hpl/solver/matrix/matrix.h"
#include "hpl/solver/matrix/workspace.h"

enum { TRAFFIC_PANELS, TRAFFIC_ROWS, TRAFFIC_PIVOTS, TRAFFIC_KINDS };

/* A matrix times a vector, and the same of their magnitudes. */
typedef struct {
  double *products, *magnitudes;
} Sums;

typedef struct {
  SolverOptions options;
  Grid *grid; /* NULL while a problem is only being sized */
  Comm *comm;
  bool on_device;
  int64_t nb;    /* the block size, which need not be more than the matrix has columns */
  int64_t align; /* of lines, in doubles; raised to what the device needs */
  Matrix matrix;
  Workspace memory;

  /* This rank's parts, where the work is done. */
  double *y;    /* of the right-hand side during back substitution, by local row */
  double *x;    /* of the solution, by local column */
  View fetched; /* rows of a block column of U that lies on the host */

  /* On the host. */
  double *pinned; /* vectors pass through it to and from the device; as long as any local one */
  double *host_y, *host_x; /* pinned: blocks of y and x on their way to and from other ranks */

  GpuEvent *marker; /* for waiting on a stream */
  GpuEvent *y_fetched;

  /* This rank's running totals, which the caller may reset. */
  Traffic traffic[TRAFFIC_KINDS];
  double update_flops;

  const char *slowdown; /* what this rank was refused that will slow the solve, or NULL */
} System;

/* Whether the options describe a matrix on that grid, and a way to store it. */
bool system_accepts(const SolverOptions *options, const Grid *grid);

/* Works out the sizes for the rank at this place in the grid, with blocks of whole `unit`s. It
 * allocates nothing. */
void system_shape(System *system, const SolverOptions *options, Comm *comm, Position place,
                  int64_t unit);
/* The vectors and events. The matrix is for each factorization to lay out. */
void system_lay_out(System *system);
/* With the pinned memory that it may stage through: for messages of up to this size, which count as
 * that kind of traffic. Panels go along the process row, and rows down the column. */
Transfer *lay_out_transfer(System *system, const char *name, int traffic, double doubles);

static inline SolverStatus system_status(const System *system) {
  return (system->on_device || system->options.offload) && gpu_failed() ? SOLVER_DEVICE_FAILED
                                                                        : SOLVER_OK;
}

/* For a line of this many doubles. When steps are verified, a checksum fits after them. */
int64_t leading_dimension(const System *system, int64_t extent);

/* The length of `pinned`. */
int64_t longest_vector(const System *system);

/* Blocks until the stream is idle. */
void wait_for_queue(System *system, GpuQueue queue, const IdleWork *meanwhile);

/* Copies a vector of any type to `pinned` after the work on GPU_QUEUE_BULK, and returns that. */
void *fetch_vector(System *system, View vector);
/* Copies a vector from the host to where the work is done. */
void put_vector(System *system, double *to, const double *from, int64_t count);
/* Adds up a vector that goes by local row over the process row, and leaves it on the host. */
void sum_along_row(System *system, double *total, const double *part);

/* The events of observer.h. */
void announce(const System *system, const char *activity);
void announce_step(const System *system);
void announce_progress(const System *system, double share);
void span_begin(const System *system, GpuQueue queue, Phase phase, int64_t column);
void span_end(const System *system, GpuQueue queue);

enum { MARK_START, MARK_FIRST, MARK_END, MARKS };

/* A few steps from the middle of a factorization, for a caller that projects its time. */
typedef struct {
  /* The caller's events, or NULL. They are recorded on GPU_QUEUE_BULK: at the start, and around the
   * steps that count. */
  GpuEvent *marks[MARKS];
  int64_t first, end; /* set to the global columns whose panels those steps applied */
} Sample;

/* Starts factoring at a global column, as if all before it were done, and marks so many steps once
 * the look-ahead is under way. It leaves the matrix random, but of no other use. */
typedef void SampleSteps(System *system, int64_t first, int steps, Sample *sample);

#endif
