/* The twins of the steps in gpu/core/crt.h: the oracle of their kernels, and what the stand-in for
 * CUDA runs. The CPU never emulates, so the product has no use for them. */
#ifndef TESTING_UNIT_CRT_TWINS_H
#define TESTING_UNIT_CRT_TWINS_H

#include "gpu/core/crt.h"

void twin_find_exponents(const FindExponents *op);
void twin_judge_product(const JudgeProduct *op);
void twin_take_residues(const TakeResidues *op);
void twin_multiply_residues(const MultiplyResidues *op);
void twin_rebuild(const Rebuild *op);

#endif
