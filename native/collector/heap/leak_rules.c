#include "leak_rules.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/support.h"
#include "output/trace.h"

/* Returns false if the same was written before. */
static bool write_once(enum event event, uint32_t id, const char *text, uint32_t *known) {
    if (*known)
        return false;
    event_begin(event);
    PUT(uint32_t, *known = id);
    put_string(text);
    event_send(STREAM_HEAP);
    event_send(STREAM_SPARE);
    return true;
}

static uint32_t text_id(const char *text) {
    static struct id_map ids;
    static uint32_t count;
    uint32_t *id = id_map_slot(&ids, hash_bytes(1, text, strlen(text)) | 1);
    count += write_once(EVENT_rule_text, count + 1, text, id);
    return *id;
}

void leak_rules_write(uint32_t image, const struct rules_record *shared, uint32_t size) {
    if (size < sizeof *shared || size > sizeof *shared + PATH_MAX + RULES_MAX_BYTES + 8)
        return;
    struct rules_record *record = memcpy(allocate(size + 2), shared, size);
    const char *source = record->text;
    uint32_t text = record->state == RULES_READ ? text_id(source + strlen(source) + 1) : 0;
    event_begin(EVENT_program_rules);
    PUT(uint32_t, image);
    put_string(source);
    put_string(text ? "" : record->state == RULES_TOO_LONG ? "too-long" : "unread");
    PUT(uint32_t, text);
    event_send(STREAM_HEAP);
    free(record);
}

void leak_rules_name_binary(uint32_t binary, const char *name) {
    static struct id_map written;
    uint64_t key = hash_bytes(hash_step(1, binary), name, strlen(name));
    if (*name)
        write_once(EVENT_binary_name, binary, name, id_map_slot(&written, key | 1));
}
