/* The dynamic linker looks for a name in the global scope, and then among the libraries that came
 * with the caller. An interpreter's modules may each bring a BLAS of their own in that way. */
#include "hpl/lib/preload/lookup.h"

#include "gpu/core/context.h"
#include "gpu/core/error.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

_Atomic uint64_t dlclose_count;

/* The C library comes before this one where only another library is linked with it. */
static int real_dlclose(void *library) {
  void *next = dlsym(RTLD_NEXT, "dlclose");
  if (!next) next = dlsym(RTLD_DEFAULT, "dlclose");
  return ((int (*)(void *))next)(library);
}

int dlclose(void *handle) {
  int status = real_dlclose(handle);
  dlclose_count++;
  return status;
}

/* The executable or a shared library. */
typedef struct {
  int index; /* in the order of loading */
  char path[PATH_MAX];
  uintptr_t start, bytes; /* of the segment with the address, if one was sought */
} Object;

typedef struct {
  int index;
  uintptr_t address;
  Object *found;
} Search;

static int visit(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  Search *search = argument;
  Object *object = search->found;
  bool matches = ++object->index == search->index;
  for (int i = 0; search->address && !matches && i < info->dlpi_phnum; i++) {
    object->start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
    object->bytes = info->dlpi_phdr[i].p_memsz;
    matches =
        info->dlpi_phdr[i].p_type == PT_LOAD && search->address - object->start < object->bytes;
  }
  if (matches) snprintf(object->path, sizeof object->path, "%s", info->dlpi_name);
  return matches;
}

/* By its index, or with -1 by an address in it. One at a time, since dlopen may not be called from
 * within dl_iterate_phdr. If there is none, the object's index is left at the last one's. */
static bool find_object(int index, uintptr_t address, Object *object) {
  object->index = -1;
  brief_lock(); /* keeps a fork from copying the lock that dl_iterate_phdr takes */
  bool exists = dl_iterate_phdr(visit, &(Search){index, address, object});
  brief_unlock();
  return exists;
}

/* Those that the program started with have no scope but the global one. */
static int last_object_at_start;

__attribute__((constructor)) static void count_objects(void) {
  Object last;
  find_object(-1, 0, &last);
  last_object_at_start = last.index;
}

/* In a loaded library or one that it depends on. */
static void *symbol_in(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return NULL;
  void *symbol = dlsym(library, name);
  real_dlclose(library);
  return symbol;
}

/* This length is 2 in its low half and negative as a whole, so idamax finds entry 2 or none. */
static bool takes_64_bits(const char *path) {
  typedef int Fortran(const int64_t *, const double *, const int64_t *);
  typedef int Cblas(int64_t, const double *, int64_t);
  const int64_t length = 2 - ((int64_t)1 << 32);
  const int64_t step = 1;
  const double x[] = {1, 2};
  Fortran *fortran = (Fortran *)symbol_in(path, "idamax_");
  Cblas *cblas = (Cblas *)symbol_in(path, "cblas_idamax");
  /* A wrapper, such as a profiler, may have only a few routines and no BLAS of its own. */
  if (!fortran && !cblas) fortran = (Fortran *)dlsym(RTLD_DEFAULT, "idamax_");
  return fortran ? fortran(&length, x, &step) == 0 : cblas && cblas(length, x, step) == 0;
}

static bool is_ours(const void *routine) {
  Dl_info ours;
  Dl_info theirs;
  return dladdr(&backend, &ours) && dladdr(routine, &theirs) && ours.dli_fbase == theirs.dli_fbase;
}

/* Julia's libblastrampoline has every name, and reaches this library only once told to. */
static bool forwards_to_us(const char *path, const Export *export, bool ilp64) {
  typedef const void *GetForward(const char *name, int32_t integer_bits, int32_t f2c);
  GetForward *get_forward = (GetForward *)symbol_in(path, "lbt_get_forward");
  return get_forward && is_ours(get_forward(export->plain_name, ilp64 ? 64 : 32, 0));
}

static Target as_target(const Export *export, void *routine) {
  Dl_info library;
  if (!routine || is_ours(routine) || !dladdr(routine, &library)) return (Target){0};
  bool ilp64 = export->interface == LP64_OR_ILP64 ? takes_64_bits(library.dli_fname)
                                                  : export->interface == ILP64;
  return (Target){forwards_to_us(library.dli_fname, export, ilp64) ? NULL : routine, ilp64};
}

static bool conflict(Target a, Target b) { return a.routine && b.routine && a.ilp64 != b.ilp64; }

/* For a caller that is linked with no BLAS, such as ctypes or the code of a JIT compiler. */
static Target in_any_library(const Export *export) {
  Target first = {0};
  Object object;
  for (int index = 1; find_object(index, 0, &object); index++) {
    Target found = as_target(export, symbol_in(object.path, export->name));
    if (conflict(first, found))
      report_error(HPLGPU_ILLEGAL_ARGUMENT,
                   "%s was called from code that is linked with no BLAS, and the program has "
                   "loaded one with 32-bit integers and one with 64-bit integers",
                   export->name);
    if (!first.routine) first = found;
  }
  return first;
}

/* Where the global BLAS conflicts with the caller's own, it has been loaded since the caller
 * was. */
static Target resolve(const Export *export, const Object *caller) {
  Target global = as_target(export, dlsym(RTLD_NEXT, export->name));
  Target own = {0};
  if (caller && caller->index > last_object_at_start)
    own = as_target(export, symbol_in(caller->path, export->name));
  if (global.routine && !conflict(global, own)) return global;
  return own.routine ? own : in_any_library(export);
}

static void remember(Export *export, const Binding *binding) {
  for (Binding *old = export->bindings; old; old = old->next)
    if (old->start == binding->start && old->bytes == binding->bytes &&
        old->target.routine == binding->target.routine) {
      old->valid_at = binding->valid_at;
      return;
    }
  /* The routine's address is kept, so the program's dlclose must not unload it. */
  Dl_info library;
  if (dladdr(binding->target.routine, &library)) dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  Binding *added = malloc(sizeof *added);
  if (!added) return;
  *added = *binding;
  brief_lock();
  added->next = export->bindings;
  export->bindings = added;
  brief_unlock();
}

Target bind_caller(Export *export, uintptr_t caller) {
  enum { PAGE = 4096 };
  uint64_t valid_at = dlclose_count;
  Object object;
  bool in_object = find_object(-1, caller, &object);
  Target target = resolve(export, in_object ? &object : NULL);
  if (target.routine)
    remember(export, &(Binding){in_object ? object.start : caller - caller % PAGE,
                                in_object ? object.bytes : PAGE, target, valid_at, NULL});
  else
    target.ilp64 = export->interface == ILP64; /* a large call needs no BLAS */
  dlerror(); /* the program is not to see what was looked for in vain */
  return target;
}

void exit_without_target(const Export *export) {
  char message[200];
  snprintf(message, sizeof message,
           "the program has loaded no BLAS with %s: link a shared one after -lhplgpu-blas, with "
           "-Wl,--no-as-needed before both",
           export->name);
  exit_on_error(HPLGPU_ILLEGAL_ARGUMENT, message);
}
