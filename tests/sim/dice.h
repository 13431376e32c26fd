/* Random numbers that are the same for a seed on every machine. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

/* SplitMix64, scaled to lie strictly between 0 and 1. */
static inline double dice_unit(struct dice *dice)
{
    uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return ((double)((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
}

static inline bool dice_chance(struct dice *dice, double chance)
{
    return dice_unit(dice) < chance;
}

/* Both ends are possible. */
static inline int64_t dice_between(struct dice *dice, int64_t least, int64_t most)
{
    return least + (int64_t)(dice_unit(dice) * (double)(most - least + 1));
}

static inline double dice_lognormal(struct dice *dice, double median, double sigma)
{
    double radius = sqrt(-2 * log(dice_unit(dice)));
    return median * exp(sigma * radius * cos(2 * M_PI * dice_unit(dice)));
}
