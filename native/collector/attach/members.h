/* Finds the processes that are moved into the recorded cgroup, of which the kernel says nothing. */
#pragma once

void members_poll(void);
