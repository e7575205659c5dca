#include "arch/x86_64/base/crc_fold.h"
