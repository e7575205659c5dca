/* The collector's own command line, which capture/plan.py or front/plan.c has made and checked. */
#pragma once

/* Fills in base/options.h and send/settings.h. */
void arguments_parse(char **argv);
