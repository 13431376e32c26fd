/* A sweep: one spec that stands for a job at each of its points. */
#pragma once

#include "common/arena.h"
#include "proto/spec.pb-c.h"

#define SWEEP_SIZE_MAX 100000

/* How many jobs a valid sweep has. */
size_t sweep_size(const Sweep *sweep);

/*
 * The spec of the `index`th job of a valid spec that has a sweep: with `point` in place of `sweep`,
 * and with `seed` set if the point has one. It is valid too, and shares the rest with `spec`.
 */
Spec *sweep_member(struct arena *arena, const Spec *spec, size_t index);
