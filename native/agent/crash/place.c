#include "place.h"

#include "base/sys.h"
#include "elf/object.h"
#include "heap/neighbours.h"
#include "unwind/full.h"

/* The kernel maps nothing below this, and few structs are larger. */
#define NULL_REACH (32u << 10)
/* A call, a push or a probe touches memory this far below the stack pointer. */
#define PROBE_REACH (64u << 10)
#define LARGEST_FRAME (1u << 30)

/* A stack pointer that was overwritten leads nowhere either, but nor does its frame have callers.
 */
static bool is_stack_end(uintptr_t address, const struct registers *at) {
    uintptr_t sp = at->value[REGISTER_SP];
    bool is_near = address < sp ? sp - address <= PROBE_REACH
                                : address - sp < LARGEST_FRAME && !sys_readable(ALIGN_DOWN(sp, 8));
    struct unwinder unwinder;
    struct rule rule;
    unwinder_init(&unwinder);
    unwinder.registers = *at;
    return is_near && unwinder_step(&unwinder, &rule) && unwinder_step(&unwinder, &rule);
}

void place_describe(struct error_facts *facts, const struct registers *at) {
    uintptr_t address = arch_data_address(facts->address);
    bool is_unmapped = SYS(mincore, ALIGN_DOWN(address, page_size), 1, &(char){0}) == -ENOMEM;
    if (facts->signal == SIGBUS)
        facts->place = facts->code == BUS_ADRERR ? PLACE_PAST_FILE : PLACE_UNKNOWN;
    else if (address < NULL_REACH)
        facts->place = PLACE_NULL;
    else if (facts->access != ACCESS_EXECUTE && is_stack_end(address, at))
        facts->place = PLACE_STACK_END;
    else if (!neighbours_describe(address, facts))
        facts->place = is_unmapped          ? PLACE_UNMAPPED
                       : object_at(address) ? PLACE_STATIC
                                            : PLACE_PROTECTED;
}
