/* How to get from a frame to its caller, for each place in a file. A cache of fixed size holds the
 * answers, together with the place's location id. */
#pragma once

#include "machine.h"
#include "objects.h"

enum step_kind {
    STEP_SIMPLE, /* all is in the step */
    STEP_FULL,   /* the row must be found again, and run */
    STEP_ROOT,
    STEP_SIGNAL,    /* the kernel has saved every register, `cfa_offset` above sp */
    STEP_GO_SWITCH, /* its caller may be on another stack */
    STEP_NO_TABLES,
    STEP_MALFORMED,
    STEP_NO_CALL, /* it is no return address, so the step before went wrong */
    STEP_PLANTED, /* nor is this, but the frame before is a fiber's first */
};

struct step {
    uint64_t key;
    uint32_t location;
    int32_t cfa_offset;
    uint8_t kind;
    uint8_t cfa_register;
    uint8_t count;
    uint8_t registers[MACHINE_SAVED_REGISTERS];
    int16_t slots[MACHINE_SAVED_REGISTERS]; /* where each is saved, in words from the CFA */
};

/* `pc` is a link-time address. The result lasts until the next call. */
const struct step *step_at(struct object *object, uint64_t pc, bool interrupted);

/* The rest are for frames_compile, which sets the step's location. step_from_go does that too. */

enum step_kind step_from_row(struct step *step, const struct cfi_row *row);
enum step_kind step_from_go(struct step *step, const struct object *object, struct go_frame frame,
                            bool interrupted);

/* True once for each location, though the cache may compile it again. */
bool step_is_first_sight(const struct step *step);
