#include "remapped.h"

#include <unistd.h>

#define WINDOWS 4
#define WINDOW_BYTES 256

enum likeness { UNKNOWN, ALIKE, UNLIKE };

/* Probes and detours change a few bytes. Zeros may be room that has yet to be filled. */
static enum likeness compare(pid_t pid, const struct object *object, uint64_t bias, uint64_t at,
                             size_t size) {
    uint8_t ours[WINDOW_BYTES], theirs[WINDOW_BYTES];
    size = elf_file_read(&object->file, at - bias, ours, MIN(size, sizeof ours));
    size = read_memory(pid, at, theirs, size);
    size_t filled = 0, equal = 0;
    for (size_t i = 0; i < size; i++) {
        filled += theirs[i] != 0;
        equal += theirs[i] && theirs[i] == ours[i];
    }
    return !filled ? UNKNOWN : 4 * equal >= 3 * filled ? ALIKE : UNLIKE;
}

/* A library may have been unloaded, and its place given to a JIT. An executable never is. */
static bool is_executable(const struct elf_file *file) {
    EACH_SEGMENT(loader, file, PT_INTERP) return true;
    return file->header.e_type == ET_EXEC;
}

static bool is_copy(pid_t pid, const struct object *object, uint64_t bias, uint64_t start,
                    uint64_t end) {
    bool is_alike = false;
    for (int i = 0; i < WINDOWS; i++) {
        uint64_t at = start + (end - start) / WINDOWS * i;
        enum likeness found = compare(pid, object, bias, at, end - at);
        if (found == UNLIKE)
            return false;
        is_alike |= found == ALIKE;
    }
    return is_alike || is_executable(&object->file);
}

bool remapped_holds(pid_t pid, const struct object *object, uint64_t bias, uint64_t *start,
                    uint64_t *end) {
    EACH_SEGMENT(code, &object->file, PT_LOAD) {
        uint64_t first = MAX(*start, bias + code->p_vaddr);
        uint64_t last = MIN(*end, bias + code->p_vaddr + code->p_filesz);
        if (code->p_flags & PF_X && first < last && is_copy(pid, object, bias, first, last)) {
            *start = first;
            *end = last;
            return true;
        }
    }
    return false;
}

uint64_t remapped_bias(const struct object *object, const struct mapped_file *mapped,
                       bool is_code) {
    EACH_SEGMENT(part, &object->file, PT_LOAD) {
        if (!!(part->p_flags & PF_X) == is_code &&
            mapped->offset >= ALIGN_DOWN(part->p_offset, getpagesize()) &&
            mapped->offset < part->p_offset + part->p_filesz)
            return mapped->start - (mapped->offset + part->p_vaddr - part->p_offset);
    }
    return mapped->start - mapped->offset;
}
