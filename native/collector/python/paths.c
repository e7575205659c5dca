#include "paths.h"

#include <stdlib.h>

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
    }
    return paths->items[*number - 1];
}

struct call_path *paths_add(struct call_paths *paths, const struct python *python,
                            const struct python_frame *frames, struct code_copy *const *codes,
                            size_t count, bool is_cut, uint64_t now) {
    struct call_path *path = NULL;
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
        path->seen_at = now;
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
