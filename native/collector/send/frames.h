/* The frames of docs/internals/relay-protocol.md. Every number is little-endian. */
#pragma once

#include "base/support.h"

#define PROTOCOL_VERSION 1
#define FRAME_HEAD_BYTES 28
#define LARGEST_PAYLOAD_BYTES (16u << 20)
#define LARGEST_REPLY_BYTES 2048u
#define RECORDING_ID_BYTES 16
#define LARGEST_HELLO_BYTES (FRAME_HEAD_BYTES + RECORDING_ID_BYTES + 3 * 256)

enum frame_type {
    FRAME_HELLO = 1,
    FRAME_WELCOME,
    FRAME_REFUSAL,
    FRAME_ACK,
    FRAME_PING,
    FRAME_REQUEST,
    /* These are numbered, and sent until they are acknowledged. */
    FRAME_PACKETS = 16,
    FRAME_METADATA,
    FRAME_BINARY,
    FRAME_ANSWER,
    FRAME_END,
    FRAME_CHUNK,
    FRAME_CARRY,
};

struct frame_head {
    uint16_t version, type;
    uint32_t size; /* of the payload */
    uint64_t number;
    uint32_t payload_crc;
};

/* What the relay knows a recording by. */
struct identity {
    uint8_t id[RECORDING_ID_BYTES];
    char host[256], name[256];
};

/* Each of these moves `*at` past what it has written or read. */
void wire_put(uint8_t **at, uint64_t value, size_t size);
uint64_t wire_take(const uint8_t **at, size_t size);
/* A length of one byte, then at most 255 of text. */
void wire_put_text(uint8_t **at, const char *text);
void wire_take_text(const uint8_t **at, char text[256]);

/* Writes the head in front of a payload of `size` bytes that is in place already. */
void frame_seal(uint8_t *frame, enum frame_type type, uint64_t number, size_t size);

/* The same for a sealed frame, after whose payload `more` bytes have been put. */
void frame_extend(uint8_t *frame, size_t more);

/* Makes a whole hello, and returns its size. */
size_t frame_hello(uint8_t frame[LARGEST_HELLO_BYTES], const struct identity *identity,
                   const char *token, uint64_t acknowledged);

/* False if a frame that is whole and sound is no hello of this version. */
bool frame_read_hello(const uint8_t *frame, struct identity *identity);

/* False if the bytes are no head, or a damaged one. */
bool frame_read_head(const uint8_t *frame, struct frame_head *head);
