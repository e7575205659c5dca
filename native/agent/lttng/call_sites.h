/* Keeps a module's call sites usable to the very end.
 *
 * At an exit, a destructor from LTTng's header clears the pointer that each thread calls as it
 * leaves a tracepoint. It first asks a function whether it may, but knows that function only in a
 * module that defines tracepoints. This gives the other modules one to ask. */
#pragma once

/* Call from the dlopen that the module's constructor makes. */
void call_sites_protect(void);
