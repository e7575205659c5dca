/* Tells the collector where a JIT lists its code. Safe anywhere. */
#pragma once

/* Call with each file that the program itself maps as code. */
void jit_files_note(int fd);
