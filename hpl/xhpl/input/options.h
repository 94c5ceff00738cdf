/* The command line and the environment. */
#ifndef XHPL_INPUT_OPTIONS_H
#define XHPL_INPUT_OPTIONS_H

#include "hpl/xhpl/input/values.h"
#include "hpl/xhpl/machine/machine.h"

#include <stdio.h>

typedef enum { BACKEND_AUTO, BACKEND_GPU, BACKEND_CPU } Backend;
typedef enum { MATH_NATIVE, MATH_EMULATED } Math;
typedef enum { PROGRESS_AUTO, PROGRESS_ON, PROGRESS_OFF } Progress;

extern const char *const PLACEMENT_NAMES[];
extern const char *const MATH_NAMES[];
extern const char *const EACH_NAMES[];
extern const char *const MATRIX_NAMES[]; /* by Diagonal */

/* A count, size or time of 0 means that the flag was not given. */
typedef struct {
  const char *input, *json, *write_input, *trace;
  Orders orders;
  List nb, p, q;
  int node_p, node_q;
  bool automatic, dry_run, compare, help, version;
  int backend, math, placement, transport, progress, each; /* the enums of those names */
  int gemm;                                                /* a GemmChoice */
  int mantissa_bits;
  bool mxp;
  int matrix;           /* a Diagonal */
  double gpu_threshold; /* negative if not given */
  double gpu_memory, chunk, timeout;
  bool force_exchange, estimate;
  double tune;
  int repeat;
  double duration, min_gflops, slow_below;
  bool keep_going, verify, no_telemetry, probe, accept;
  int expect_gpus, expect_pcie_lanes;
  int expect_nvlinks; /* negative if not given */
  double min_gpu_gflops, min_node_gflops, min_link_gbs, max_drift, max_celsius;
  int max_corrected_ecc; /* negative if not given */
  double round_seconds;  /* no flag: bounds a chosen N's time, but not under steady_order */
} Options;

/* Returns false with a message in `error`, which holds MESSAGE_BYTES. */
bool options_parse(int argc, char **argv, Options *options, char *error);

/* The input file's name: the one given, or HPL.dat. */
const char *options_input(const Options *options);

/* Whether the run solves whole systems, and so has result blocks. */
bool options_solve(const Options *options);

/* Whether the run is an acceptance test, and not only the plan of one. */
bool options_accept(const Options *options);

/* Whether running on the CPU instead would not be what was asked for. */
bool options_need_gpu(const Options *options);

/* Whether a criterion was given that only NVML can check. */
bool options_need_sensors(const Options *options);

/* Whether the run is meant to say something of the hardware, beyond solving. */
bool options_judge_hardware(const Options *options);

/* A run is strict if it has --accept or one of its criteria. What is otherwise a warning about the
 * hardware, a doubt, then fails it. */
bool options_are_strict(const Options *options);

void options_print_help(FILE *stream);

#endif
