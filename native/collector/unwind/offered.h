/* The files that agents have handed over because they may soon be gone: see agent/image/offers.h.
 * The latest are kept open. */
#pragma once

#include "mapped_file.h"

/* Rises with each offer that has come. */
extern uint32_t offered_count;

/* Takes over a listening socket. */
void offered_listen(int socket, uint64_t token);

/* Takes in whatever has been sent. */
void offered_poll(void);

/* Keeps an executable too, if it has no name left. `fd` stays the caller's. */
void offered_add_executable(int fd, uint64_t at);

/* A copy is best, since nobody can write over it. An original is for when its path has failed. */
enum offered_kind { OFFERED_COPY, OFFERED_ORIGINAL };

bool offered_open(struct elf_file *file, const struct mapped_file *mapped, enum offered_kind kind);
