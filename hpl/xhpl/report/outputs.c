/* Opens the files that a run writes. It refuses outputs that would overwrite each other, or, except
 * for --write-input, the input. */
#include "hpl/xhpl/report/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool log_is_open;

bool has_log(void) { return log_is_open; }

bool cannot_write(const char *path) {
  complain("error: cannot write the results to %s: %s", path, strerror(errno));
  return false;
}

bool replacement_open(Replacement *file, const char *path) {
  struct stat old;
  bool exists = stat(path, &old) == 0;
  file->temporary[0] = '\0';
  if (exists && !S_ISREG(old.st_mode)) return (file->stream = fopen(path, "a"));
  if (!realpath(path, file->target)) snprintf(file->target, sizeof file->target, "%s", path);
  snprintf(file->temporary, sizeof file->temporary, "%s.%d.part", file->target, (int)getpid());
  file->stream = fopen(file->temporary, "wx");
  if (file->stream && exists) fchmod(fileno(file->stream), old.st_mode & 0777);
  return file->stream;
}

bool replacement_close(Replacement *file, bool keep) {
  bool has_temporary = file->temporary[0];
  bool written = fflush(file->stream) == 0 && !ferror(file->stream) &&
                 (!has_temporary || fsync(fileno(file->stream)) == 0);
  written &= fclose(file->stream) == 0;
  if (has_temporary && written && keep) written = rename(file->temporary, file->target) == 0;
  int error = errno;
  if (has_temporary && !(written && keep)) remove(file->temporary);
  errno = error;
  return written;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
  return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_path(const char *a, const char *b) {
  struct stat files[2];
  return b && stat(a, &files[0]) == 0 && stat(b, &files[1]) == 0 &&
         is_same_file(&files[0], &files[1]);
}

static bool is_input(const char *path, const Options *options) {
  return path && is_same_path(path, options_input(options));
}

/* Names the other output that would overwrite the file, or NULL. Two that append do no harm. */
static const char *conflict_with(const char *path, bool appends, const char *json,
                                 const char *log_file) {
  struct stat own;
  struct stat other;
  if (stat(path, &own) != 0) return NULL;
  if (is_same_path(path, json)) return "the file of --json";
  if (is_same_path(path, log_file)) return "the input file's output file";
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
    if (fstat(stream, &other) == 0 && is_same_file(&own, &other) &&
        !(appends && fcntl(stream, F_GETFL) & O_APPEND))
      return stream == STDOUT_FILENO ? "standard output" : "standard error";
  return NULL;
}

static bool refuse_conflict(const char *flag, const char *path, const char *other) {
  complain("error: %s %s is also %s, and one would write over the other; give it a file of its own",
           flag, path, other);
  return false;
}

/* Tried now, so that a long run does not fail at its end. The file is left as it was. */
static bool can_replace(const char *flag, const char *path, bool is_trace, const Options *options,
                        const char *log_file) {
  bool is_new = lstat(path, &(struct stat){0}) != 0;
  FILE *file = fopen(path, "a");
  if (!file) return cannot_write(path);
  fclose(file);
  const char *conflict = conflict_with(path, false, options->json, log_file);
  if (!conflict && is_trace && is_same_path(path, options->write_input))
    conflict = "the file of --write-input";
  if (!conflict && is_trace && is_input(path, options)) conflict = "the input file";
  if (is_new) remove(path);
  if (conflict) return refuse_conflict(flag, path, conflict);
  Replacement trial;
  return (replacement_open(&trial, path) && replacement_close(&trial, false)) || cannot_write(path);
}

bool outputs_open(const Plan *plan, const Options *options) {
  const char *json = options->json;
  const char *named_log = plan->output_device == TO_FILE ? plan->output_file : NULL;
  /* A run that solves nothing must not empty the file that holds the last results. */
  const char *log_file = options_solve(options) ? named_log : NULL;
  if (is_input(json, options)) return refuse_conflict("--json", json, "the input file");
  if (is_input(log_file, options))
    return refuse_conflict("the output file", log_file, "the input file");
  if (json && !json_open(json)) return cannot_write(json);
  if (plan->output_device == TO_STANDARD_ERROR) log_redirect(stderr, "standard error");
  const char *conflict = json ? conflict_with(json, true, NULL, log_file) : NULL;
  if (conflict) return refuse_conflict("--json", json, conflict);
  if (options->write_input &&
      !can_replace("--write-input", options->write_input, false, options, named_log))
    return false;
  if (options->trace && !can_replace("--trace", options->trace, true, options, named_log))
    return false;
  if (log_file) {
    FILE *file = fopen(log_file, "w");
    if (!file) return cannot_write(log_file);
    log_redirect(file, log_file);
  }
  log_is_open = true;
  return true;
}

void outputs_open_json_only(const Options *options) {
  const char *json = options->json;
  if (!json || is_input(json, options) || conflict_with(json, true, NULL, NULL)) return;
  if (!json_open(json)) cannot_write(json);
}
