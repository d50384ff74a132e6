// C++ has lists of its own.
#include <cstring>
#include <tirc/builder.h>

int main()
{
    tirc_builder *b = tirc_builder_new("pick");
    const tirc_buffer a = tirc_buffer_param(b, "A", "int32", TIRC_LIST(tirc_integer(4), tirc_integer(5)));
    const tirc_buffer one = tirc_buffer_param(b, "B", "int32", TIRC_EMPTY_LIST);
    tirc_write(b, one, TIRC_EMPTY_LIST, tirc_read(b, a, TIRC_LIST(tirc_integer(2), tirc_integer(3))));
    char *script = nullptr;
    const bool is_right = tirc_builder_script(b, &script, nullptr) == TIRC_OK && std::strstr(script, "B[()] = A[2, 3]");
    tirc_free(script);
    tirc_builder_free(b);
    return is_right ? 0 : 1;
}
