/* Which functions without a hook the executable calls in an allocator that it has built in. The
 * linker takes in the unused ones too, so the program's code is searched for calls to them. */
#include "allocator.h"
#include "base/text.h"
#include "elf/detour.h"
#include "elf/symtab.h"
#include "instruction.h"
#include "unknown.h"

#define MOST_TARGETS 128

struct targets {
    const char *prefix;
    struct range bounds;
    size_t count;
    uintptr_t starts[MOST_TARGETS];
    bool is_called[MOST_TARGETS];
};

/* The program may have functions of its own with the same prefix, so the name must say more. */
static bool sounds_like_allocation(const char *name) {
    const char *word = "alloc\0free\0new\0delete\0destroy\0dup\0memalign\0";
    while (*word && !text_contains(name, word))
        word += strlen(word) + 1;
    return *word;
}

static void take_target(const struct symtab_function *function, void *context) {
    struct targets *targets = context;
    const char *name = function->name;
    if (function->is_static || !text_after(name, targets->prefix) ||
        targets->count == MOST_TARGETS || !sounds_like_allocation(name) ||
        !unknown_is_strange(name))
        return;
    targets->starts[targets->count++] = function->code.begin;
    targets->bounds.begin = MIN(targets->bounds.begin, function->code.begin);
    targets->bounds.end = MAX(targets->bounds.end, function->code.begin + 1);
}

static bool is_allocators(const char *name, const char *prefix) {
    while (*name == '_')
        name++;
    return text_after(name, prefix) || text_contains(name, "8tcmalloc");
}

static void find_calls(const struct symtab_function *function, void *context) {
    struct targets *targets = context;
    struct range code = function->code;
    const ElfW(Phdr) *segment = object_segment_at(object_first(), code.begin);
    if (is_allocators(function->name, targets->prefix) || !segment || !(segment->p_flags & PF_R) ||
        object_segment_at(object_first(), code.end - 1) != segment)
        return;
    struct instruction instruction;
    for (uintptr_t at = code.begin;
         instruction_decode((const uint8_t *)at, code.end - at, at, &instruction);
         at += instruction.size)
        for (size_t i = 0; range_has(targets->bounds, instruction.target) && i < targets->count;
             i++)
            if (targets->starts[i] == instruction.target && !allocator_knows(function->name))
                targets->is_called[i] = true;
}

static void note_if_called(const struct symtab_function *function, void *context) {
    const struct targets *targets = context;
    for (size_t i = 0; range_has(targets->bounds, function->code.begin) && i < targets->count; i++)
        if (targets->is_called[i] && targets->starts[i] == function->code.begin)
            unknown_note(UNKNOWN_FUNCTION, function->name);
}

/* A new name for a hooked function needs no hook of its own. */
static void drop_if_hooked(struct targets *targets) {
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++)
        if (!detour_exists(targets->starts[i]))
            targets->starts[kept++] = targets->starts[i];
    targets->count = kept;
}

void unknown_check_executable(const char *prefix) {
    struct targets targets = {.prefix = prefix, .bounds = {UINTPTR_MAX, 0}};
    symtab_each_function(take_target, &targets);
    drop_if_hooked(&targets);
    if (targets.count) {
        symtab_each_function(find_calls, &targets);
        symtab_each_function(note_if_called, &targets);
    }
}
