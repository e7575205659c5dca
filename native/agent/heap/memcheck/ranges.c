#include "ranges.h"

#include "base/text.h"
#include "elf/rebind.h"
#include "heap/allocator.h"
#include "strays.h"

typedef uintptr_t word;

/* X(name, check), where `a` to `d` are its arguments. A function that may stop early has only its
 * first byte checked: finding the end of a long text at each call could take quadratic time. */
/* clang-format off */
#define CHECKED_FUNCTIONS(X) \
    X(memcpy, copies(a, b, c)) \
    X(memmove, copies(a, b, c)) \
    X(mempcpy, copies(a, b, c)) \
    X(__memcpy_chk, copies(a, b, c)) \
    X(__memmove_chk, copies(a, b, c)) \
    X(memset, writes(a, c)) \
    X(__memset_chk, writes(a, c)) \
    X(memcmp, c = compares(a, b, c)) \
    X(bcmp, c = compares(a, b, c)) \
    X(memchr, begins(a, c)) \
    X(strlen, reads_text(a, SIZE_MAX)) \
    X(strnlen, reads_text(a, b)) \
    X(strdup, reads_text(a, SIZE_MAX)) \
    X(puts, reads_text(a, SIZE_MAX)) \
    X(fputs, reads_text(a, SIZE_MAX)) \
    X(strcpy, copies_text(a, b)) \
    X(stpcpy, copies_text(a, b)) \
    X(__strcpy_chk, copies_text(a, b)) \
    X(__stpcpy_chk, copies_text(a, b)) \
    X(strncpy, reads_text(b, c); writes(a, c)) \
    X(__strncpy_chk, reads_text(b, c); writes(a, c)) \
    X(strcat, appends(a, b, SIZE_MAX)) \
    X(__strcat_chk, appends(a, b, SIZE_MAX)) \
    X(strncat, appends(a, b, c)) \
    X(__strncat_chk, appends(a, b, c)) \
    X(strcmp, begins(a, 1); begins(b, 1)) \
    X(strncmp, begins(a, c); begins(b, c)) \
    X(strchr, begins(a, 1)) \
    X(read, writes(b, c)) \
    X(recv, writes(b, c)) \
    X(write, reads(b, c)) \
    X(send, reads(b, c)) \
    X(fwrite, reads(a, allocator_product(b, c)))

/* How much these write is known only afterwards, and they have hooks of their own. */
#define FILLING_FUNCTIONS(X) \
    X(fgets, ) X(fread, ) X(vsprintf, ) X(vsnprintf, ) X(sprintf, ) X(snprintf, )

enum function {
#define X(name, check) FUNCTION_##name,
    CHECKED_FUNCTIONS(X)
    FILLING_FUNCTIONS(X)
#undef X
    FUNCTION_COUNT
};
/* clang-format on */

static word (*real[FUNCTION_COUNT])(word, word, word, word);

#define REAL(name, a, b, c) real[FUNCTION_##name](a, b, c, 0)

/* How many bytes may be used from there on. */
ALWAYS_INLINE size_t room_at(word address) {
    const struct chunk *chunk = slots_chunk(address = arch_data_address(address));
    if (!chunk)
        return SIZE_MAX;
    const struct slot *slot = slots_at(chunk, address);
    size_t offset = address - slot->start;
    return likely(PEEK(slot->state) == SLOT_LIVE && offset <= slot->size) ? slot->size - offset : 0;
}

static COLD void report(word start, size_t room, size_t size, enum error_access access) {
    strays_report_access(arch_data_address(start) + room, size - room, access);
}

ALWAYS_INLINE void uses(word start, size_t size, enum error_access access) {
    size_t room = room_at(start);
    if (unlikely(size > room))
        report(start, room, size, access);
}

ALWAYS_INLINE void reads(word start, size_t size) {
    uses(start, size, ACCESS_READ);
}

ALWAYS_INLINE void writes(word start, size_t size) {
    uses(start, size, ACCESS_WRITE);
}

ALWAYS_INLINE void copies(word to, word from, size_t size) {
    reads(from, size);
    writes(to, size);
}

ALWAYS_INLINE void begins(word start, size_t most) {
    if (unlikely(most && !room_at(start)))
        report(start, 0, 1, ACCESS_READ);
}

/* Many programs compare a short text with a longer one, and count on a difference coming first.
 * Returns how much libc is to compare, since it may load all of that at once. */
ALWAYS_INLINE size_t compares(word left, word right, size_t size) {
    size_t left_room = room_at(left), right_room = room_at(right);
    size_t room = MIN(left_room, right_room);
    if (likely(size <= room))
        return size;
    if ((int)REAL(memcmp, left, right, room))
        return room;
    report(room == left_room ? left : right, room, size, ACCESS_READ);
    return size;
}

/* Returns whether it ends in time. */
ALWAYS_INLINE bool reads_text(word text, size_t most) {
    size_t room = room_at(text);
    if (likely(most <= room || REAL(strnlen, text, room, 0) < room))
        return true;
    report(text, room, most, ACCESS_READ);
    return false;
}

ALWAYS_INLINE void copies_text(word to, word from) {
    if (reads_text(from, SIZE_MAX) && room_at(to) != SIZE_MAX)
        writes(to, REAL(strlen, from, 0, 0) + 1);
}

ALWAYS_INLINE void appends(word to, word from, size_t most) {
    if (reads_text(from, most) && room_at(to) != SIZE_MAX && reads_text(to, SIZE_MAX))
        writes(to,
               REAL(strlen, to, 0, 0) + 1 +
                   (most == SIZE_MAX ? REAL(strlen, from, 0, 0) : REAL(strnlen, from, most, 0)));
}

#define X(name, check)                                 \
    static word checked_##name(ARCH_HOOK_PARAMETERS) { \
        ARCH_HOOK_REST(false)                          \
        (void)e, (void)f;                              \
        check;                                         \
        return real[FUNCTION_##name](a, b, c, d);      \
    }
CHECKED_FUNCTIONS(X)
#undef X

/* What has met a guard or a closed slot has been reported by then. */
ALWAYS_INLINE void has_written(const void *pointer, size_t size) {
    word start = arch_data_address((word)pointer);
    size_t room = room_at(start);
    if (likely(size <= room))
        return;
    const struct chunk *chunk = slots_chunk(start);
    const struct slot *slot = slots_at(chunk, start);
    struct range data = slots_data(chunk, slot);
    if (!slots_are_paged(chunk) ||
        (slot->state == SLOT_LIVE && range_has(data, start) && size <= data.end - start))
        report(start, room, size, ACCESS_WRITE);
}

#define REAL_AS(name) ((__typeof__(&checked_##name))(void *)real[FUNCTION_##name])

static char *checked_fgets(char *text, int most, void *file) {
    char *result = REAL_AS(fgets)(text, most, file);
    if (result && room_at((word)text) < (size_t)most)
        has_written(text, REAL(strlen, (word)text, 0, 0) + 1);
    return result;
}

static size_t checked_fread(void *items, size_t size, size_t most, void *file) {
    size_t count = REAL_AS(fread)(items, size, most, file);
    has_written(items, count * size);
    return count;
}

static int checked_vsprintf(char *text, const char *format, va_list values) {
    int length = REAL_AS(vsprintf)(text, format, values);
    has_written(text, length < 0 ? 0 : length + 1u);
    return length;
}

static int checked_vsnprintf(char *text, size_t most, const char *format, va_list values) {
    int length = REAL_AS(vsnprintf)(text, most, format, values);
    has_written(text, length < 0 ? 0 : MIN(length + 1u, most));
    return length;
}

static int checked_sprintf(char *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = checked_vsprintf(text, format, values);
    va_end(values);
    return length;
}

static int checked_snprintf(char *text, size_t most, const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = checked_vsnprintf(text, most, format, values);
    va_end(values);
    return length;
}

static size_t add(struct rebinding *next, enum function function, const char *name, void *hook) {
    struct definition definition = {allocator.libc, object_lookup(allocator.libc, name)};
    if (!definition.symbol)
        return 0;
    real[function] = definition_address(definition);
    *next = (struct rebinding){name, hook, definition, real[function]};
    return 1;
}

void ranges_begin(void) {
    struct rebinding list[FUNCTION_COUNT];
    size_t count = 0;
#define X(name, check) count += add(list + count, FUNCTION_##name, #name, checked_##name);
    CHECKED_FUNCTIONS(X)
    FILLING_FUNCTIONS(X)
#undef X
    if (rebind_symbols(list, count))
        rebind_references(list, count);
}

uintptr_t ranges_original(uintptr_t address) {
#define X(name, check)                   \
    if (address == (word)checked_##name) \
        return (word)real[FUNCTION_##name];
    CHECKED_FUNCTIONS(X)
    FILLING_FUNCTIONS(X)
#undef X
    return address;
}

void ranges_copy(uintptr_t to, uintptr_t from, size_t size) {
    REAL(memcpy, to, from, size);
}

void ranges_clear(uintptr_t start, size_t size) {
    REAL(memset, start, 0, size);
}
