#include "../x86_64/crc_fold.h"
