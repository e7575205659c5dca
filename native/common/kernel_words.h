/* Where /proc shows a word that the program gave the kernel. The agent reads them at an exit, and
 * the collector for a live scan. */
#pragma once

#include "compiler.h"

/* The hexadecimal digits in a line of an epoll set's fdinfo or of `timers`, or NULL:
 *
 *   tfd:        5 events:       19 data:     55d0c8a012a0  pos:0 ino:2c sdev:f
 *   signal: 10/000055d0c8a012a0 */
static inline const char *kernel_word_in(const char *line) {
    bool is_poll = line[0] == 't' && line[1] == 'f', is_timer = line[0] == 's' && line[1] == 'i';
    int marks = is_poll ? 3 : is_timer;
    for (; marks && *line; line++)
        if (*line == (is_poll ? ':' : '/') && !--marks)
            return line + 1;
    return NULL;
}
