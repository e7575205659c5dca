/* Where to cut a stack that cannot be kept whole.
 *
 * Stacks share their outer frames. Were the cut a fixed number of frames from the leaf, it would
 * move with every call, and no two stacks of a recursion would share anything. So it is made at the
 * roundest place among the outer quarter of the frames, which stays put over many calls. */
#pragma once

#include "compiler.h"

/* Takes the places of a stack's frames, from the leaf outwards. Begin with zeros. */
struct stack_cut {
    uintptr_t place, roundness;
    size_t kept; /* how many frames to keep, from the leaf */
};

/* The first frame to give to stack_cut_consider, of `count`. Give all the later ones too. */
static inline size_t stack_cut_first(size_t count) {
    return count - count / 4 - 1;
}

/* `place` is the frame's stack pointer, from any fixed origin. */
static inline void stack_cut_consider(struct stack_cut *cut, size_t index, uintptr_t place) {
    /* The highest bit that differs is the largest power of two whose multiple lies between. */
    uintptr_t roundness = cut->kept ? place ^ cut->place : 0;
    if (roundness >= cut->roundness)
        *cut = (struct stack_cut){.roundness = roundness, .kept = index + 1};
    cut->place = place;
}
