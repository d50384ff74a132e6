/* Tells Python what the stand-in driver has seen. */
#include "stand_ins/machine.h"

int64_t launches(void)
{
    return machine.launches;
}

int64_t waits(void)
{
    return machine.waits;
}

int64_t last_device(void)
{
    return machine.last_launch.device;
}

int64_t last_stream(void)
{
    return (intptr_t)machine.last_launch.stream;
}

int64_t first_argument(void)
{
    return (int64_t)machine.last_launch.args[0];
}
