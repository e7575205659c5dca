/* The frames of every architecture that has `.eh_frame`, and frame records to fall back on. Each of
 * them includes this file, and gives the rest in its arch.h. */
#include "unwind/frames.h"

#include "arch.h"
#include "base/sys.h"
#include "fibers.h"

#define WORD ((int32_t)sizeof(uintptr_t))
/* The start-up code of the loader and of some executables has no tables. */
#define ENTRY_CODE_BYTES 128
#define LARGEST_FUNCTION (64u << 10)

enum cfi_result frames_find(const struct module *module, uintptr_t pc, bool interrupted,
                            struct cfi_row *row) {
    return module ? cfi_find(&module->tables, call_address(pc, interrupted), row) : CFI_ABSENT;
}

/* Whether the code before `ra`, back to what looks like the function before, sets up a frame
 * pointer. If not, fp is some caller's, and following it would silently drop the frames in between.
 */
static bool sets_frame_pointer(const struct module *module, const ElfW(Phdr) * segment,
                               uintptr_t ra) {
    if (!(segment->p_flags & PF_R))
        return true;
    uintptr_t lowest = ra - MIN(ra - module->bias - segment->p_vaddr, LARGEST_FUNCTION);
    struct cfi_row row;
    for (uintptr_t at = ra - sizeof(uint32_t); at >= lowest; at--) {
        bool found = arch_sets_frame_pointer(at);
        if ((found || at % 64 == 0) && cfi_find(&module->tables, at, &row) != CFI_ABSENT)
            return false;
        if (found || arch_ends_function(at))
            return found;
    }
    return false;
}

enum rule_kind frames_guess(const struct module *module, uintptr_t ra, struct rule *rule) {
    const ElfW(Phdr) *segment = module ? object_segment_at(module->object, ra - 1) : NULL;
    if (module ? !segment || !(segment->p_flags & PF_X) : !sys_readable(ALIGN_DOWN(ra - 1, 8)))
        return RULE_NOT_CODE;
    struct cfi_row row;
    /* A coroutine's first frame "returns" to the very start of a function. */
    if (module && (ra - module->entry < ENTRY_CODE_BYTES ||
                   (cfi_find(&module->tables, ra, &row) == CFI_FOUND && row.function == ra)))
        return RULE_ROOT;
    /* On i386 it returns into makecontext itself, past the end of its tables. */
    const ElfW(Sym) *maker = module ? object_lookup(module->object, "makecontext") : NULL;
    if (maker && ra - module->bias - maker->st_value < maker->st_size)
        return RULE_ROOT;
    uintptr_t around = ra - FIBER_BYTES_BEFORE;
    if (module && sys_readable(around) && sys_readable(around + FIBER_BYTES - 8) &&
        fiber_is_finish((const uint8_t *)around))
        return RULE_ROOT;
    if (module && !sets_frame_pointer(module, segment, ra))
        return RULE_FRAMELESS;
    rule->cfa_offset = 2 * WORD;
    rule->ra_offset = -WORD;
    rule->fp_offset = -2 * WORD;
    return RULE_FP_GUESSED;
}

bool frames_is_in(uintptr_t function, uintptr_t start) {
    return function == start;
}
