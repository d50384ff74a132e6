#pragma once

#include "api/devices.h"

/* Nothing in it changes once it is loaded, nor does a launch touch its module. */
struct tirc_executable {
    const Plan *plan;
    const char *file;
    const tirc_device *device;
    DeviceModule *loaded;
};
