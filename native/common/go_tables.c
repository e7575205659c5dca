#include "go_tables.h"

#include "cfi.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

/* Offsets in the runtime's pcHeader, the words that follow them, and offsets in its _func. */
enum { QUANTUM = 6, WORD_SIZE = 7, WORDS = 8 };
enum header_word { FUNCTION_COUNT = 0, NAMES = 3, VALUES = 6, FUNCTIONS = 7 };
enum { FUNCTION_NAME = 4, FUNCTION_SIZES = 16, FUNCTION_FLAGS = 37 };

static struct cursor from(const struct go_tables *tables, uint64_t offset) {
    struct cursor in = {tables->begin, tables->end, false};
    cursor_take(&in, offset);
    return in;
}

static uint64_t number_at(const struct go_tables *tables, uint64_t offset, size_t size) {
    struct cursor in = from(tables, offset);
    return cursor_unsigned(&in, size);
}

static uint64_t header_word(const struct go_tables *tables, enum header_word which) {
    size_t size = number_at(tables, WORD_SIZE, 1) == 4 ? 4 : 8;
    return number_at(tables, WORDS + which * size, size);
}

bool go_tables_are_known(const struct go_tables *tables) {
    uint64_t magic = number_at(tables, 0, 4);
    return magic == MAGIC_1_18 || magic == MAGIC_1_20;
}

/* Runs of a change in the value, zigzag-coded, and of the instructions for which it then holds. */
static int32_t value_at(const struct go_tables *tables, uint64_t runs, uint64_t into_function) {
    struct cursor in = from(tables, header_word(tables, VALUES) + runs);
    uint64_t quantum = number_at(tables, QUANTUM, 1), end = 0;
    for (uint32_t value = -1, change; (change = cursor_uleb(&in));) {
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_uleb(&in) * quantum;
        if (into_function < end)
            return value;
    }
    return -1;
}

static bool find(const struct go_tables *tables, uint64_t address, struct go_frame *frame) {
    uint64_t rows = header_word(tables, FUNCTIONS), wanted = address - tables->text;
    uint64_t low = 0, high = (uint32_t)header_word(tables, FUNCTION_COUNT);
    if (wanted < number_at(tables, rows, 4) || wanted >= number_at(tables, rows + 8 * high, 4))
        return false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(number_at(tables, rows + 8 * middle, 4) <= wanted ? &low : &high) = middle;
    }
    uint64_t entry = number_at(tables, rows + 8 * low, 4);
    uint64_t record = rows + number_at(tables, rows + 8 * low + 4, 4);
    uint64_t sizes = number_at(tables, record + FUNCTION_SIZES, 4);
    bool has_start_line = number_at(tables, 0, 4) == MAGIC_1_20;
    uint64_t flags = number_at(tables, record + FUNCTION_FLAGS + 4 * has_start_line, 1);
    struct cursor name =
        from(tables, header_word(tables, NAMES) + number_at(tables, record + FUNCTION_NAME, 4));
    *frame = (struct go_frame){cursor_string(&name),
                               tables->text + entry,
                               address,
                               sizes ? value_at(tables, sizes, wanted - entry) : -1,
                               flags & FLAG_TOP_FRAME,
                               flags & FLAG_WRITES_SP};
    return frame->size >= 0;
}

static bool is_named(const struct go_frame *frame, const char *name) {
    const char *own = frame->name;
    while (*own && *own == *name)
        own++, name++;
    return *own == *name;
}

bool go_find_frame(const struct go_tables *tables, uint64_t pc, bool interrupted,
                   struct go_frame *frame) {
    if (!tables->begin)
        return false;
    /* For a call back from C, the runtime makes up a frame that may return to this one's start. */
    if (find(tables, pc, frame) && is_named(frame, "runtime.systemstack_switch"))
        return true;
    if (!find(tables, call_address(pc, interrupted), frame))
        return false;
    /* These leave a goroutine for the thread's own stack, on which they are the first frame. */
    frame->is_root |= is_named(frame, "runtime.mcall") || is_named(frame, "runtime.morestack") ||
                      is_named(frame, "runtime.systemstack");
    /* This one has a frame of the same size on both stacks. */
    frame->switches_stack &= !is_named(frame, "runtime.cgocallback");
    return true;
}
