/* Code objects: their names, and the line of each instruction. */
#include "python.h"

#define WORD sizeof(uintptr_t)
#define UNIT_BYTES 2
#define LONGEST_CODE_HEAD 256
#define LONGEST_TABLE (1u << 28)
#define REPLACEMENT 0xfffd

bool python_read_code(const struct python *python, struct python_memory *memory, uintptr_t address,
                      struct python_code *code) {
    const struct python_layout *layout = &python->layout;
    union {
        uintptr_t words[LONGEST_CODE_HEAD / WORD];
        int32_t numbers[LONGEST_CODE_HEAD / sizeof(int32_t)];
    } head;
    size_t size = MAX(layout->code_bytecode, layout->code_lines + WORD);
    if (address % WORD || size > sizeof head || !memory->read(memory, address, &head, size) ||
        head.words[layout->object_type / WORD] != python->code_type)
        return false;
    *code = (struct python_code){
        .file = head.words[layout->code_file / WORD],
        .name = head.words[layout->code_name / WORD],
        .lines = head.words[layout->code_lines / WORD],
        .first_line = head.numbers[layout->code_first_line / sizeof(int32_t)],
    };
    if (layout->code_bytecode) {
        code->units = head.words[layout->object_bytes / WORD];
        code->first_traceable = head.numbers[layout->code_first_traceable / sizeof(int32_t)];
    }
    return true;
}

uintptr_t python_bytecode(const struct python *python, struct python_memory *memory,
                          const struct python_frame *frame, const struct python_code *code,
                          size_t *units) {
    const struct python_layout *layout = &python->layout;
    if (!layout->code_bytecode) { /* in 3.10 they are in a bytes object */
        uintptr_t bytes = python_word(memory, frame->code + layout->code_file - 7 * WORD);
        *units = python_word(memory, bytes + layout->object_bytes) / UNIT_BYTES;
        return bytes + layout->object_bytes + 2 * WORD;
    }
    *units = code->units;
    if (!frame->copy)
        return frame->code + layout->code_bytecode;
    uintptr_t copies = python_word(memory, frame->code + layout->code_copies);
    return python_word(memory, copies + (1 + frame->copy) * WORD);
}

long python_instruction(const struct python *python, struct python_memory *memory,
                        const struct python_frame *frame, const struct python_code *code) {
    const struct python_layout *layout = &python->layout;
    if (!layout->code_bytecode)
        return MAX((long)frame->place, 0);
    size_t units;
    uintptr_t bytecode = python_bytecode(python, memory, frame, code, &units);
    long index = (long)(frame->place - bytecode) / UNIT_BYTES;
    if (index < -1 || index > (long)units)
        return PYTHON_ASTRAY;
    return index < code->first_traceable && !frame->is_generator ? PYTHON_NOT_BEGUN : MAX(index, 0);
}

struct table_reader {
    struct python_memory *memory;
    uintptr_t data;
    size_t size, offset;
    size_t held_from, held_until;
    bool has_failed;
    uint8_t held[128];
};

/* Past the end it gives what looks like the start of an entry, which ends every loop. */
static uint8_t peek(struct table_reader *in) {
    if (in->offset >= in->size || in->has_failed)
        return 0x80;
    if (in->offset >= in->held_until) {
        in->held_from = in->offset;
        in->held_until = MIN(in->offset + sizeof in->held, in->size);
        in->has_failed = !in->memory->read(in->memory, in->data + in->offset, in->held,
                                           in->held_until - in->offset);
    }
    return in->has_failed ? 0x80 : in->held[in->offset - in->held_from];
}

static uint8_t take(struct table_reader *in) {
    uint8_t byte = peek(in);
    in->offset++;
    return byte;
}

struct entry {
    long instructions;
    int32_t line_change;
    bool has_line;
};

static struct entry take_pair(struct table_reader *in) {
    uint8_t bytes = take(in);
    int8_t change = take(in);
    return (struct entry){bytes / UNIT_BYTES, change == INT8_MIN ? 0 : change, change != INT8_MIN};
}

/* As CPython's InternalDocs/code_objects.md has it. */
static struct entry take_location(struct table_reader *in) {
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NONE = 15, MORE = 0x40 };
    uint8_t first = take(in), form = first >> 3 & 15;
    struct entry entry = {(first & 7) + 1, 0, form != NONE};
    if (form == NO_COLUMNS || form == LONG) {
        uint32_t number = 0;
        for (unsigned shift = 0, byte = MORE; byte & MORE && shift < 32; shift += 6)
            number |= ((byte = take(in)) & (MORE - 1)) << shift;
        entry.line_change = number & 1 ? -(int32_t)(number >> 1) : (int32_t)(number >> 1);
    } else if (form >= ONE_LINE && form != NONE) {
        entry.line_change = form - ONE_LINE;
    }
    while (!(peek(in) & 0x80))
        in->offset++;
    return entry;
}

int32_t python_line(const struct python *python, struct python_memory *memory,
                    const struct python_code *code, long instruction, struct python_lines *lines) {
    uintptr_t head = code->lines + python->layout.object_bytes;
    struct table_reader in = {memory, .data = head + 2 * WORD};
    if (!memory->read(memory, head, &in.size, sizeof in.size) || in.size > LONGEST_TABLE)
        return -1;
    if (lines->table != code->lines || lines->instruction > instruction)
        *lines = (struct python_lines){.table = code->lines};
    for (in.offset = lines->offset; in.offset < in.size; lines->offset = in.offset) {
        struct entry entry = python->minor == 10 ? take_pair(&in) : take_location(&in);
        uint32_t line = lines->line + entry.line_change;
        if (in.has_failed)
            return -1;
        if (instruction < lines->instruction + entry.instructions)
            return entry.has_line ? MAX((int32_t)(code->first_line + line), 0) : 0;
        lines->instruction += entry.instructions;
        lines->line = line;
    }
    return 0;
}

static size_t encode(uint32_t character, uint8_t bytes[4]) {
    bool is_escaped = character >= 0xdc80 && character <= 0xdcff;
    if (is_escaped || (character && character < 0x80)) {
        *bytes = character;
        return 1;
    }
    if (!character || character >> 11 == 0xd800 >> 11 || character > 0x10ffff)
        character = REPLACEMENT;
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size; --i; character >>= 6)
        bytes[i] = 0x80 | (character & 0x3f);
    *bytes = 0xff00 >> size | character;
    return size;
}

struct characters {
    uintptr_t data, count;
    unsigned width;
};

static bool find_characters(const struct python *python, struct python_memory *memory,
                            uintptr_t address, struct characters *found) {
    enum { WIDTH_MASK = 7, COMPACT = 8, ASCII = 16 };
    const struct python_layout *layout = &python->layout;
    struct {
        uintptr_t length, hash;
        uint32_t flags;
    } head;
    if (!memory->read(memory, address + layout->object_bytes, &head, sizeof head))
        return false;
    unsigned flags = head.flags >> layout->text_flags_shift, width = flags & WIDTH_MASK;
    uintptr_t data = !(flags & COMPACT) ? python_word(memory, address + layout->text_compact_bytes)
                     : flags & ASCII    ? address + layout->text_ascii_bytes
                                        : address + layout->text_compact_bytes;
    *found = (struct characters){data, head.length, width};
    return width == 1 || width == 2 || width == 4;
}

uintptr_t python_text_data(const struct python *python, struct python_memory *memory,
                           uintptr_t address, size_t *size) {
    struct characters found = {0};
    bool is_text = find_characters(python, memory, address, &found);
    *size = found.count * found.width;
    return is_text ? found.data : 0;
}

bool python_read_text(const struct python *python, struct python_memory *memory, uintptr_t address,
                      char *text, size_t room) {
    struct characters found;
    if (!find_characters(python, memory, address, &found))
        return false;
    unsigned width = found.width;
    union {
        uint8_t narrow[128];
        uint16_t half[64];
        uint32_t wide[32];
    } piece;
    size_t used = 0, per_piece = sizeof piece / width;
    for (size_t i = 0; i < found.count; i++) {
        size_t at = i % per_piece;
        if (!at && !memory->read(memory, found.data + i * width, &piece,
                                 MIN(found.count - i, per_piece) * width))
            return false;
        uint8_t bytes[4];
        size_t size = encode(width == 1   ? piece.narrow[at]
                             : width == 2 ? piece.half[at]
                                          : piece.wide[at],
                             bytes);
        if (used + size >= room)
            break;
        for (size_t j = 0; j < size; j++)
            text[used++] = bytes[j];
    }
    text[used] = 0;
    return true;
}
