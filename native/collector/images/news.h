/* For a reader that is waiting, or an end that may come at any moment. */
#pragma once

/* Writes the events, samples and binaries that would otherwise wait for their turn. */
void news_write(void);
