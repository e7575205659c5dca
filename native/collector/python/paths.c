#include "paths.h"

#include <stdlib.h>

#define TRIALS_AT_ONCE 3
#define MOST_TRIALS 48
#define TRUSTED_PASSES 2
#define TRUSTED_PART 6
#define SETTLED_PASSES 6

static struct call_path *find_or_add(struct call_paths *paths, struct call_path wanted) {
    uint64_t key = hash_step(hash_step(1, (uintptr_t)wanted.caller), (uintptr_t)wanted.code);
    key = hash_step(hash_step(key, wanted.may_move ? 0 : wanted.address), wanted.anchor);
    uint32_t *number = id_map_slot(&paths->known, hash_step(key, wanted.call) | 1);
    if (!*number) {
        RESERVE(paths->items, paths->capacity, paths->count + 1);
        wanted.next = wanted.code->paths;
        *(wanted.code->paths = allocate(sizeof wanted)) = wanted;
        paths->items[paths->count++] = wanted.code->paths;
        *number = paths->count;
        if (wanted.caller && wanted.caller->anchor != wanted.anchor) {
            wanted.code->paths->sibling = wanted.caller->callees;
            wanted.caller->callees = wanted.code->paths;
        }
    }
    return paths->items[*number - 1];
}

struct call_path *paths_add(struct call_paths *paths, const struct python *python,
                            const struct python_frame *frames, struct code_copy *const *codes,
                            size_t count, bool is_cut, size_t *depth) {
    struct call_path *path = NULL;
    *depth = 0;
    while (count-- && codes[count]) {
        const struct python_frame *frame = &frames[count];
        long instruction = code_instruction(python, codes[count], frame);
        if (instruction == PYTHON_ASTRAY)
            break;
        path = find_or_add(paths, (struct call_path){
                                      .caller = path,
                                      .code = codes[count],
                                      .address = frame->address,
                                      .anchor = frame->anchor,
                                      .call = path ? path->instruction : 0,
                                      .may_move = frame->is_generator || python->minor == 10,
                                      .is_cut = is_cut,
                                  });
        path->address = frame->address;
        path->instruction = instruction;
        ++*depth;
    }
    return path;
}

bool path_is_trusted(const struct call_path *path) {
    return path->passed >= TRUSTED_PASSES && path->passed * TRUSTED_PART >= path->trials;
}

bool path_needs_trial(const struct call_path *path, unsigned made) {
    if (!path || path_is_trusted(path))
        return path && !made && path->passed < SETTLED_PASSES;
    return made < (path->trials < MOST_TRIALS ? TRIALS_AT_ONCE : 1);
}

void path_note_trial(struct call_path *path, size_t depth, size_t shared) {
    for (; path; path = path->caller, depth--) {
        if (path->trials == UINT8_MAX)
            path->trials /= 2, path->passed /= 2;
        path->trials++;
        path->passed += depth <= shared;
    }
}

struct call_path *path_note_sighting(struct call_path *path, size_t depth, size_t confirmed,
                                     uint64_t before, uint64_t now) {
    while (path && depth-- > confirmed && !path_is_trusted(path))
        path = path->caller;
    for (struct call_path *each = path; each; each = each->caller) {
        each->held_since = before && each->seen_at == before ? each->held_since : now;
        each->seen_at = now;
    }
    return path;
}

void paths_clear(struct call_paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
    free(paths->known.entries);
    *paths = (struct call_paths){0};
}
