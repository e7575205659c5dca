/* The part of the collector's command line that says where a recording is streamed to:
 *
 *   --to HOST:PORT          a relay
 *   --to-fds IN,OUT         a receiver at the other end of two pipes, or of one socket named twice
 *   --token-file FILE       else FORKTAIL_TOKEN
 *   --spool BYTES
 *   --relay-timeout SECONDS */
#pragma once

#include "frames.h"

enum { OPTION_TO = 0x200, OPTION_TO_FDS, OPTION_TOKEN_FILE, OPTION_SPOOL, OPTION_RELAY_TIMEOUT };

/* Rows for getopt_long. */
/* clang-format off */
#define SEND_OPTIONS                                            \
    {"to", required_argument, NULL, OPTION_TO},                 \
    {"to-fds", required_argument, NULL, OPTION_TO_FDS},         \
    {"token-file", required_argument, NULL, OPTION_TOKEN_FILE}, \
    {"spool", required_argument, NULL, OPTION_SPOOL},           \
    {"relay-timeout", required_argument, NULL, OPTION_RELAY_TIMEOUT}
/* clang-format on */

extern struct send_settings {
    bool is_on;
    char *host, *port; /* NULL with descriptors */
    int in_fd, out_fd; /* -1 with a host */
    char label[300];   /* what messages call the other end */
    char token[256];
    struct identity identity;
    size_t spool_bytes;
    uint64_t timeout_ns; /* NEVER if none was given */
} sending;

/* False if the option is none of these, or its value is bad. */
bool send_option(int option, const char *value);

/* Call before the command is forked, which must inherit neither the token nor the descriptors. */
void send_options_end(void);
