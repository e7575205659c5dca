#include "arch/no_calling.h"
