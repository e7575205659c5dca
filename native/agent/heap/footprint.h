/* The heap's footprint: every place that has ever held a block, or that the allocator has mapped.
 * It only grows, and a fork child inherits it.
 *
 * Two ranges that enclose it turn down most words, four at a time. The block table's regions have
 * the exact answer, to a span. Safe in a signal handler, after fork and under threads. */
#pragma once

#include "arch.h"
#include "blocks.h"

/* The ranges count in units that fit in 32 bits, and leave out a pointer's top 16. */
#define FOOTPRINT_SHIFT 16

/* A unit is inside if adding `bias` leaves it above `limit`, in a signed comparison. */
extern HIDDEN struct enclosure {
    _Alignas(16) uint32_t bias[4];
    int32_t limit[4];
} footprint_enclosures[2];

void footprint_add(struct range range);

ALWAYS_INLINE bool footprint_has(uintptr_t address) {
    const struct region *region = blocks_region(address);
    return region && PEEK(region->footprint) & blocks_span_bit(address);
}

typedef int32_t footprint_lanes __attribute__((vector_size(16)));

/* All ones for each word that may be in the footprint: two at `first`, and then two at `second`. A
 * wide load would wait for a narrow store that has just been made, so where that is likely, ask
 * `singly`. */
ALWAYS_INLINE footprint_lanes footprint_may_have(const uintptr_t *first, const uintptr_t *second,
                                                 bool singly) {
    typedef uint32_t lanes __attribute__((vector_size(16)));
    const lanes *bounds = (const lanes *)footprint_enclosures;
#ifdef __x86_64__ /* by its built-ins, since their header declares malloc */
    typedef uint64_t pair __attribute__((vector_size(16), aligned(1)));
    typedef float floats __attribute__((vector_size(16)));
    enum { EVEN_LANES = 0x88 };
    pair low = *(const pair *)first, high = *(const pair *)second;
    if (singly) {
        __asm__("movq %1, %0; movhps %2, %0" : "=x"(low) : "m"(first[0]), "m"(first[1]));
        __asm__("movq %1, %0; movhps %2, %0" : "=x"(high) : "m"(second[0]), "m"(second[1]));
    }
    lanes units = (lanes)__builtin_ia32_shufps((floats)(low >> FOOTPRINT_SHIFT),
                                               (floats)(high >> FOOTPRINT_SHIFT), EVEN_LANES);
#else
    (void)singly;
    lanes units = {first[0] >> FOOTPRINT_SHIFT, first[1] >> FOOTPRINT_SHIFT,
                   second[0] >> FOOTPRINT_SHIFT, second[1] >> FOOTPRINT_SHIFT};
#endif
    return ((footprint_lanes)(units + bounds[0]) > (footprint_lanes)bounds[1]) |
           ((footprint_lanes)(units + bounds[2]) > (footprint_lanes)bounds[3]);
}

/* The same as a bit for each. */
ALWAYS_INLINE unsigned footprint_bits(footprint_lanes inside) {
#ifdef __x86_64__
    typedef float floats __attribute__((vector_size(16)));
    return __builtin_ia32_movmskps((floats)inside);
#else
    inside &= (footprint_lanes){1, 2, 4, 8};
    return inside[0] | inside[1] | inside[2] | inside[3];
#endif
}
