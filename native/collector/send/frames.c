#include "frames.h"

#include <string.h>

#include "base/crc32.h"

#define MAGIC 0x4c525446 /* "FTRL" */
#define CHECKED_BYTES (FRAME_HEAD_BYTES - 4)

void wire_put(uint8_t **at, uint64_t value, size_t size) {
    for (; size--; value >>= 8)
        *(*at)++ = value;
}

uint64_t wire_take(const uint8_t **at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)*(*at)++ << 8 * i;
    return value;
}

void wire_put_text(uint8_t **at, const char *text) {
    size_t length = strnlen(text, UINT8_MAX);
    wire_put(at, length, 1);
    *at = mempcpy(*at, text, length);
}

void wire_take_text(const uint8_t **at, char text[256]) {
    size_t length = wire_take(at, 1);
    *(char *)mempcpy(text, *at, length) = 0;
    *at += length;
}

static void write_head(uint8_t *frame, enum frame_type type, uint64_t number, size_t size,
                       uint32_t crc) {
    uint8_t *at = frame;
    wire_put(&at, MAGIC, 4);
    wire_put(&at, PROTOCOL_VERSION, 2);
    wire_put(&at, type, 2);
    wire_put(&at, size, 4);
    wire_put(&at, number, 8);
    wire_put(&at, crc, 4);
    wire_put(&at, crc32_update(0, frame, CHECKED_BYTES), 4);
}

void frame_seal(uint8_t *frame, enum frame_type type, uint64_t number, size_t size) {
    write_head(frame, type, number, size, crc32_update(0, frame + FRAME_HEAD_BYTES, size));
}

void frame_extend(uint8_t *frame, size_t more) {
    struct frame_head head;
    frame_read_head(frame, &head);
    write_head(frame, head.type, head.number, head.size + more,
               crc32_update(head.payload_crc, frame + FRAME_HEAD_BYTES + head.size, more));
}

size_t frame_hello(uint8_t frame[LARGEST_HELLO_BYTES], const struct identity *identity,
                   const char *token, uint64_t acknowledged) {
    uint8_t *at = mempcpy(frame + FRAME_HEAD_BYTES, identity->id, sizeof identity->id);
    wire_put_text(&at, token);
    wire_put_text(&at, identity->host);
    wire_put_text(&at, identity->name);
    frame_seal(frame, FRAME_HELLO, acknowledged, at - frame - FRAME_HEAD_BYTES);
    return at - frame;
}

bool frame_read_hello(const uint8_t *frame, struct identity *identity) {
    struct frame_head head;
    uint8_t payload[LARGEST_HELLO_BYTES] = {0}; /* so that no text reaches past it */
    char token[256];
    frame_read_head(frame, &head);
    memcpy(payload, frame + FRAME_HEAD_BYTES, MIN(head.size, sizeof payload));
    memcpy(identity->id, payload, sizeof identity->id);
    const uint8_t *at = payload + sizeof identity->id;
    wire_take_text(&at, token);
    wire_take_text(&at, identity->host);
    wire_take_text(&at, identity->name);
    return head.type == FRAME_HELLO && head.version == PROTOCOL_VERSION &&
           at == payload + head.size;
}

bool frame_read_head(const uint8_t *frame, struct frame_head *head) {
    const uint8_t *at = frame;
    uint32_t magic = wire_take(&at, 4);
    head->version = wire_take(&at, 2);
    head->type = wire_take(&at, 2);
    head->size = wire_take(&at, 4);
    head->number = wire_take(&at, 8);
    head->payload_crc = wire_take(&at, 4);
    return magic == MAGIC && wire_take(&at, 4) == crc32_update(0, frame, CHECKED_BYTES);
}
