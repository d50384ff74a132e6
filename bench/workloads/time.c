/* Checks one workload of table.py, and times it beside its peer, untuned and tuned. The GPU kit calls it. */
#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench-workload FILE [--device auto|cuda|hip|sim] [--target NAME] [--set NAME=VALUE]...\n"
    "                      [--tune SECONDS --records FILE] PEER\n"
    "PEER is none, copy, or gemm or like-gemm with M N K LAYOUT INPUT OUTPUT.\n"
    "It prints the microseconds untuned, tuned and of the peer, and the peer's name, with tabs between.";

enum { UNTUNED, TUNED, PEER };
typedef enum { PEER_NONE, PEER_COPY, PEER_GEMM, PEER_LIKE_GEMM } PeerKind;

typedef struct {
    const char *path, *records;
    tirc_device_options device;
    tirc_call sizes;
    double tuning_seconds;
    PeerKind peer;
    Gemm gemm;
} Options;

static int read_extent(const char *text)
{
    char *end;
    long extent = strtol(text, &end, 10);
    if (*end || extent < 1 || extent > INT32_MAX)
        errx(EXIT_USAGE, "%s", usage);
    return (int)extent;
}

static void read_peer(Options *options, int count, char **words)
{
    static const char *const names[] = {"none", "copy", "gemm", "like-gemm"};
    while (options->peer < PEER_LIKE_GEMM && strcmp(words[0], names[options->peer]) != 0)
        options->peer++;
    if (strcmp(words[0], names[options->peer]) != 0 || count != (options->peer < PEER_GEMM ? 1 : 7))
        errx(EXIT_USAGE, "%s", usage);
    if (options->peer < PEER_GEMM)
        return;
    const char *layout = words[4];
    options->gemm = (Gemm){read_extent(words[1]), read_extent(words[2]), read_extent(words[3]),
                           .input = element_named(words[5]), .output = element_named(words[6])};
    if (strlen(layout) != 2 || strspn(layout, "nt") != 2 || !is_known_gemm(&options->gemm))
        errx(EXIT_USAGE, "%s", usage);
    options->gemm.is_a_transposed = layout[0] == 't';
    options->gemm.is_b_transposed = layout[1] == 't';
}

static Options read_options(int argc, char **argv, tirc_setting *sizes)
{
    static const struct option known[] = {
        {"device", required_argument, NULL, 'd'},  {"target", required_argument, NULL, 't'},
        {"set", required_argument, NULL, 's'},     {"tune", required_argument, NULL, 'u'},
        {"records", required_argument, NULL, 'r'}, {0}};
    Options options = {.device.struct_size = sizeof(options.device), .sizes = {sizeof(tirc_call), .settings = sizes}};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 'd': options.device.kind = device_kind(optarg); break;
        case 't': options.device.target = optarg; break;
        case 's': sizes[options.sizes.setting_count++] = read_size(optarg); break;
        case 'u': options.tuning_seconds = read_extent(optarg); break;
        case 'r': options.records = optarg; break;
        default: errx(EXIT_USAGE, "%s", usage);
        }
    }
    if (argc - optind < 2 || (options.tuning_seconds > 0 && !options.records))
        errx(EXIT_USAGE, "%s", usage);
    options.path = argv[optind];
    read_peer(&options, argc - optind - 1, argv + optind + 1);
    return options;
}

typedef struct {
    tirc_module *module;
    tirc_executable *executable;
} Build;

static Build build(const Options *options, tirc_device *device, bool is_tuned)
{
    char *source = read_source(options->path), *report = NULL;
    tirc_compile_options compile = {sizeof compile, options->path,    .target = tirc_device_describe(device)->target,
                                    .lazy = true,   .device = device, .records = is_tuned ? options->records : "off"};
    tirc_tune_options tuning = {sizeof tuning, .seconds = options->tuning_seconds};
    Build built;
    MUST(tirc_compile(source, strlen(source), &compile, &built.module, &error));
    if (is_tuned) {
        MUST(tirc_tune(built.module, device, &options->sizes, &tuning, &report, &error));
        fprintf(stderr, "%s\n", report);
    }
    MUST(tirc_load(built.module, device, &built.executable, &error));
    tirc_free(report);
    free(source);
    return built;
}

static void require_right_product(const Runner *runner, const char *who)
{
    int row = check_gemm(runner);
    if (row >= 0)
        report_wrong("%s is wrong in row %d", who, row);
}

static void print_times(const Runner *runners, const char *peer)
{
    for (int who = UNTUNED; who <= PEER; who++) {
        if (runners[who].seconds > 0)
            printf("%.2f", runners[who].seconds * 1e6);
        putchar('\t');
    }
    puts(peer);
}

static void time_beside_blas(tirc_device *device, Runner *runners, Problem *problem)
{
    char name[320];
    const Peer *peer = open_peer(device, NULL, name, sizeof name);
    fprintf(stderr, "%s\n", name);
    runners[PEER] = fastest_way(problem, peer);
    const char *way = runners[PEER].run ? runners[PEER].peer->way_name(runners[PEER].way) : "";
    if (runners[PEER].run)
        require_right_product(&runners[PEER], way);
    time_in_turns(device, runners, MAX_RUNNERS);
    print_times(runners, way);
    if (runners[PEER].run)
        runners[PEER].peer->end();
    if (peer)
        peer->close();
}

static void check_and_time(const Options *options, tirc_device *device, const Build *builds)
{
    static const char *const names[] = {"tirc", "tuned tirc"};
    bool is_timed = tirc_device_describe(device)->kind != TIRC_DEVICE_SIM;
    Problem problem = options->peer >= PEER_GEMM ? create_problem(device, options->gemm) : (Problem){0};
    Arguments *arguments =
        options->peer == PEER_GEMM ? NULL : create_arguments(builds[UNTUNED].module, device, options->sizes);
    Runner runners[MAX_RUNNERS] = {0};
    for (int who = UNTUNED; who <= TUNED && builds[who].executable; who++) {
        runners[who] = arguments ? function_runner(arguments, builds[who].executable)
                                 : gemm_runner(&problem, builds[who].executable, options->sizes);
        (arguments ? check_function : require_right_product)(&runners[who], names[who]);
    }
    if (is_timed && options->peer >= PEER_GEMM) {
        time_beside_blas(device, runners, &problem);
    } else {
        if (is_timed && options->peer == PEER_COPY)
            runners[PEER] = copy_runner(arguments);
        if (is_timed)
            time_in_turns(device, runners, MAX_RUNNERS);
        print_times(runners, runners[PEER].run ? "copy" : "");
    }
    if (arguments)
        destroy_arguments(arguments);
    destroy_problem(&problem);
}

int main(int argc, char **argv)
{
    tirc_setting *sizes = allocate((size_t)argc, sizeof *sizes);
    Options options = read_options(argc, argv, sizes);
    tirc_device *device;
    MUST(tirc_device_open(&options.device, &device, &error));
    Build builds[] = {build(&options, device, false),
                      options.tuning_seconds > 0 ? build(&options, device, true) : (Build){0}};
    check_and_time(&options, device, builds);
    for (int who = UNTUNED; who <= TUNED; who++) {
        tirc_executable_free(builds[who].executable);
        tirc_module_free(builds[who].module);
    }
    tirc_device_close(device);
    free(sizes);
    return EXIT_SUCCESS;
}
