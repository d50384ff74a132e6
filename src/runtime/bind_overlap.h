/* Whether strided buffers share memory. Both answers err on the side of yes. */
#pragma once

#include "runtime/bind.h"

bool spans_intersect(const Argument *a, const Argument *b);
/* Whether two of its own elements may be at one address. */
bool may_repeat_elements(const BufferLayout *layout);
/* For buffers whose spans intersect: false if they interleave, as column slices of one matrix do. */
bool may_share_bytes(DeviceAddress a_start, const BufferLayout *a, DeviceAddress b_start, const BufferLayout *b);
