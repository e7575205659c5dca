/* Takes in each provider as it registers with LTTng, and lets go of it before it is unloaded. */
#pragma once

#include "hooks.h"

bool providers_hook(const struct libraries *libraries);

/* For LTTng-UST before 2.13, whose providers are only named in a gap. */
bool providers_hook_old(const struct libraries *libraries);
