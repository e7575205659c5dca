#include "landmarks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "allocators.h"
#include "base/procfs.h"
#include "instruction.h"

#define TAIL_CALL_DEPTH 4
#define LARGEST_FUNCTION (64u << 10)
#define LOOK_EVERY 64

struct reading {
    struct landmarks *landmarks;
    const struct code *code;
    bool is_libc;
    bool defines_malloc, is_well_known;
    uint64_t errno_offset, dlerror_offset;
};

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *file_name(const struct object *object) {
    const char *slash = strrchr(object->path, '/');
    return slash ? slash + 1 : object->path;
}

static uint64_t function_at(const struct object *object, uint64_t address) {
    struct cfi_row row;
    return object_find_row(object, address, &row) == CFI_FOUND ? row.function : 0;
}

/* A function that has ended in a jump has no frame, so the one that it jumped to stands for it. */
static void forbid(struct landmarks *landmarks, const struct code *code, uint64_t start,
                   int depth) {
    uint32_t *known = id_map_slot(&landmarks->forbidden, code->bias + start);
    if (*known > (uint32_t)depth)
        return;
    *known = depth + 1;
    size_t size = 0;
    while (depth && size < LARGEST_FUNCTION && function_at(code->object, start + size) == start)
        size += LOOK_EVERY;
    uint8_t *bytes = allocate(size + 1);
    size = elf_file_read(&code->object->file, start, bytes, size);
    struct instruction step;
    for (size_t at = 0; instruction_decode(bytes + at, size - at, start + at, &step);
         at += step.size) {
        if ((step.flow != FLOW_JUMP && step.flow != FLOW_BRANCH) || step.target - start < at)
            continue;
        uint64_t target = function_at(code->object, step.target);
        if (target && target != start && function_at(code->object, start + at) == start)
            forbid(landmarks, code, target, depth - 1);
    }
    free(bytes);
}

static bool is_allocators(const char *name) {
#define X(hook, ...) #hook,
    static const char *const hooked[] = {ALLOCATOR_HOOKS(X)};
#undef X
    if (starts_with(name, "_Z") && name[2] != 'n' && name[2] != 'd')
        return starts_with(name, "_ZN8tcmalloc");
    for (size_t i = 0; i < COUNT_OF(hooked); i++)
        if (*name == *hooked[i] && !strcmp(name, hooked[i]))
            return true;
    return starts_with(name, "malloc_") || starts_with(name, "mallctl") ||
           starts_with(name, "mallinfo") || !strcmp(name, "mallopt") || starts_with(name, "je_") ||
           starts_with(name, "mi_") || starts_with(name, "_mi_") ||
           starts_with(name, "background_thread_");
}

/* These call back into the program, or wait, with a lock of the loader's, of malloc's or of the
 * exit handlers'. */
static bool holds_lock_of_libc(const char *name) {
    static const char *const prefixes[] = {
        "dl", "_dl", "__libc_dl", "fork", "exit", "quick_exit", "pthread_create", "__cxa_finalize"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* These take no lock, and are where a signal mostly finds a thread. */
static bool is_lock_free(const char *name) {
    static const char *const names[] = {"accept",
                                        "accept4",
                                        "clock_nanosleep",
                                        "epoll_pwait",
                                        "epoll_pwait2",
                                        "epoll_wait",
                                        "kill",
                                        "nanosleep",
                                        "pause",
                                        "poll",
                                        "ppoll",
                                        "pselect",
                                        "pthread_kill",
                                        "pthread_sigmask",
                                        "raise",
                                        "read",
                                        "recv",
                                        "recvfrom",
                                        "recvmsg",
                                        "select",
                                        "sem_wait",
                                        "sigprocmask",
                                        "sigqueue",
                                        "sigsuspend",
                                        "sigtimedwait",
                                        "sigwait",
                                        "sigwaitinfo",
                                        "sleep",
                                        "syscall",
                                        "usleep",
                                        "wait4",
                                        "waitid",
                                        "waitpid",
                                        "write"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*name == *names[i] && !strcmp(name, names[i]))
            return true;
    return false;
}

static void note_libc_symbol(struct reading *reading, const char *name, const Elf64_Sym *symbol) {
    struct landmarks *landmarks = reading->landmarks;
    uint64_t address = reading->code->bias + symbol->st_value;
    if (is_lock_free(name))
        *id_map_slot(&landmarks->lock_free, address) = 1;
    /* Before glibc 2.34, dlopen is in a library that the program may lack. */
    if (!strcmp(name, "dlopen") || !strcmp(name, "__libc_dlopen_mode"))
        landmarks->dlopen = address;
    else if (!strcmp(name, "dlerror"))
        landmarks->dlerror = address;
    else if (!strcmp(name, "__errno_location"))
        landmarks->errno_location = address;
    else if (!strcmp(name, "syscall"))
        landmarks->syscall = address;
    else if (!strcmp(name, "pthread_mutex_unlock"))
        landmarks->mutex_unlock = address;
    else if (!strcmp(name, "errno"))
        reading->errno_offset = symbol->st_value + 1;
    else if (!strcmp(name, "__libc_dlerror_result"))
        reading->dlerror_offset = symbol->st_value + 1;
}

static void note_symbol(const char *name, const Elf64_Sym *symbol, void *context) {
    struct reading *reading = context;
    if (reading->is_libc)
        note_libc_symbol(reading, name, symbol);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
        (is_allocators(name) || (reading->is_libc && holds_lock_of_libc(name))))
        forbid(reading->landmarks, reading->code, symbol->st_value, TAIL_CALL_DEPTH);
}

static void look_for_malloc(const char *name, const Elf64_Sym *symbol, void *context) {
    struct reading *reading = context;
    reading->defines_malloc |= !strcmp(name, "malloc");
    reading->is_well_known |=
        !strcmp(name, "mallocx") || !strcmp(name, "tc_malloc") || !strcmp(name, "mi_malloc");
    if (reading->code->object == reading->landmarks->loader && !strcmp(name, "_r_debug"))
        reading->landmarks->loader_state = reading->code->bias + symbol->st_value;
}

static void read_symbols(struct landmarks *landmarks, const struct code *code) {
    const struct elf_file *file = &code->object->file;
    struct reading reading = {landmarks, code, .is_libc = code->object == landmarks->libc};
    elf_file_each_symbol(file, false, look_for_malloc, &reading);
    if (!reading.defines_malloc)
        return;
    if (reading.is_well_known && starts_with(file_name(code->object), "lib") &&
        strstr(file_name(code->object), "malloc"))
        *id_map_slot(&landmarks->allocators, (uintptr_t)code->object) = 1;
    object_load(code->object);
    elf_file_each_symbol(file, !reading.is_libc, note_symbol, &reading);
    if (reading.errno_offset && reading.dlerror_offset)
        landmarks->dlerror_from_errno = reading.dlerror_offset - reading.errno_offset;
}

/* The rest of the last page of code is mapped too. */
static void look_for_cave(struct landmarks *landmarks, const struct code *code) {
    EACH_SEGMENT(segment, &code->object->file, PT_LOAD) {
        uint64_t end = ALIGN_UP(code->bias + segment->p_vaddr + segment->p_memsz, 16);
        if (segment->p_flags & PF_X && end > code->start &&
            code->end - end < (size_t)getpagesize() &&
            code->end - end >= (size_t)(calling_stub_end - calling_stub))
            landmarks->cave = end;
    }
}

static void note_loader(struct landmarks *landmarks, const struct code *code) {
    landmarks->loader = code->object;
    EACH_SEGMENT(segment, &code->object->file, PT_LOAD) {
        if (segment->p_flags & PF_W) {
            landmarks->loader_data = code->bias + segment->p_vaddr;
            landmarks->loader_data_size = segment->p_memsz;
        }
    }
}

static uint64_t loader_base(pid_t pid) {
    Elf64_auxv_t entries[64] = {0};
    read_proc(pid, "auxv", (char *)entries, sizeof entries);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (entries[i].a_type == AT_BASE)
            return entries[i].a_un.a_val;
    return 0;
}

/* With dlmopen there are more copies of libc. The program's own was mapped first, so is highest. */
static enum cause find_libraries(struct landmarks *landmarks, pid_t pid) {
    uint64_t base = loader_base(pid);
    const struct space *space = &landmarks->space;
    for (const struct code *code = space->items; code < space->items + space->count; code++) {
        const char *name = code->object ? file_name(code->object) : "";
        if (starts_with(name, "ld-musl") || !strcmp(name, "libc.so"))
            return CAUSE_MUSL;
        if (starts_with(name, "libc.so.6") || starts_with(name, "libc-2."))
            landmarks->libc = code->object;
        else if (starts_with(name, "libpthread"))
            landmarks->threads_library = code->object;
        else if (code->object && (base ? code->bias == base : starts_with(name, "ld-")))
            note_loader(landmarks, code);
    }
    if (!landmarks->libc || !landmarks->loader) /* the loader may not have got so far yet */
        return base || !space->count ? TRY_AGAIN : CAUSE_STATIC;
    return CAUSE_NONE;
}

enum cause landmarks_init(struct landmarks *landmarks, const struct hold *hold) {
    *landmarks = (struct landmarks){0};
    if (procfs_runs_other_abi(hold->live))
        return CAUSE_NOT_PORTED;
    struct space *space = &landmarks->space;
    space_read(space, hold->live);
    enum cause cause = find_libraries(landmarks, hold->live);
    for (const struct code *code = space->items; !cause && code < space->items + space->count;
         code++) {
        if (!code->object || *code->object->path != '/')
            continue;
        read_symbols(landmarks, code);
        /* These two stay mapped. */
        if (!landmarks->cave &&
            (code->object == landmarks->libc || code->object == landmarks->loader))
            look_for_cave(landmarks, code);
    }
    for (size_t i = 0; !cause && !landmarks->cave && i < space->count; i++)
        if (space->items[i].object && *space->items[i].object->path == '/')
            look_for_cave(landmarks, &space->items[i]);
    bool is_whole =
        landmarks->dlopen && landmarks->errno_location && landmarks->syscall && landmarks->cave;
    return cause || is_whole ? cause : CAUSE_CANNOT_LOAD;
}

void landmarks_deinit(struct landmarks *landmarks) {
    space_deinit(&landmarks->space);
    free(landmarks->forbidden.entries);
    free(landmarks->lock_free.entries);
    free(landmarks->allocators.entries);
}
