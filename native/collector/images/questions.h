/* Answers an agent that is waiting: see agent/process/questions.h. */
#pragma once

#include "segments/log.h"

void questions_poll(struct log *log);

/* The command is pid 1, and is about to exit, which will kill every other process. */
extern bool questions_init_is_ending;
