#include "hpl/xhpl/input/options.h"

#include "hpl/solver/comm/mpi/transport.h"

#include <stdlib.h>
#include <string.h>

const char *const PLACEMENT_NAMES[] = {"auto", "device", "host", "split", NULL};
const char *const MATH_NAMES[] = {"native", "emulated", NULL};
static const char *const BACKEND_NAMES[] = {"auto", "gpu", "cpu", NULL};
static const char *const PROGRESS_NAMES[] = {"auto", "on", "off", NULL};
const char *const EACH_NAMES[] = {"rank", "node", NULL};
const char *const MATRIX_NAMES[] = {"shifted", "dominant", NULL};

enum { NOT_GIVEN = -1 };

typedef struct {
  const char *names; /* separated by ", " */
  const ValueType *type;
  size_t offset;
  const char *help;
  const char *const *choices; /* in place of a type */
  const char *variable;       /* gives the value when the flag does not */
} Flag;

#define FLAG(names_, field, help_, ...)                                                            \
  { .names = (names_), .offset = offsetof(Options, field), .help = (help_), __VA_ARGS__ }
#define SWITCH .type = NULL
#define HEADING(text)                                                                              \
  { .help = (text) }

static const Flag FLAGS[] = {
    HEADING("What to solve (flags override the file)"),
    FLAG("-i, --input, --dat", input, "read FILE, not ./HPL.dat", .type = &VALUE_FILE),
    FLAG("-N, --sizeN", orders, "orders, such as 20000,80% (of memory)", .type = &VALUE_ORDERS),
    FLAG("-NB, --NB, --sizeNB", nb, "block sizes", .type = &VALUE_LIST),
    FLAG("-P, --ranksP", p, "rows of the process grids", .type = &VALUE_LIST),
    FLAG("-Q, --ranksQ", q, "their columns, in pairs with those", .type = &VALUE_LIST),
    FLAG("-p", node_p, "rows of each node's tile of the grid", .type = &VALUE_COUNT),
    FLAG("-q", node_q, "columns of that tile", .type = &VALUE_COUNT),
    FLAG("--mxp", mxp, "run HPL-MxP: an FP16 factorization, refined to FP64", SWITCH),
    FLAG("--matrix", matrix, "its diagonal; dominant is for comparisons only",
         .choices = MATRIX_NAMES),
    FLAG("--auto", automatic, "choose N, NB and the grid", SWITCH),
    FLAG("--dry-run", dry_run, "print the plan, its memory and its time; solve nothing", SWITCH),
    FLAG("--estimate", estimate, "project each test's time and rate from a few steps", SWITCH),
    FLAG("--tune", tune, "search the settings not given, for at most that long",
         .type = &VALUE_TIME),
    FLAG("--write-input", write_input, "write the plan, or its best test, as an HPL.dat",
         .type = &VALUE_FILE),
    HEADING("How to solve it"),
    FLAG("--backend", backend, "auto takes the CPU only where there is no GPU",
         .choices = BACKEND_NAMES, .variable = "HPL_BACKEND"),
    FLAG("--placement", placement, "where the matrix lives", .choices = PLACEMENT_NAMES),
    FLAG("--math", math, "FP64 instructions, or FP64 products built from INT8",
         .choices = MATH_NAMES),
    FLAG("--mantissa-bits", mantissa_bits, "keep only so many in emulated products, for speed",
         .type = &VALUE_BITS),
    FLAG("--gemm", gemm, "whose DGEMM; auto takes ours where it is faster", .choices = GEMM_CHOICES,
         .variable = "HPL_GPU_GEMM"),
    FLAG("--gpu-threshold", gpu_threshold, "smaller host calls stay on the CPU",
         .type = &VALUE_FLOPS, .variable = "HPL_GPU_THRESHOLD"),
    FLAG("--gpu-memory", gpu_memory, "the most device memory for a rank, such as 40G",
         .type = &VALUE_SIZE),
    FLAG("--transport", transport, "how GPUs talk", .choices = TRANSPORT_NAMES),
    FLAG("--chunk", chunk, "cut messages into pieces of this size", .type = &VALUE_CHUNK),
    FLAG("--force-exchange", force_exchange,
         "relay pivots and rows as between nodes, even if P is 1", SWITCH),
    FLAG("--timeout", timeout, "stop when no step has finished for that long", .type = &VALUE_TIME),
    HEADING("What to report"),
    FLAG("--compare", compare, "run each test on the GPU and on the CPU", SWITCH),
    FLAG("--trace", trace, "write the last solve's timeline, for Perfetto", .type = &VALUE_FILE),
    FLAG("--json", json, "append JSON lines to FILE", .type = &VALUE_FILE),
    FLAG("--progress", progress, "on standard error", .choices = PROGRESS_NAMES),
    FLAG("-h, --help", help, "print this text", SWITCH),
    FLAG("--version", version, "print the versions of xhpl and its libraries", SWITCH),
    HEADING("Validating hardware"),
    FLAG("--repeat, -it, --it", repeat, "solve each test this many times", .type = &VALUE_COUNT),
    FLAG("--duration", duration, "repeat each test for 90s, 30m or 2h", .type = &VALUE_TIME),
    FLAG("--keep-going", keep_going, "go on repeating after a failure", SWITCH),
    FLAG("--each", each, "independent solves, side by side", .choices = EACH_NAMES),
    FLAG("--min-gflops", min_gflops, "a rate under this is too slow", .type = &VALUE_RATE),
    FLAG("--slow-below", slow_below, "so is this share (0.95) of --each's median",
         .type = &VALUE_SHARE),
    FLAG("--verify-updates", verify, "check every step, to name the rank that errs", SWITCH),
    FLAG("--no-telemetry", no_telemetry, "do not read the GPU's sensors", SWITCH),
    FLAG("--probe", probe, "measure GEMM rates and bandwidths; solve nothing", SWITCH),
    HEADING("Accepting a machine (with any of these, a doubt fails the run)"),
    FLAG("--accept", accept, "test every GPU, link and node, then burn in (10m)", SWITCH),
    FLAG("--expect-gpus", expect_gpus, "GPUs that each node must have in use",
         .type = &VALUE_COUNT),
    FLAG("--expect-nvlinks", expect_nvlinks, "NVLinks that each GPU must have up",
         .type = &VALUE_COUNT_OR_0),
    FLAG("--expect-pcie-lanes", expect_pcie_lanes, "PCIe lanes that each GPU must have",
         .type = &VALUE_COUNT),
    FLAG("--min-gpu-gflops", min_gpu_gflops, "the bar for each GPU alone", .type = &VALUE_RATE),
    FLAG("--min-node-gflops", min_node_gflops, "the bar for each node alone", .type = &VALUE_RATE),
    FLAG("--min-link-gbs", min_link_gbs, "the bar for each link", .type = &VALUE_BANDWIDTH),
    FLAG("--max-drift", max_drift, "how far a round may fall under the first (0.05)",
         .type = &VALUE_SHARE),
    FLAG("--max-celsius", max_celsius, "the hottest that a GPU may be", .type = &VALUE_CELSIUS),
    FLAG("--max-corrected-ecc", max_corrected_ecc, "corrected errors that a GPU may have (10)",
         .type = &VALUE_COUNT_OR_0),
};

enum { FLAG_COUNT = sizeof FLAGS / sizeof *FLAGS };
static const Flag *const FLAGS_END = FLAGS + FLAG_COUNT;

/* The flags of other HPLs that xhpl does not have. */
static const struct {
  const char *names, *advice;
} FOREIGN[] = {
    {"--no-multinode", "NVIDIA's HPL has it, but here none is needed: leave it out"},
    {"--cpu-affinity, --mem-affinity",
     "NVIDIA's HPL has it, but here none is needed: each rank takes a GPU, and moves next to it "
     "unless the launcher has bound it"},
    {"--gpu-affinity", "NVIDIA's HPL has it; here each rank takes a GPU of its own, and "
                       "CUDA_VISIBLE_DEVICES limits the choice"},
    {"--ucx-affinity",
     "NVIDIA's HPL has it; here set UCX_NET_DEVICES or NCCL_IB_HCA, if the libraries choose badly"},
    {"--ucx-tls", "NVIDIA's HPL has it; here set UCX_TLS"},
    {"--cuda-compat", "NVIDIA's HPL has it; here put CUDA's compat folder in LD_LIBRARY_PATH"},
    {"--n", "the order, which NVIDIA's HPL-MxP takes from it, is -N here, with --mxp"},
    {"--nb", "the block size, which NVIDIA's HPL-MxP takes from it, is -NB here, with --mxp"},
    {"--nprow", "the grid's rows, which NVIDIA's HPL-MxP takes from it, are -P here, with --mxp"},
    {"--npcol",
     "the grid's columns, which NVIDIA's HPL-MxP takes from it, are -Q here, with --mxp"},
    {"--nporder", "NVIDIA's HPL-MxP has it; here give HPL.dat's PMAP, or -p and -q"},
    {"-f, --frac", "rocHPL splits its update by it, but here none is needed: leave it out"},
    {"-n", "the order, which Intel's HPL takes from it, is -N here"},
    {"-b", "the block size, which Intel's HPL takes from it, is -NB here"},
    {"-m", "Intel's HPL takes a size from it; here give a share of the memory, as in -N 80%"},
};

static bool is_among(const char *names, const char *word, size_t length) {
  for (const char *name = names; name && *name; name += strspn(name, ", ")) {
    size_t size = strcspn(name, ",");
    if (size == length && strncmp(name, word, size) == 0) return true;
    name += size;
  }
  return false;
}

static const char *advice_on_unknown(const char *word, size_t length) {
  for (size_t i = 0; i < sizeof FOREIGN / sizeof *FOREIGN; i++)
    if (is_among(FOREIGN[i].names, word, length)) return FOREIGN[i].advice;
  return "--help lists the flags";
}

/* What stands for a flag's value in the help. */
static const char *placeholder(const Flag *flag) {
  static char text[64];
  if (!flag->choices) return flag->type ? flag->type->placeholder : "";
  char *end = text;
  for (int i = 0; flag->choices[i]; i++) end = stpcpy(stpcpy(end, i ? "|" : ""), flag->choices[i]);
  return text;
}

static bool read_value(const Flag *flag, const char *text, void *field) {
  if (flag->type) return flag->type->read(text, field);
  for (int i = 0; flag->choices[i]; i++) {
    if (strcmp(text, flag->choices[i]) != 0) continue;
    *(int *)field = i;
    return true;
  }
  return false;
}

static bool set(const Flag *flag, const char *name, int length, const char *text, Options *options,
                char *error) {
  if (text && read_value(flag, text, (char *)options + flag->offset)) return true;
  snprintf(error, MESSAGE_BYTES, "%.*s: expected %s, found %s%.80s%s", length, name,
           flag->type ? flag->type->expected : placeholder(flag), text ? "\"" : "",
           text ? text : "nothing", text ? "\"" : "");
  return false;
}

static bool refuse(char *error, const char *format, const char *word) {
  snprintf(error, MESSAGE_BYTES, format, word);
  return false;
}

/* Takes the flag or file name at argv[*next], with its value, and marks the flag in `given`. */
static bool take_argument(char **argv, int *next, Options *options, bool *given, char *error) {
  const char *word = argv[(*next)++];
  if (word[0] != '-') {
    if (options->input) return refuse(error, "\"%.200s\" would be a second input file", word);
    options->input = word;
    return true;
  }
  size_t length = strcspn(word, "=");
  const Flag *flag = FLAGS;
  while (flag < FLAGS_END && !is_among(flag->names, word, length)) flag++;
  if (flag == FLAGS_END) {
    snprintf(error, MESSAGE_BYTES, "unknown flag %.80s; %s", word, advice_on_unknown(word, length));
    return false;
  }
  given[flag - FLAGS] = true;
  if (!flag->type && !flag->choices) {
    *(bool *)((char *)options + flag->offset) = true;
    return !word[length] || refuse(error, "%.80s: this flag takes no value", word);
  }
  const char *text = word[length] ? word + length + 1 : argv[*next];
  if (!word[length] && text) ++*next;
  return set(flag, word, (int)length, text, options, error);
}

const char *options_input(const Options *o) { return o->input ? o->input : "HPL.dat"; }

bool options_solve(const Options *o) {
  return !o->dry_run && !o->probe && !o->estimate && !o->tune;
}

bool options_accept(const Options *o) { return o->accept && !o->dry_run; }

bool options_need_gpu(const Options *o) {
  return o->backend == BACKEND_GPU || o->placement == PLACE_DEVICE || o->placement == PLACE_SPLIT ||
         o->compare || o->probe || o->math == MATH_EMULATED || o->gemm == GEMM_OWN;
}

bool options_judge_hardware(const Options *o) {
  return o->compare || o->each != EACH_NONE || o->repeat || o->duration || o->min_gflops ||
         o->verify || o->probe || options_are_strict(o);
}

bool options_need_sensors(const Options *o) {
  return o->max_celsius || o->max_corrected_ecc >= 0 || o->expect_nvlinks >= 0 ||
         o->expect_pcie_lanes;
}

bool options_are_strict(const Options *o) {
  return o->accept || o->expect_gpus || o->min_gpu_gflops || o->min_node_gflops ||
         o->min_link_gbs || o->max_drift || options_need_sensors(o);
}

/* A criterion that the run would never check must not seem to have been met. */
static const char *uncheckable_criterion(const Options *o) {
  bool sensors = options_need_sensors(o);
  if (o->dry_run && options_are_strict(o) && !o->accept)
    return "--dry-run tests nothing, so it takes criteria only to plan --accept";
  if (o->backend == BACKEND_CPU && (o->expect_gpus || o->min_gpu_gflops || sensors))
    return "the --expect flags, --min-gpu-gflops, --max-celsius and --max-corrected-ecc need GPUs, "
           "but the backend is cpu";
  if (sensors && (o->no_telemetry || o->probe))
    return "--max-celsius, --max-corrected-ecc, --expect-nvlinks and --expect-pcie-lanes need the "
           "telemetry of a solve; leave out --no-telemetry and --probe";
  if (o->accept && (o->each != EACH_NONE || o->probe || o->compare || o->repeat))
    return "--accept has stages of its own; leave out --each, --probe, --compare and --repeat";
  if (o->accept) return NULL;
  if (o->slow_below && o->each == EACH_NONE && !o->probe)
    return "--slow-below needs --each, --probe or --accept";
  if (o->min_gpu_gflops && o->each != EACH_RANK)
    return "--min-gpu-gflops needs --each rank or --accept";
  if (o->min_node_gflops && o->each != EACH_NODE)
    return "--min-node-gflops needs --each node or --accept";
  if (o->min_link_gbs && !o->probe) return "--min-link-gbs needs --probe or --accept";
  if (o->max_drift && (o->probe || (o->repeat < 2 && !o->duration)))
    return "--max-drift needs several rounds: --repeat, --duration or --accept";
  return NULL;
}

static bool exceeds_one(const List *sides) { return sides->count > 1 || sides->values[0] > 1; }

static const char *conflict_with_mxp(const Options *o) {
  if (!o->mxp)
    return o->matrix == NOT_GIVEN ? NULL : "--matrix needs --mxp; HPL has only one matrix";
  if (o->math == MATH_EMULATED || o->gemm == GEMM_OWN)
    return "--mxp has no FP64 products for --math emulated or --gemm own to make";
  if (o->placement == PLACE_SPLIT || (o->placement == PLACE_HOST && o->backend != BACKEND_CPU))
    return "--mxp keeps the whole matrix on the GPU, since the bus could not feed FP16 products; "
           "leave out --placement, or give --backend cpu";
  if (o->verify)
    return "--verify-updates has checksums for FP64 steps only; with --mxp, --repeat shows a round "
           "whose bits differ";
  if (o->force_exchange)
    return "--mxp does not pivot, so there is nothing for --force-exchange to relay";
  if (o->accept) return "--accept has an HPL-MxP stage of its own; leave out --mxp";
  return o->probe ? "--probe solves nothing, and measures FP16 products anyway; leave out --mxp"
                  : NULL;
}

static const char *conflict(const Options *o) {
  if (conflict_with_mxp(o)) return conflict_with_mxp(o);
  if (o->p.count && o->q.count && o->p.count != o->q.count)
    return "-P and -Q are taken in pairs, so they need as many values each";
  if ((o->estimate || o->tune) &&
      (options_judge_hardware(o) || o->dry_run || (o->estimate && o->tune)))
    return "--estimate and --tune check no answer, so they cannot be combined with each other, "
           "with --dry-run or --compare, or with the flags that validate hardware";
  if (o->write_input && (o->probe || o->accept))
    return "--write-input cannot be combined with --probe or --accept";
  if (o->trace && (o->probe || o->accept || o->dry_run || o->estimate || o->tune))
    return "--trace shows one solve, so it cannot be combined with --accept, --probe, --dry-run, "
           "--estimate or --tune";
  if (o->gemm == GEMM_OWN && (o->backend == BACKEND_CPU || o->placement == PLACE_HOST))
    return "--gemm own needs the matrix on a GPU, not --backend cpu or --placement host";
  if (o->backend == BACKEND_CPU && options_need_gpu(o))
    return "--compare, --probe, --math emulated and --placement device or split need a GPU, but "
           "the backend is cpu";
  if (o->mantissa_bits && o->math != MATH_EMULATED) return "--mantissa-bits needs --math emulated";
  if (o->math == MATH_EMULATED && o->placement == PLACE_HOST)
    return "--math emulated needs the matrix on the device, not --placement host";
  if (o->compare && (o->each != EACH_NONE || o->repeat || o->duration || o->min_gflops))
    return "--compare cannot be combined with --each, --repeat, --duration or --min-gflops";
  if (o->probe &&
      (o->each != EACH_NONE || o->repeat || o->compare || o->automatic || o->min_gflops))
    return "--probe cannot be combined with --each, --repeat, --compare, --auto or --min-gflops";
  if (o->each == EACH_RANK &&
      (exceeds_one(&o->p) || exceeds_one(&o->q) || o->node_p > 1 || o->node_q > 1))
    return "--each rank solves on a 1 x 1 grid; leave out -P and -Q, and -p and -q";
  return uncheckable_criterion(o);
}

static void set_defaults_of_acceptance(Options *options) {
  if (!options->duration) options->duration = 600;
  if (!options->timeout) options->timeout = 300;
  options->round_seconds = options->duration / 10;
  options->automatic |= !options->input;
  options->keep_going = true;
}

bool options_parse(int argc, char **argv, Options *options, char *error) {
  *options = (Options){.each = EACH_NONE,
                       .matrix = NOT_GIVEN,
                       .gpu_threshold = -1,
                       .max_corrected_ecc = -1,
                       .expect_nvlinks = -1};
  bool given[FLAG_COUNT] = {false};
  for (int next = 1; next < argc;)
    if (!take_argument(argv, &next, options, given, error)) return false;
  if (options->help) return true;
  bool cpu_by_flag = options->backend == BACKEND_CPU;
  for (const Flag *flag = FLAGS; flag < FLAGS_END; flag++) {
    const char *text = flag->variable && !given[flag - FLAGS] ? getenv(flag->variable) : NULL;
    if (text && *text &&
        !set(flag, flag->variable, (int)strlen(flag->variable), text, options, error))
      return false;
  }
  if (card_profile_error()) return refuse(error, "%s", card_profile_error());
  const char *why = conflict(options);
  if (options_are_strict(options) && options->backend == BACKEND_CPU && !cpu_by_flag)
    why = "HPL_BACKEND=cpu would accept a machine with no GPU tested; unset it, or give --backend "
          "cpu if that is meant";
  if (options->matrix == NOT_GIVEN) options->matrix = DIAGONAL_SHIFTED;
  if (options->accept) set_defaults_of_acceptance(options);
  return !why || refuse(error, "%s", why);
}

void options_print_help(FILE *stream) {
  fputs("Usage: [mpirun -np RANKS] xhpl [options] [FILE]\n"
        "Runs the HPL (Linpack) benchmark on NVIDIA GPUs, or on the CPU where there are none.\n"
        "Reads FILE or ./HPL.dat; with -N or --auto no file is needed.\n",
        stream);
  for (const Flag *flag = FLAGS; flag < FLAGS_END; flag++) {
    if (!flag->names) {
      fprintf(stream, "\n%s:\n", flag->help);
      continue;
    }
    char usage[128];
    snprintf(usage, sizeof usage, "%s %s", flag->names, placeholder(flag));
    fprintf(stream, "  %-35s %s\n", usage, flag->help);
    if (flag->variable) fprintf(stream, "  %-35s (or set %s)\n", "", flag->variable);
  }
  fputs("\nExit status: 0 all well, 1 bad input or output, 2 a wrong answer, 3 a test skipped,\n"
        "4 a device or communication error, 5 too slow. See also `man xhpl`.\n",
        stream);
}
