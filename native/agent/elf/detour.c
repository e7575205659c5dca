#include "detour.h"

#include <sys/mman.h>

#include "arch.h"
#include "base/arena.h"
#include "base/sys.h"
#include "base/text.h"
#include "detour_code.h"
#include "detour_mark.h"
#include "instruction.h"
#include "poke.h"

#define AREA_BYTES (64u << 10)

_Static_assert(DETOUR_CODE_BYTES + sizeof(struct detour_mark) == DETOUR_SLOT_BYTES, "");

static struct detour {
    struct detour *next;
    uintptr_t function;
    uint8_t before[8];
    struct detour_code code;
    struct detour_mark mark;
} *detours;

static bool is_near(uintptr_t area, struct range object) {
    return area + AREA_BYTES > area &&
           MAX(area + AREA_BYTES, object.end) - MIN(area, object.begin) < ARCH_DETOUR_REACH;
}

/* Asks for places ever further from `start`. The kernel takes a hint only if it is free. */
static uintptr_t map_near(struct range object, uintptr_t start, intptr_t first_step) {
    uintptr_t hint = ALIGN_DOWN(start, AREA_BYTES) + first_step;
    for (intptr_t step = first_step; hint && is_near(hint, object); hint += step += first_step) {
        long area = sys_map((void *)hint, AREA_BYTES, PROT_READ | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (sys_failed(area) || is_near(area, object))
            return sys_failed(area) ? 0 : area;
        SYS(munmap, area, AREA_BYTES);
    }
    return 0;
}

static uintptr_t take_place(const struct link_map *object) {
    static uintptr_t area, used;
    struct range range = object_range(object);
    if (!area || !is_near(area, range) || used + DETOUR_SLOT_BYTES > AREA_BYTES) {
        area = map_near(range, range.begin, -(intptr_t)AREA_BYTES);
        /* Threads' stacks may fill all that is below. Above an executable, its heap has to grow. */
        if (!area && object != object_first())
            area = map_near(range, range.end, AREA_BYTES);
        used = 0;
    }
    used += DETOUR_SLOT_BYTES;
    return area ? area + used - DETOUR_SLOT_BYTES : 0;
}

/* Whether a loop of the function goes back to the instructions that would be moved. */
static bool jumps_into(struct range function, struct range jump) {
    struct instruction instruction;
    for (uintptr_t at = function.begin;
         instruction_decode((const uint8_t *)at, function.end - at, at, &instruction);
         at += instruction.size)
        if (instruction.flow != FLOW_CALL && range_has(jump, instruction.target))
            return true;
    return false;
}

static size_t jump_size(const struct detour *detour) {
    return detour->code.jump.end - detour->code.jump.begin;
}

static struct detour_mark mark_for(const struct detour_code *code) {
    struct instruction instruction;
    uintptr_t end = code->jump.begin;
    while (end < code->jump.end && instruction_decode((const uint8_t *)end, 16, end, &instruction))
        end += instruction.size;
    return (struct detour_mark){code->jump.begin, code->moved - code->place, end - code->jump.begin,
                                DETOUR_MAGIC};
}

void *detour_add(const struct link_map *object, struct range function, const void *hook,
                 const void *preserver) {
    const ElfW(Phdr) *segment = object_segment_at(object, function.begin);
    if (!ARCH_HAS_DETOURS || !segment || (segment->p_flags & (PF_R | PF_X)) != (PF_R | PF_X) ||
        object_segment_at(object, function.end - (function.end > function.begin)) != segment)
        return NULL;
    struct detour *detour = arena_take(sizeof *detour);
    if (!detour || !(detour->code.place = take_place(object)) ||
        !arch_make_detour(&detour->code, function.begin, hook, preserver) ||
        jumps_into(function, detour->code.jump))
        return NULL;
    memcpy(detour->before, (const void *)detour->code.jump.begin, jump_size(detour));
    detour->mark = mark_for(&detour->code);
    detour->function = function.begin;
    detour->next = detours;
    detours = detour;
    return (void *)detour->code.original;
}

bool detour_exists(uintptr_t function) {
    const struct detour *detour = detours;
    while (detour && detour->function != function)
        detour = detour->next;
    return detour;
}

static bool starts_with(const struct detour *detour, const uint8_t *bytes) {
    return !memcmp((const void *)detour->code.jump.begin, bytes, jump_size(detour));
}

bool detours_would_split(uintptr_t pc) {
    for (const struct detour *detour = detours; detour; detour = detour->next)
        if (pc != detour->code.jump.begin && range_has(detour->code.jump, pc))
            return true;
    return false;
}

/* A function that has changed since, as by a debugger's breakpoint, is left alone. */
bool detours_install(void) {
    const struct detour *detour;
    for (detour = detours; detour; detour = detour->next)
        if (!(starts_with(detour, detour->before) || starts_with(detour, detour->code.jump_code)) ||
            !poke(detour->code.place, detour->code.code, DETOUR_CODE_BYTES) ||
            !poke(detour->code.place + DETOUR_CODE_BYTES, &detour->mark, sizeof detour->mark))
            return false;
    for (detour = detours; detour; detour = detour->next)
        if (!poke(detour->code.jump.begin, detour->code.jump_code, jump_size(detour)))
            return false;
    return true;
}

void detours_remove(void) {
    for (const struct detour *detour = detours; detour; detour = detour->next)
        if (starts_with(detour, detour->code.jump_code))
            poke(detour->code.jump.begin, detour->before, jump_size(detour));
}
