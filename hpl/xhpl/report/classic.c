/* The parts of the log that match netlib HPL's exactly, because sites' tools parse them. */
#include "hpl/xhpl/report/parts.h"

#include <math.h>

#define print(...) fprintf(log_stream(), __VA_ARGS__)

static void rule(char stroke) {
  for (int i = 0; i < 80; i++) fputc(stroke, log_stream());
  print("\n");
}

const char *variant_code(const Problem *problem) {
  static const char letters[] = "LCR";
  static char code[64];
  snprintf(code, sizeof code, "W%c%d%d%c%d%c%d", problem->pmap ? 'C' : 'R', problem->variant.depth,
           problem->variant.bcast, letters[problem->variant.rfact], problem->variant.ndiv,
           letters[problem->variant.pfact], problem->variant.nbmin);
  return code;
}

void classic_banner(bool mxp) {
  rule('=');
  print("%s benchmark for GPUs  --  hpl-cublas %s\n",
        mxp ? "HPL-MxP  --  mixed-precision" : "HPLinpack 2.3  --  compatible", PACKAGE_VERSION);
  rule('=');
  log_flush();
}

static void print_list(const char *name, const List *list, const char *const *words) {
  print("%-7s:", name);
  for (int i = 0; i < list->count; i++) {
    if (i > 0 && i % 8 == 0) print("\n%8s", "");
    if (words)
      print("%8s ", words[list->values[i]]);
    else
      print("%8d ", list->values[i]);
  }
  print("\n");
}

void classic_parameters(const Plan *plan) {
  static const char *const orders[] = {"Left", "Crout", "Right"};
  static const char *const broadcasts[] = {"1ring", "1ringM", "2ring", "2ringM", "Blong", "BlongM"};
  static const char *const forms[] = {"transposed", "no-transposed"};
  print("\nThe following parameter values will be used:\n\n");
  print_list("N", &plan->n, NULL);
  print_list("NB", &plan->nb, NULL);
  print("PMAP   : %s-major process mapping\n", plan->pmap ? "Column" : "Row");
  print_list("P", &plan->p, NULL);
  print_list("Q", &plan->q, NULL);
  print_list("PFACT", &plan->pfact, orders);
  print_list("NBMIN", &plan->nbmin, NULL);
  print_list("NDIV", &plan->ndiv, NULL);
  print_list("RFACT", &plan->rfact, orders);
  print_list("BCAST", &plan->bcast, broadcasts);
  print_list("DEPTH", &plan->depth, NULL);
  if (plan->variant.swap == SWAP_MIXED)
    print("SWAP   : Mix (threshold = %d)\n", plan->variant.swap_threshold);
  else
    print("SWAP   : %s\n",
          plan->variant.swap == SWAP_RING ? "Spread-roll (long)" : "Binary-exchange");
  print("L1     : %s form\n", forms[plan->variant.l1]);
  print("U      : %s form\n", forms[plan->variant.u]);
  print("EQUIL  : %s\n", plan->variant.equil ? "yes" : "no");
  print("ALIGN  : %d double precision words\n\n", plan->variant.align);
  log_flush();
}

static void print_time(const char *which, time_t when) {
  char text[32];
  print("HPL_pdgesv() %s %s\n", which, ctime_r(&when, text));
}

static void print_norms(const Check *check) {
  print("||Ax-b||_oo  . . . . . . . . . . . . . . . . . = %18.6f\n", check->r_inf);
  print("||A||_oo . . . . . . . . . . . . . . . . . . . = %18.6f\n", check->a_inf);
  print("||A||_1  . . . . . . . . . . . . . . . . . . . = %18.6f\n", check->a_1);
  print("||x||_oo . . . . . . . . . . . . . . . . . . . = %18.6f\n", check->x_inf);
  print("||x||_1  . . . . . . . . . . . . . . . . . . . = %18.6f\n", check->x_1);
  print("||b||_oo . . . . . . . . . . . . . . . . . . . = %18.6f\n", check->b_inf);
}

void classic_result(const Result *result) {
  const Problem *problem = &result->problem;
  bool passed = result->verdict == VERDICT_PASSED;
  rule('=');
  if (problem->mxp) {
    print("HPL-MxP  --  mixed precision, refined to FP64; not an HPL result\n");
    rule('=');
  }
  print("%s%17s %5s %5s %5s %18s %22s\n", "T/V", "N", "NB", "P", "Q", "Time", "Gflops");
  rule('-');
  print("%s%12d %5d %5d %5d %18.2f    %19.4e\n", variant_code(problem), problem->n, problem->nb,
        problem->p, problem->q, result->timing.seconds, result->gflops);
  print_time("start time", result->start.tv_sec);
  print_time("end time  ", result->end.tv_sec);
  if (problem->threshold > 0) {
    rule('-');
    print("||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= %16.8e ...... %s\n",
          fabs(result->check.residual), passed ? "PASSED" : "FAILED");
    if (!passed) print_norms(&result->check);
  }
  log_flush();
}

void classic_summary(const TestCounts *tests, bool checked) {
  double solved = tests->passed + tests->failed + tests->unchecked;
  rule('=');
  print("\nFinished %6.0f tests with the following results:\n", solved + tests->skipped);
  if (checked) {
    print("%15.0f tests completed and passed residual checks,\n", tests->passed);
    print("%15.0f tests completed and failed residual checks,\n", tests->failed);
  } else {
    print("%15.0f tests completed without checking,\n", solved);
  }
  print("%15.0f tests skipped because of illegal input values.\n", tests->skipped);
  rule('-');
  print("\nEnd of Tests.\n");
  rule('=');
  log_flush();
}
