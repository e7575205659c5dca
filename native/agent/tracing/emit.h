/* Writes an event to its thread's chunk, or counts it as dropped. It takes no lock and never waits:
 * safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

void emit_init(void);
void emit_begin_image(void);

/* Call in a fork child. A signal handler that forked may return into an event, which must not be
 * finished in the parent's chunk. */
void emit_leave_parent(void);

void emit_before_vfork(void);

/* Reading the clock would fault from now on, so events are dropped. */
void emit_lose_clock(void);

/* `handle` is a struct tracepoint. Returns the time, even of an event that was dropped, or 0 for
 * one that was filtered out. */
uint64_t emit(const void *handle, const uint64_t *words);
void emit_end(const void *handle, uint64_t began);

/* The calling thread may have a new name, which its next chunk will carry. */
void emit_renamed(void);
