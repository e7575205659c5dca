/* What the recording's two CTF 1.8 traces have in common: checksummed packets that reach their file
 * whole or not at all, and metadata that is replaced in one step. */
#pragma once

#include "base/support.h"

#define PACKET_CONTEXT                                                                       \
    "moment timestamp_begin; moment timestamp_end; u64 content_size; u64 packet_size;\n    " \
    "u64 packet_seq_num; u64 events_discarded; u32 crc32;"

struct __attribute__((packed)) packet_head {
    uint32_t magic;
    uint8_t uuid[16];
    uint32_t stream_id;
    uint64_t begin;
    uint64_t end;
    uint64_t content_bits;
    uint64_t packet_bits;
    uint64_t sequence;
    uint64_t discarded;
    uint32_t crc32;
};

/* A stream's file, here or at the relay. */
struct packet_file {
    char name[24]; /* below the recording's folder */
    int fd;        /* -1 until it is made */
    uint64_t size;
};

/* For a new trace, with a UUID of its own. */
void packet_head_init(struct packet_head *head);

/* Completes `head`, and puts it at the start of `bytes`. */
void packet_seal(struct packet_head *head, uint8_t *bytes, size_t size);

/* Makes the file, if that is still to do. Its trace's metadata comes first. */
bool packet_file_open(struct packet_file *file);

/* Its name is then that of a new file, in the next chunk. */
void packet_file_close(struct packet_file *file);

bool packets_append(struct packet_file *file, const void *bytes, size_t size, uint32_t events);

/* `declarations` are the stream's and the events'. `copy` is where a second copy goes. */
bool metadata_write(const char *trace, const char *copy, const uint8_t uuid[16],
                    const char *declarations);
