/* Call sites of forktail.h that asked when nothing was being recorded, and so would never ask
 * again. They are found by the word that they left in their own static memory. */
#pragma once

/* Call through the door. */
void sleepers_wake(void);
