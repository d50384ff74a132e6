/* Installs, moves the installation, and builds the examples against it as an outside project would. */
#include "cli/shell.h"

#include <stdlib.h>

#define EXAMPLES SOURCE_DIR "/examples"
#define PKG_CONFIG "PKG_CONFIG_PATH=$PWD/moved/" LIB "/pkgconfig pkg-config --cflags --libs"
#define ON_STAND_IN "LD_LIBRARY_PATH=$STAND_INS:moved/" LIB " STAND_IN_GEMM='128 128 128 0 0' "

static const Expectation steps[] = {
    {CMAKE " --install " BUILD_DIR " --prefix \"$PWD/installed\" >log && mv installed moved", 0, NULL, NULL},
    {"moved/bin/tirc compile " EXAMPLES "/matmul_wmma.py --target sm_80 --emit module -o m.tirc", 0, NULL, NULL},

    {"cp " EXAMPLES "/*.c . && cp " SOURCE_DIR "/tests/install/outside.cmake CMakeLists.txt && " CMAKE
     " -B b -G Ninja -DCMAKE_PREFIX_PATH=\"$PWD/moved\" >log && " CMAKE " --build b >log && b/plain_matmul",
     0, "58 64\n139 154\n", NULL},
    {ON_STAND_IN "b/ahead_of_time m.tirc", 0, "sm_80 code on Stand-in GPU 0 (sm_90, CUDA 12.8): 0 wrong", NULL},

    {"$CC $CFLAGS plain_matmul.c $(" PKG_CONFIG " tirc) && LD_LIBRARY_PATH=moved/" LIB " ./a.out", 0,
     "58 64\n139 154\n", NULL},
    {"$CC $CFLAGS ahead_of_time.c $(" PKG_CONFIG " tirc_rt) && " ON_STAND_IN "./a.out m.tirc", 0, ": 0 wrong", NULL},

    {"export ASAN_OPTIONS=detect_leaks=0; b/ahead_of_time m.tirc", 1, NULL, "libtirc_rt has no simulator"},
};

TEST(an_outside_program_builds_with_cmake_and_with_pkg_config)
{
    setenv("CC", CC, 1);
    setenv("CFLAGS", SANITIZE, 1);
    for (size_t i = 0; i < COUNT(steps); i++)
        expect(steps[i]);
}

TEST(the_runtime_is_small_and_needs_only_glibc)
{
    if (!SANITIZE[0])
        expect(
            (Expectation){"rt=" BUILD_DIR "/libtirc_rt.so; strip -o small $rt && test $(wc -c <small) -lt 300000 && "
                          "! readelf -d $rt | grep NEEDED | grep -v -e 'lib[cm].so' -e ld-linux && "
                          "! nm $rt | grep -e LLVM -e ' _Z' -e sqlite && ! nm -D --defined-only $rt | grep -v ' tirc_'",
                          0, NULL, NULL});
}
