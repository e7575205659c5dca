#include "codes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "output/python_names.h"
#include "reading.h"

#define WORD sizeof(uintptr_t)
#define LONGEST_HEAD 256
#define MOST_UNITS (1u << 22)
#define COMPARED_BYTES 256u
#define BATCH 64
#define UNITS_PER_MARK 1024

enum { LINES, NAME, FILE_NAME, EXCERPTS };

/* The bytes of the process at one address, as a python_memory. */
struct window {
    struct python_memory memory;
    struct excerpt excerpt;
};

static bool read_window(struct python_memory *memory, uintptr_t address, void *bytes, size_t size) {
    const struct excerpt *excerpt = &((struct window *)memory)->excerpt;
    uintptr_t offset = address - excerpt->address;
    return offset <= excerpt->size && size <= excerpt->size - offset &&
           memcpy(bytes, excerpt->bytes + offset, size);
}

static bool take_excerpt(struct python_memory *memory, struct excerpt *excerpt, uintptr_t address,
                         size_t size) {
    *excerpt = (struct excerpt){address, size, allocate(size + 1)};
    return memory->read(memory, address, excerpt->bytes, size);
}

static bool take_text(const struct python *python, struct python_memory *memory, uintptr_t address,
                      size_t room, char **text, struct excerpt *excerpt) {
    const struct python_layout *layout = &python->layout;
    char buffer[PYTHON_FILE_BYTES];
    if (!python_read_text(python, memory, address, buffer, room))
        return false;
    *text = copy_string(buffer);
    size_t size;
    uintptr_t data = python_text_data(python, memory, address, &size);
    size_t skipped = size - MIN(size, COMPARED_BYTES); /* paths differ at their ends */
    bool is_inline = data == address + layout->text_ascii_bytes;
    return take_excerpt(memory, excerpt, data + skipped, size - skipped + is_inline);
}

static void free_copy(struct code_copy *code) {
    for (size_t i = 0; i < EXCERPTS; i++)
        free(code->excerpts[i].bytes);
    free(code->file);
    free(code->name);
    free(code->locations);
    free(code->marks);
    free(code);
}

static bool fill(const struct code_source *source, const struct python_frame *frame,
                 struct code_copy *code) {
    static struct reading reading;
    const struct python *python = source->python;
    struct python_memory *memory = &reading.memory;
    reading_begin(&reading, source->tid, NULL);
    if (!python_read_code(python, memory, frame->code, &code->head))
        return false;
    code->bytecode = python_bytecode(python, memory, frame, &code->head, &code->units);
    uintptr_t table = code->head.lines + python->layout.object_bytes;
    size_t table_bytes = python_word(memory, table);
    return code->units <= MOST_UNITS && table_bytes <= 4 * MOST_UNITS &&
           take_excerpt(memory, &code->excerpts[LINES], table, 2 * WORD + table_bytes) &&
           take_text(python, memory, code->head.name, PYTHON_NAME_BYTES, &code->name,
                     &code->excerpts[NAME]) &&
           take_text(python, memory, code->head.file, PYTHON_FILE_BYTES, &code->file,
                     &code->excerpts[FILE_NAME]);
}

static uint64_t key_of(const struct python_frame *frame) {
    return hash_step(hash_step(1, frame->code), frame->copy) | 1;
}

static struct code_copy *known(const struct codes *codes, const struct python_frame *frame) {
    uint32_t number = id_map_find(&codes->by_address, key_of(frame));
    return number ? codes->items[number - 1] : NULL;
}

static size_t head_bytes(const struct python *python) {
    return MIN(MAX(python->layout.code_bytecode, python->layout.code_lines + WORD), LONGEST_HEAD);
}

/* A table's size and hash come first, and the hash may be worked out at any time. */
static struct excerpt compared(const struct code_copy *code, size_t which) {
    struct excerpt whole = code->excerpts[which];
    if (which != LINES)
        return whole;
    return (struct excerpt){whole.address + 2 * WORD, MIN(whole.size - 2 * WORD, COMPARED_BYTES),
                            whole.bytes + 2 * WORD};
}

static size_t list_pieces(const struct python *python, const struct code_copy *code,
                          struct iovec *pieces) {
    size_t size = head_bytes(python);
    pieces[0] = (struct iovec){(void *)code->address, size};
    for (size_t i = 0; i < EXCERPTS; i++) {
        struct excerpt excerpt = compared(code, i);
        pieces[1 + i] = (struct iovec){(void *)excerpt.address, excerpt.size};
        size += excerpt.size;
    }
    return size;
}

static bool is_same(const struct python *python, const struct code_copy *code, uint8_t *bytes) {
    struct window window = {{.read = read_window}, {code->address, head_bytes(python), bytes}};
    struct python_code head;
    if (!python_read_code(python, &window.memory, code->address, &head) ||
        memcmp(&head, &code->head, sizeof head))
        return false;
    /* In 3.10 the instructions are an object of their own, which alike code has elsewhere. */
    struct python_frame frame = {.code = code->address};
    if (!code->copy &&
        python_bytecode(python, &window.memory, &frame, &head, &(size_t){0}) != code->bytecode)
        return false;
    bytes += head_bytes(python);
    for (size_t i = 0; i < EXCERPTS; i++) {
        struct excerpt excerpt = compared(code, i);
        if (memcmp(bytes, excerpt.bytes, excerpt.size))
            return false;
        bytes += excerpt.size;
    }
    return true;
}

/* Returns how many it has dealt with, since a read ends at the first piece that is not mapped. */
static size_t check_batch(const struct code_source *source, struct code_copy **batch,
                          size_t count) {
    static uint8_t bytes[BATCH * (LONGEST_HEAD + EXCERPTS * (COMPARED_BYTES + 1))];
    struct iovec here = {bytes, 0}, there[BATCH * (1 + EXCERPTS)];
    size_t ends[BATCH];
    for (size_t i = 0; i < count; i++)
        ends[i] = here.iov_len += list_pieces(source->python, batch[i], there + i * (1 + EXCERPTS));
    ssize_t size = process_vm_readv(source->tid, &here, 1, there, count * (1 + EXCERPTS), 0);
    if (size < 0 && errno == ENOSYS) {
        size = 0;
        for (size_t i = 0; i < count * (1 + EXCERPTS); i++)
            size += read_memory(source->tid, (uintptr_t)there[i].iov_base, bytes + size,
                                there[i].iov_len);
    } else if (size < 0 && errno != EFAULT) {
        return count;
    }
    for (size_t i = 0; i < count; i++) {
        bool is_read = size >= (ssize_t)ends[i];
        batch[i]->is_stale =
            !is_read || !is_same(source->python, batch[i], bytes + (i ? ends[i - 1] : 0));
        if (!is_read)
            return i + 1;
    }
    return count;
}

void codes_check(const struct code_source *source, struct code_copy *const *copies, size_t count) {
    for (size_t next = 0; next < count;) {
        struct code_copy *batch[BATCH];
        size_t size = 0;
        for (; next < count && size < BATCH; next++) {
            struct code_copy *code = copies[next];
            if (code && !code->is_stale && code->checked != source->codes->round)
                (batch[size++] = code)->checked = source->codes->round;
        }
        for (size_t done = 0; done < size;)
            done += check_batch(source, batch + done, size - done);
    }
}

/* A freed object keeps its bytes, but for its count, which becomes 0 or a link of a free list. */
static bool is_alive(const struct code_source *source, uintptr_t object) {
    uintptr_t word, count = object + source->python->layout.object_type - WORD;
    if (source->python->is_free_threaded) /* its count is elsewhere */
        return true;
    return read_memory(source->tid, count, &word, sizeof word) && (uint32_t)word &&
           !(uint16_t)((uint64_t)word >> 32);
}

/* A copy takes several reads, between which the code may be freed and its strings used again. */
static bool is_of_one_piece(const struct code_source *source, struct code_copy *code) {
    if (!is_alive(source, code->address))
        return false;
    check_batch(source, &code, 1);
    return !code->is_stale;
}

static struct code_copy *learn(const struct code_source *source, const struct python_frame *frame) {
    struct codes *codes = source->codes;
    struct code_copy *code = allocate(sizeof *code);
    *code = (struct code_copy){frame->code, frame->copy, .checked = codes->round,
                               .is_successor = known(codes, frame), .learnt_at = now_ns()};
    if (!fill(source, frame, code) || !is_of_one_piece(source, code)) {
        free_copy(code);
        return NULL;
    }
    RESERVE(codes->items, codes->capacity, codes->count + 1);
    codes->items[codes->count++] = code;
    codes->bytes += code->excerpts[LINES].size + code->units * sizeof *code->locations;
    *id_map_slot(&codes->by_address, key_of(frame)) = codes->count;
    return code;
}

void codes_find(const struct code_source *source, const struct python_frame *frames, size_t count,
                struct code_copy **found) {
    for (size_t i = 0; i < count; i++)
        found[i] = known(source->codes, &frames[i]);
    codes_check(source, found, count);
    for (size_t i = 0; i < count; i++) {
        if (!found[i] || found[i]->is_stale) /* an inner frame may have led to a new copy */
            found[i] = known(source->codes, &frames[i]);
        if (!found[i] || found[i]->is_stale)
            found[i] = learn(source, &frames[i]);
    }
}

long code_instruction(const struct python *python, const struct code_copy *code,
                      const struct python_frame *frame) {
    struct python_frame shared = *frame;
    shared.place -= frame->copy ? code->bytecode - code->address - python->layout.code_bytecode : 0;
    shared.copy = 0;
    long instruction = python_instruction(python, NULL, &shared, &code->head);
    return instruction > (long)code->units ? PYTHON_ASTRAY : instruction;
}

static int32_t line_from(const struct python *python, const struct code_copy *code,
                         long instruction, struct python_lines *lines) {
    struct window window = {{.read = read_window}, code->excerpts[LINES]};
    return python_line(python, &window.memory, &code->head, instruction, lines);
}

/* Without them, each sample in a very long function would go through most of its table. */
static void set_marks(const struct python *python, struct code_copy *code) {
    size_t last = code->units / UNITS_PER_MARK;
    code->marks = allocate((last + 1) * sizeof *code->marks);
    for (size_t i = 1; i <= last; i++) {
        code->marks[i] = code->marks[i - 1];
        line_from(python, code, i * UNITS_PER_MARK, &code->marks[i]);
    }
}

uint32_t code_location(const struct python *python, struct code_copy *code, long instruction) {
    if (!code->locations) {
        code->function = python_function_id(code->file, code->name, code->head.first_line);
        code->locations = allocate((code->units + 1) * sizeof *code->locations);
        set_marks(python, code);
    }
    if (instruction < 0)
        return python_location(code->function, 0);
    if (!code->locations[instruction]) {
        struct python_lines lines = code->marks[instruction / UNITS_PER_MARK];
        int32_t line = line_from(python, code, instruction, &lines);
        code->locations[instruction] = python_location(code->function, MAX(line, 0));
    }
    return code->locations[instruction];
}

void codes_clear(struct codes *codes) {
    for (size_t i = 0; i < codes->count; i++)
        free_copy(codes->items[i]);
    free(codes->items);
    free(codes->by_address.entries);
    *codes = (struct codes){0};
}
