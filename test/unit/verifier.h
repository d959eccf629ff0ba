/* The model's files are not HDF5's, so the units have a verifier that says what they tell it to. */
#pragma once

#include "tools/rescue/verify.h"

/* Its next answers, in order. After them it finds every file sound. */
void verifier_will_find(const enum ft_finding *findings, int count);

extern int verifier_questions;
