#include "interpreters.h"

#include <errno.h>
#include <string.h>

#include "output/python_names.h"

static const char *const wanted[] = {"_PyEval_EvalFrameDefault",
                                     PYTHON_MARK,
                                     "_PyRuntime",
                                     "PyCode_Type",
                                     "Py_Version",
                                     "Py_NewRef"};
enum { LOOP, MARK };

struct examined {
    bool is_examined, has_symbols, is_sorted, is_library;
    uint64_t symbols[COUNT_OF(wanted)], loop_size;
    struct interpreter_file *file;
};

/* The result lasts until the next call. */
static struct examined *entry_of(const struct object *object) {
    static struct examined *entries;
    static size_t capacity;
    RESERVE(entries, capacity, object->number + 1ul);
    return &entries[object->number];
}

static void note_symbol(const char *name, const Elf64_Sym *symbol, void *context) {
    struct examined *entry = context;
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (entry->symbols[i] || strcmp(name, wanted[i]))
            continue;
        entry->symbols[i] = symbol->st_value;
        entry->loop_size = i == LOOP ? symbol->st_size : entry->loop_size;
    }
}

static struct examined *with_symbols(const struct object *object) {
    struct examined *entry = entry_of(object);
    if (!entry->has_symbols)
        elf_file_each_symbol(&object->file, false, note_symbol, entry);
    if (!entry->has_symbols && !entry->symbols[MARK])
        elf_file_each_symbol(&object->file, true, note_symbol, entry);
    entry->has_symbols = true;
    return entry;
}

/* Two quick tests spare other programs the reading of their symbols. */
static struct interpreter_file *examine(struct object *object) {
    struct examined *entry = entry_of(object);
    if (entry->is_examined)
        return entry->file;
    entry->is_examined = true;
    if (!object->file.segments ||
        !(elf_file_may_export(&object->file, PYTHON_MARK) ||
          elf_file_section(&object->file, ".PyRuntime").sh_size) ||
        !with_symbols(object)->symbols[MARK])
        return NULL;
    entry->file = allocate(sizeof *entry->file);
    entry->file->object = object;
    entry->file->loop[0].start = entry->symbols[LOOP] & ~(uint64_t)CODE_MODE_BIT;
    entry->file->loop[0].size = entry->loop_size;
    return entry->file;
}

/* libc can be run too, and lies below the program if the stack has no limit. */
static bool is_program(const struct object *object) {
    EACH_SEGMENT(loader, &object->file, PT_INTERP) {
        struct examined *entry = entry_of(object);
        if (!entry->is_sorted)
            entry->is_library = elf_file_has_soname(&object->file);
        entry->is_sorted = true;
        return !entry->is_library;
    }
    return false;
}

struct interpreter interpreter_find(const struct space *space) {
    struct interpreter found = {0};
    for (const struct code *code = space->items; code < space->items + space->count; code++) {
        if (!code->object)
            continue;
        if (!found.program && is_program(code->object)) {
            found.program = code->object;
            found.program_bias = code->bias;
        }
        /* An extension may bring in a libpython, whose symbols the program's own override. */
        bool may_serve = !found.file || code->object == found.program;
        struct interpreter_file *file = may_serve ? examine(code->object) : NULL;
        if (file && file != found.file) {
            found.file = file;
            found.bias = code->bias;
        }
    }
    return found;
}

static uintptr_t look_up(const char *name, void *context) {
    const struct interpreter *interpreter = context;
    for (size_t i = MARK; i < COUNT_OF(wanted); i++) {
        if (strcmp(name, wanted[i]))
            continue;
        uint64_t own = with_symbols(interpreter->file->object)->symbols[i];
        uint64_t copy = interpreter->program ? with_symbols(interpreter->program)->symbols[i] : 0;
        return !own ? 0 : copy ? copy + interpreter->program_bias : own + interpreter->bias;
    }
    return 0;
}

struct source {
    struct python_memory memory;
    const struct interpreter *interpreter;
    pid_t tid;
};

static bool read_process(struct python_memory *memory, uintptr_t address, void *bytes,
                         size_t size) {
    return read_memory(((struct source *)memory)->tid, address, bytes, size) == size;
}

static bool read_binary(struct python_memory *memory, uintptr_t address, void *bytes, size_t size) {
    const struct interpreter *interpreter = ((struct source *)memory)->interpreter;
    return elf_file_read(&interpreter->file->object->file, address - interpreter->bias, bytes,
                         size) == size;
}

/* The process may have ended since its sample, or begun another program. */
static enum description check_presence(struct source *source) {
    const struct interpreter *interpreter = source->interpreter;
    uintptr_t mark = entry_of(interpreter->file->object)->symbols[MARK] + interpreter->bias;
    uint8_t live[16], filed[sizeof live];
    errno = 0;
    if (!read_process(&source->memory, mark, live, sizeof live))
        return errno == EPERM || errno == EACCES ? DESCRIPTION_DENIED : DESCRIPTION_GONE;
    return read_binary(&source->memory, mark, filed, sizeof filed) &&
                   memcmp(live + 8, filed + 8, 8) /* a probe may have replaced the first bytes */
               ? DESCRIPTION_GONE
               : DESCRIBED;
}

enum description interpreter_describe(const struct interpreter *interpreter, pid_t tid,
                                      bool is_running, struct python *python) {
    struct object *object = interpreter->file->object;
    struct source source = {{.read = read_process}, interpreter, tid};
    enum python_problem problem =
        python_describe(python, &source.memory, look_up, (void *)interpreter);
    enum description result = check_presence(&source);
    if (result != DESCRIBED) { /* the file can still tell its version */
        struct interpreter alone = {interpreter->file, .bias = interpreter->bias};
        source.memory.read = read_binary;
        problem = python_describe(python, &source.memory, look_up, &alone);
        problem = problem == PYTHON_VERSION ? problem : PYTHON_READABLE;
    }
    if (elf_file_word(&object->file) != sizeof(uintptr_t))
        problem = PYTHON_BUILD;
    if (is_running) {
        object_load(object);
        python_tell_interpreter(object->binary, python->version, problem);
    }
    return problem ? DESCRIPTION_UNKNOWN : result;
}

/* A part that was split off a function has that function's frame from its first instruction. */
static bool is_split_part(const struct object *object, uint64_t address, struct cfi_row *row) {
    struct cfi_row first;
    return object_find_row(object, address, row) == CFI_FOUND &&
           object_find_row(object, row->function, &first) == CFI_FOUND &&
           first.state.cfa.value == row->state.cfa.value &&
           first.state.cfa_offset == row->state.cfa_offset;
}

bool interpreter_is_loop(struct interpreter_file *file, const struct trail_frame *frame) {
    if (frame->object != file->object)
        return false;
    uintptr_t bytes = frame[1].sp - frame->sp;
    size_t part = 0;
    for (; part < COUNT_OF(file->loop) && file->loop[part].size; part++) {
        if (frame->address - file->loop[part].start < file->loop[part].size) {
            file->loop_frame_bytes = frame->is_interrupted ? file->loop_frame_bytes : bytes;
            return true;
        }
    }
    struct cfi_row row;
    /* Until the loop has been met its size is 0, and so is that of a leaf on ARM. */
    if (!bytes || bytes != file->loop_frame_bytes || part == COUNT_OF(file->loop) ||
        !is_split_part(file->object, frame->address, &row))
        return false;
    file->loop[part].start = row.function;
    file->loop[part].size = row.size;
    return true;
}
