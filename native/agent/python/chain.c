#include "chain.h"

#include "base/arena.h"
#include "image/channel.h"
#include "image/image.h"

#define FIRST_CAPACITY 64
#define FUNCTION_SLOTS (1u << 16)
#define MOST_PROBES 16
#define NOT_SHOWN 1

/* The functions that the image's log has. One that is not found here gets a second record. */
struct python_functions {
    struct function_entry {
        uint64_t hash WIDE_ALIGNED;
        uint32_t offset; /* is stored last */
        uint32_t is_taken;
    } entries[FUNCTION_SLOTS];
};

uint64_t chain_epoch(void) {
    return (uint64_t)LOAD(interpreter_code_generation) << 32 | PEEK(image->ticket);
}

static uint32_t write_function(const struct chain *chain, int32_t first_line) {
    size_t file = strlen(chain->file) + 1, name = strlen(chain->name) + 1;
    uint32_t offset;
    struct function_record *record =
        channel_claim(ALIGN_UP(sizeof *record + file + name, 8), &offset);
    if (!record)
        return 0;
    record->first_line = first_line;
    memcpy(record->text, chain->file, file);
    memcpy(record->text + file, chain->name, name);
    channel_commit(&record->header, RECORD_FUNCTION);
    return offset;
}

/* The offset of the record for the chain's `file` and `name`, or 0. */
static uint32_t record_for(const struct chain *chain, int32_t first_line) {
    uint64_t hash = hash_bytes(first_line + 1ull, chain->file, strlen(chain->file) + 1);
    hash = hash_bytes(hash, chain->name, strlen(chain->name));
    if (!LOAD(image->python_functions))
        (void)SWAP_IF(image->python_functions, NULL, arena_take(sizeof(struct python_functions)));
    struct python_functions *known = LOAD(image->python_functions);
    for (size_t i = 0; known && i < MOST_PROBES; i++) {
        struct function_entry *entry = &known->entries[(hash + i) % FUNCTION_SLOTS];
        if (LOAD(entry->offset) && entry->hash == hash)
            return entry->offset;
        if (SWAP_IF(entry->is_taken, 0, 1)) {
            entry->hash = hash;
            STORE(entry->offset, write_function(chain, first_line));
            return entry->offset;
        }
    }
    return write_function(chain, first_line);
}

static struct naming *naming_for(struct chain *chain, uintptr_t code, uintptr_t place,
                                 uint64_t *key) {
    *key = hash_step(hash_step(hash_step(1, chain->epoch), code), place);
    return &chain->names[*key % CHAIN_NAMES];
}

/* Its frame, without a line, or 0. */
static uint64_t name_function(struct chain *chain, const struct python *python,
                              struct python_memory *memory, uintptr_t address,
                              const struct python_code *code) {
    uint64_t key;
    struct naming *naming = naming_for(chain, address, UINTPTR_MAX / 2, &key);
    if (naming->key == key)
        return naming->frame;
    if (!python_read_text(python, memory, code->file, chain->file, sizeof chain->file) ||
        !python_read_text(python, memory, code->name, chain->name, sizeof chain->name))
        return 0;
    uint64_t offset = record_for(chain, code->first_line);
    if (!offset)
        return 0;
    *naming = (struct naming){key, FRAME_PYTHON | offset / 8 << FRAME_LINE_BITS};
    return naming->frame;
}

/* Or NOT_SHOWN, or 0 if it is no frame at all. */
static NOINLINE uint64_t name_frame(struct chain *chain, const struct python *python,
                                    struct python_memory *memory,
                                    const struct python_frame *frame) {
    struct python_code code;
    if (!python_read_code(python, memory, frame->code, &code))
        return 0;
    interpreter_watch_code(frame->code);
    long instruction = python_instruction(python, memory, frame, &code);
    if (instruction < 0)
        return instruction == PYTHON_NOT_BEGUN ? NOT_SHOWN : 0;
    int32_t line = python_line(python, memory, &code, instruction, &chain->lines);
    uint64_t function = line < 0 ? 0 : name_function(chain, python, memory, frame->code, &code);
    return function && !(line >> FRAME_LINE_BITS) ? function | line : function;
}

static size_t tables_size(size_t capacity) {
    return capacity * (sizeof(struct link) + sizeof(struct python_frame));
}

static bool grow(struct chain *chain) {
    size_t capacity = MAX(FIRST_CAPACITY, 4 * chain->capacity);
    struct link *links = capacity <= STACK_MAX_FRAMES ? arena_take(tables_size(capacity)) : NULL;
    if (!links)
        return false;
    arena_discard(chain->links, tables_size(chain->capacity));
    chain->links = links;
    chain->frames = (struct python_frame *)(links + capacity);
    chain->capacity = capacity;
    return true;
}

void chain_read(struct chain *chain, const struct interpreter *interpreter,
                struct python_memory *memory, uintptr_t state) {
    const struct python *python = &interpreter->python;
    struct python_top top;
    size_t count;
    chain->count = 0;
    chain->end = PYTHON_WHOLE;
    if (!state || !python_read_top(python, memory, state, &top))
        return;
    do
        count =
            python_read_frames(python, memory, top, chain->frames, chain->capacity, &chain->end);
    while (chain->end == PYTHON_CUT && grow(chain));
    if (chain->epoch != chain_epoch()) {
        chain->epoch = chain_epoch();
        chain->lines = (struct python_lines){0};
    }
    for (const struct python_frame *frame = chain->frames; count--; frame++) {
        uint64_t key;
        struct naming *naming = naming_for(chain, frame->code, frame->place, &key);
        uint64_t named =
            naming->key == key ? naming->frame : name_frame(chain, python, memory, frame);
        if (!named) {
            chain->end = PYTHON_TORN;
            return;
        }
        *naming = (struct naming){key, named};
        if (named != NOT_SHOWN)
            chain->links[chain->count++] = (struct link){named, frame->anchor};
    }
}
