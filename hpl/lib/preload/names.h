/* Defines a routine under every name by which programs call it. All calls that are not taken go on
 * to the caller's own library with their arguments untouched, so that results and error exits are
 * what they were. */
#ifndef HPL_LIB_PRELOAD_NAMES_H
#define HPL_LIB_PRELOAD_NAMES_H

#include "hpl/lib/preload/lookup.h"
#include "hpl/lib/preload/policy.h"

/* A prefix; what follows a Fortran name, and a C name; and the integers that go with them. They are
 * the usual names; Julia's and NumPy 1's; MKL's; SciPy's; and NumPy 2's. exports.map matches
 * them. */
#define NAMING_SCHEMES(X, ...)                                                                     \
  X(, _, , LP64_OR_ILP64, __VA_ARGS__)                                                             \
  X(, _64_, 64_, ILP64, __VA_ARGS__)                                                               \
  X(, _64, _64, ILP64, __VA_ARGS__)                                                                \
  X(scipy_, _, , LP64, __VA_ARGS__)                                                                \
  X(scipy_, _64_, 64_, ILP64, __VA_ARGS__)

/* An integer of either width: by reference, and by value with all of its register or stack slot. */
typedef const void *IntegerRef;
typedef int64_t Integer;

/* Likewise, since some libraries widen their enums too. Only the low half is read here. */
typedef int64_t Enum;

static inline int64_t integer_at(bool ilp64, IntegerRef integer) {
  return ilp64 ? *(const int64_t *)integer : *(const int32_t *)integer;
}

static inline void set_integer(bool ilp64, void *integer, int64_t value) {
  if (ilp64)
    *(int64_t *)integer = value;
  else
    *(int32_t *)integer = (int32_t)value;
}

static inline int64_t integer_of(bool ilp64, Integer integer) {
  return ilp64 ? integer : (int32_t)integer;
}

/* A routine's PARAMETERS(P) are P(type, name) with commas between. Its calls are put to
 * `Outcome offer(bool ilp64, PARAMETERS)`. Fortran also passes the length of each letter; callers
 * in C do not, so LENGTHS(L) is an L for each, to supply them. */
#define FORTRAN_ROUTINE(routine, offer, PARAMETERS, LENGTHS)                                       \
  NAMING_SCHEMES(FORTRAN_NAME, routine, offer, PARAMETERS, LENGTHS)
#define C_ROUTINE(routine, offer, PARAMETERS)                                                      \
  NAMING_SCHEMES(C_NAME, routine, offer, PARAMETERS, NO_LETTERS)

#define NO_LETTERS(L)
#define ONE_LETTER(L) L()
#define TWO_LETTERS(L) L() L()
#define FOUR_LETTERS(L) L() L() L() L()

#define FORTRAN_NAME(prefix, suffix, c_suffix, interface, routine, ...)                            \
  ENTRY_POINT(prefix##routine##suffix, #routine "_", interface, __VA_ARGS__)
#define C_NAME(prefix, fortran_suffix, suffix, interface, routine, ...)                            \
  ENTRY_POINT(prefix##routine##suffix, #routine, interface, __VA_ARGS__)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define AS_PARAMETER(type, name) type name
#define AS_ARGUMENT(type, name) name
#define LENGTH_PARAMETER() , size_t
#define LENGTH_ARGUMENT() , 1

#define ENTRY_POINT(symbol, plain_name, interface, offer, PARAMETERS, LENGTHS)                     \
  void symbol(PARAMETERS(AS_PARAMETER));                                                           \
  void symbol(PARAMETERS(AS_PARAMETER)) {                                                          \
    typedef void Routine(PARAMETERS(AS_PARAMETER) LENGTHS(LENGTH_PARAMETER));                      \
    static Export export = {#symbol, plain_name, interface, NULL};                                 \
    Target target = target_for(&export, __builtin_return_address(0));                              \
    Outcome outcome = offer(target.ilp64, PARAMETERS(AS_ARGUMENT));                                \
    if (outcome == DONE) return;                                                                   \
    if (!target.routine) exit_without_target(&export);                                             \
    ((Routine *)target.routine)(PARAMETERS(AS_ARGUMENT) LENGTHS(LENGTH_ARGUMENT));                 \
    if (outcome == COUNTED) end_counted_call();                                                    \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
