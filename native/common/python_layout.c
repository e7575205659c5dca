/* From 3.13 the interpreter has a table of its own offsets. For the versions before, the structures
 * here repeat the shape of CPython's as far as the last field that is read. */
#include "python.h"

#define WORD sizeof(uintptr_t)
#define OLDEST 10
#define NEWEST 15
#define RELEASE_CANDIDATE 0xc

typedef uintptr_t word;

struct gil {
    word interval, holder;
    int locked;
    word switches;
    int64_t condition;
};

#define RUNTIME(name, flag_count)    \
    struct name {                    \
        int flags[flag_count];       \
        word finalizing;             \
        struct {                     \
            word lock, first, main;  \
            int64_t next_id;         \
        } interpreters;              \
        word registry_to_atexit[35]; \
        int atexit_count;            \
        struct {                     \
            int signals;             \
            struct gil gil;          \
        } eval;                      \
    }
RUNTIME(runtime_310, 4);
RUNTIME(runtime_311, 5);

struct interpreter_311 {
    word next;
    struct {
        uint64_t next_id;
        word first;
    } threads;
};

struct interpreter_312 {
    word next;
    int64_t ids[2];
    int needs_id;
    word lock;
    int flags[2];
    uint64_t versions[2];
    struct {
        uint64_t next_id;
        word first, count, stack_size;
    } threads;
    word runtime, finalizing;
    struct {
        word trash;
        int flags[3];
        struct {
            word links[2];
            int counts[2];
        } generations[4]; /* one is further on */
        word youngest, statistics[9];
        int is_collecting;
        word rest[4];
    } collector;
    word sys, builtins;
    int eval_flags[3];
    word gil;
};

struct thread_310 {
    word links[3], frame;
    int counts[4];
    word cframe, hooks_to_dict[13];
    int holds;
    word exception, pthread;
};

#define THREAD(name, words)                \
    struct name {                          \
        word links[3];                     \
        int counts[7];                     \
        word cframe, hooks_to_dict[words]; \
        int holds;                         \
        word exception, pthread;           \
    }
THREAD(thread_311, 9);
THREAD(thread_312, 7);

struct frame_310 {
    word head[3], previous, code, scopes[5];
    int depth;
    char flags[2];
    word generator;
    int instruction;
};

struct code_310 {
    word head[2];
    int counts[6], first_line;
    word tuples[7], file, name, lines;
};

struct code_311 {
    word head[3], tuples[3];
    int counts[6], first_line, more_counts[5];
    word locals[2], file, short_name, name, lines, caches[3];
    int first_traceable;
    word extra;
    char bytecode[];
};

struct code_312 {
    word head[3], tuples[3];
    int counts[5], first_line, more_counts[6];
    word locals[2], file, short_name, name, lines, caches[2];
    uint64_t instrumentation;
    word monitoring;
    int first_traceable;
    word extra;
    char bytecode[];
};

#define AT(type, member) offsetof(struct type, member)
#define RUNTIME_OF(type) \
    .runtime_finalizing = AT(type, finalizing), .runtime_interpreters = AT(type, interpreters.first)
#define THREAD_OF(type)                                                                     \
    .thread_next = WORD, .thread_interpreter = 2 * WORD, .thread_cframe = AT(type, cframe), \
    .thread_pthread = AT(type, pthread)
#define CODE_OF(type)                                                                        \
    .code_file = AT(type, file), .code_name = AT(type, name), .code_lines = AT(type, lines), \
    .code_first_line = AT(type, first_line)

static const struct python_layout fixed_layouts[] = {
    {
        RUNTIME_OF(runtime_310),
        .runtime_gil = AT(runtime_310, eval.gil),
        .interpreter_threads = WORD,
        THREAD_OF(thread_310),
        .thread_frame = AT(thread_310, frame),
        .cframe_previous = WORD,
        .frame_previous = AT(frame_310, previous),
        .frame_code = AT(frame_310, code),
        .frame_place = AT(frame_310, instruction),
        .frame_bytes = AT(frame_310, instruction) + sizeof(int),
        CODE_OF(code_310),
    },
    {
        RUNTIME_OF(runtime_311),
        .runtime_gil = AT(runtime_311, eval.gil),
        .interpreter_threads = AT(interpreter_311, threads.first),
        THREAD_OF(thread_311),
        .cframe_frame = WORD,
        .cframe_previous = 2 * WORD,
        .frame_code = 4 * WORD,
        .frame_previous = 6 * WORD,
        .frame_place = 7 * WORD,
        .frame_owner = 8 * WORD + 5,
        CODE_OF(code_311),
        .code_bytecode = AT(code_311, bytecode),
    },
    {
        RUNTIME_OF(runtime_311),
        .interpreter_threads = AT(interpreter_312, threads.first),
        .interpreter_gil = AT(interpreter_312, gil),
        THREAD_OF(thread_312),
        .cframe_previous = WORD,
        .frame_previous = WORD,
        .frame_place = 7 * WORD,
        .frame_owner = 8 * WORD + 6,
        CODE_OF(code_312),
        .code_bytecode = AT(code_312, bytecode),
    },
};

/* _Py_DebugOffsets is a row of 64-bit numbers. These are where each structure's part begins. */
static const struct parts {
    uint8_t thread, frame, code, object;
} table_parts[] = {{19, 28, 34, 44}, {22, 31, 39, 50}, {22, 39, 47, 58}};

static bool read_own_table(struct python *python, struct python_memory *memory) {
    enum { COOKIE, VERSION, FREE_THREADED, RUNTIME, INTERPRETER = 6, LONGEST = 60 };
    uint64_t table[LONGEST];
    if (!memory->read(memory, python->runtime, table, sizeof table) ||
        table[COOKIE] != 0x7970677562656478 /* "xdebugpy" */ || table[VERSION] != python->version)
        return false;
    struct parts parts = table_parts[python->minor - 13];
    const uint64_t *thread = table + parts.thread, *frame = table + parts.frame;
    const uint64_t *code = table + parts.code, *object = table + parts.object;
    bool from_314 = python->minor >= 14, from_315 = python->minor >= 15;
    python->is_free_threaded = table[FREE_THREADED];
    bool has_copies = from_314 && python->is_free_threaded;
    python->layout = (struct python_layout){
        .runtime_finalizing = table[RUNTIME + 1],
        .runtime_interpreters = table[RUNTIME + 2],
        .interpreter_next = table[INTERPRETER + 2],
        .interpreter_threads = table[INTERPRETER + 3],
        .interpreter_gil = table[INTERPRETER + 8 + from_314],
        .thread_next = thread[2],
        .thread_interpreter = thread[3],
        .thread_frame = thread[4],
        .thread_base = from_315 ? thread[5] : 0,
        .thread_pthread = thread[from_315 ? 8 : 5],
        .frame_previous = frame[1],
        .frame_code = frame[2],
        .frame_place = frame[3],
        .frame_owner = frame[5],
        .frame_copy = has_copies ? frame[7] : 0,
        .code_file = code[1],
        .code_name = code[3],
        .code_lines = code[4],
        .code_first_line = code[5],
        .code_bytecode = code[9],
        .code_copies = has_copies ? code[10] : 0,
        .object_bytes = object[0],
        .object_type = object[1],
    };
    return true;
}

static void derive_the_rest(struct python *python) {
    struct python_layout *layout = &python->layout;
    bool has_wide_texts = python->minor < 12;
    size_t gil_head = python->is_free_threaded ? WORD : 0;
    layout->gil_holder = gil_head + AT(gil, holder);
    layout->gil_locked = gil_head + AT(gil, locked);
    if (python->minor < 13) {
        layout->object_type = WORD;
        layout->object_bytes = 2 * WORD;
    }
    if (python->minor > 10) {
        layout->frame_bytes = layout->frame_owner + 1;
        layout->code_first_traceable = layout->code_bytecode - (layout->code_copies ? 3 : 2) * WORD;
    }
    layout->text_ascii_bytes = layout->object_bytes + (3 + has_wide_texts) * WORD;
    layout->text_compact_bytes = layout->text_ascii_bytes + (2 + has_wide_texts) * WORD;
    layout->text_flags_shift = python->is_free_threaded && python->minor >= 14 ? 8 : 2;
}

uintptr_t python_word(struct python_memory *memory, uintptr_t address) {
    uintptr_t value;
    return memory->read(memory, address, &value, sizeof value) ? value : 0;
}

/* The type of `type` is itself. A build that traces references has longer heads. */
static bool has_known_heads(const struct python *python, struct python_memory *memory) {
    uintptr_t type = python_word(memory, python->code_type + python->layout.object_type);
    return type && python_word(memory, type + python->layout.object_type) == type;
}

enum python_problem python_describe(struct python *python, struct python_memory *memory,
                                    python_lookup *lookup, void *context) {
    *python = (struct python){.runtime = lookup("_PyRuntime", context),
                              .code_type = lookup("PyCode_Type", context)};
    uintptr_t version = lookup("Py_Version", context);
    if (version)
        python->version = python_word(memory, version);
    else if (lookup("Py_NewRef", context)) /* which is one version older */
        python->version = 0x030a00f0;
    python->minor = python->version >> 16;
    if (python->version >> 24 != 3 || python->minor < OLDEST || python->minor > NEWEST ||
        (python->version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return PYTHON_VERSION;
    if (python->minor < 13)
        python->layout = fixed_layouts[python->minor - OLDEST];
    else if (!read_own_table(python, memory))
        return PYTHON_BUILD;
    derive_the_rest(python);
    return python->runtime && has_known_heads(python, memory) ? PYTHON_READABLE : PYTHON_BUILD;
}
