#pragma once

#include "api/devices.h"
#include "runtime/recent.h"

/* Threads may share it, since a launch changes only `recent`, and does not touch the module. */
struct tirc_executable {
    const Plan *plan;
    const char *file;
    const tirc_device *device;
    DeviceModule *loaded;
    RecentCalls *recent;
};
