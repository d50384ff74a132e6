/* What libtirc_rt has in place of the compiler and the simulator. Its modules all come from tirc_module_open. */
#include "api/module.h"
#include "sim/sim.h"

Loadable module_loadable(Ctx *cx, tirc_module *module, bool is_simulated)
{
    (void)cx, (void)is_simulated;
    return (Loadable){module->driver_plan, module->code[driver_code_kind(module->target)]};
}

const Plan *module_interface(Ctx *cx, tirc_module *module)
{
    (void)cx;
    return module->driver_plan;
}

Device *open_simulator_with(Ctx *cx, SimOptions options)
{
    (void)options;
    fail(cx, NO_LOC,
         "libtirc_rt has no simulator, and needs a GPU; TIRC_DEVICE_CUDA or TIRC_DEVICE_HIP says why none is found");
}
