#include "options.h"

#include "fatal.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char help_text[] = "tirc compiles TensorIR, written as TVMScript, for NVIDIA and AMD GPUs, and runs it.\n"
                         "\n"
                         "usage: tirc compile FILE [--emit source|tir|lowered|ll|ptx|asm|hsaco|trace|module] [-o OUT]\n"
                         "       tirc run     FILE [--device auto|cuda|hip|sim|ref] [--in BUFFER=a.npy]...\n"
                         "                         [--out BUFFER=c.npy]... [--check] [--counts] [--blocks N] [--json]\n"
                         "       tirc explain FILE [--json]\n"
                         "       tirc bench   FILE [--device auto|cuda|hip] [--in BUFFER=a.npy]... [--json]\n"
                         "       tirc tune    FILE [--seconds N] [--jobs N] [--device auto|cuda|hip]\n"
                         "                         [--in BUFFER=a.npy]... [--json]\n"
                         "       tirc targets\n"
                         "       tirc --help | --version\n"
                         "\n"
                         "FILE is a Python file that holds @T.prim_func functions, or a saved module.\n"
                         "Wherever a file is named, - is standard input or output.\n"
                         "\n"
                         "  --func NAME        the function, by its name or dotted path, if FILE has several\n"
                         "  --target NAME      see `tirc targets`; the default is the GPU's, or else sm_80;\n"
                         "                     --emit module takes several, separated by commas\n"
                         "  --set NAME=VALUE   a symbolic size or a scalar parameter; `compile` makes it a constant\n"
                         "  --schedule TRACE   take the steps of this Python file first\n"
                         "  --seed NUMBER      for those that sample, and have no decision\n"
                         "  --choose 'DECISION: SETTINGS'\n"
                         "                     make the planner take this candidate; `explain --json` lists them\n"
                         "  --records FILE     where `tune` keeps its results for later compilations, or off\n"
                         "  --seconds N        how long to tune; the default is 10\n"
                         "  --jobs N           how many candidates to compile at once; the default is one a core\n"
                         "  --emit FORMAT      the default is the target's text: PTX or AMDGCN\n"
                         "  -o, --output OUT   write there, not to standard output\n"
                         "  --device DEVICE    auto is a GPU that runs the target, or else the simulator;\n"
                         "                     ref is the serial evaluator\n"
                         "  --in BUFFER=FILE   an input; those that are not given get seeded random data\n"
                         "  --out BUFFER=FILE  save the buffer after the run\n"
                         "  --check            compare the results with the evaluator's\n"
                         "  --counts           simulate, and count bank conflicts, sectors and more for each line\n"
                         "  --blocks N         simulate only N blocks of each launch, and scale the counts\n"
                         "  --json             report as JSON\n"
                         "\n"
                         "Exit status: 0 success, 1 refused input or a failed check, 2 wrong usage.\n";

static const char *const command_names[] = {"compile", "run", "explain", "bench", "tune", "targets", "help", NULL};
static const char *const format_names[] = {"tir",   "lowered", "ll",     "ptx",    "asm",
                                           "hsaco", "trace",   "module", "source", NULL};
static const char *const device_names[] = {"auto", "cuda", "hip", "sim", "ref", NULL};
enum { DEVICE_EVALUATOR = TIRC_DEVICE_SIM + 1 };

const char *device_name(tirc_device_kind kind)
{
    return device_names[kind];
}

enum {
    COMPILE = 1 << COMMAND_COMPILE,
    RUN = 1 << COMMAND_RUN,
    EXPLAIN = 1 << COMMAND_EXPLAIN,
    BENCH = 1 << COMMAND_BENCH,
    TUNE = 1 << COMMAND_TUNE,
    WITH_FILE = COMPILE | RUN | EXPLAIN | BENCH | TUNE,
};

/* enumerator, name, argument, the commands that take it */
#define OPTIONS(X)                                             \
    X(FUNC, "func", required_argument, WITH_FILE)              \
    X(TARGET, "target", required_argument, WITH_FILE)          \
    X(SET, "set", required_argument, WITH_FILE)                \
    X(SCHEDULE, "schedule", required_argument, WITH_FILE)      \
    X(SEED, "seed", required_argument, WITH_FILE)              \
    X(CHOOSE, "choose", required_argument, WITH_FILE)          \
    X(RECORDS, "records", required_argument, WITH_FILE)        \
    X(SECONDS, "seconds", required_argument, TUNE)             \
    X(JOBS, "jobs", required_argument, TUNE)                   \
    X(EMIT, "emit", required_argument, COMPILE)                \
    X(OUTPUT, "output", required_argument, COMPILE)            \
    X(DEVICE, "device", required_argument, RUN | BENCH | TUNE) \
    X(IN, "in", required_argument, RUN | BENCH | TUNE)         \
    X(OUT, "out", required_argument, RUN)                      \
    X(CHECK, "check", no_argument, RUN)                        \
    X(COUNTS, "counts", no_argument, RUN)                      \
    X(BLOCKS, "blocks", required_argument, RUN)                \
    X(JSON, "json", no_argument, RUN | EXPLAIN | BENCH | TUNE) \
    X(HELP, "help", no_argument, ~0)                           \
    X(VERSION, "version", no_argument, ~0)

/* getopt_long's own results are characters, so these start after them. */
typedef enum {
    BEFORE_OPTIONS = 255,
#define X(id, ...) OPTION_##id,
    OPTIONS(X)
#undef X
} Option;

static const struct option long_options[] = {
#define X(id, name, argument, commands) {name, argument, NULL, OPTION_##id},
    OPTIONS(X)
#undef X
        {0}};

static const int commands_taking[] = {
#define X(id, name, argument, commands) commands,
    OPTIONS(X)
#undef X
};

static int choose(const char *what, const char *word, const char *const *choices)
{
    char list[128] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcmp(word, choices[i]) == 0)
            return i;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "", choices[i]);
    }
    wrong_usage("there is no %s `%s`; choose from %s", what, word, list);
}

/* Cuts NAME=VALUE at the sign, and returns the value. */
static char *split_pair(const char *option, const char *form, char *pair)
{
    char *sign = strchr(pair, '=');
    if (!sign || sign == pair || !sign[1])
        wrong_usage("%s takes %s, not `%s`", option, form, pair);
    *sign = '\0';
    return sign + 1;
}

static tirc_arg parse_number(const char *name, const char *text)
{
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return tirc_int(strcasecmp(text, "true") == 0);
    char *end = NULL;
    errno = 0;
    tirc_arg number = text[0] == '-' ? tirc_int(strtoll(text, &end, 10)) : tirc_uint(strtoull(text, &end, 10));
    if (*end || errno) {
        errno = 0;
        number = tirc_float(strtod(text, &end));
    }
    bool overflows = errno && (number.real > 1 || number.real < -1);
    if (*end || overflows || strpbrk(text, " \txX"))
        wrong_usage("--set %s takes a decimal number, not `%s`", name, text);
    return number;
}

static uint64_t parse_whole(const char *option, const char *text, bool may_be_zero)
{
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    if (errno || !text[0] || text[strspn(text, "0123456789")] || (!number && !may_be_zero))
        wrong_usage("%s takes a whole number%s, not `%s`", option, may_be_zero ? "" : " above 0", text);
    return number;
}

static void add_setting(Options *options, char *pair)
{
    const char *value = split_pair("--set", "NAME=VALUE", pair);
    for (size_t i = 0; i < options->setting_count; i++)
        if (strcmp(options->settings[i].name, pair) == 0)
            wrong_usage("--set names %s twice", pair);
    options->settings[options->setting_count++] = (tirc_setting){pair, parse_number(pair, value)};
}

static void add_buffer_file(BufferFiles *files, const char *option, char *pair)
{
    const char *path = split_pair(option, "BUFFER=FILE", pair);
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->at[i].buffer, pair) == 0)
            wrong_usage("%s names %s twice", option, pair);
    files->at[files->count++] = (BufferFile){pair, path};
}

static void add_choice(Options *options, const char *choice)
{
    if (!strchr(choice, ':'))
        wrong_usage("--choose takes 'DECISION: SETTINGS', not `%s`", choice);
    char *earlier = options->choices;
    if (asprintf(&options->choices, "%s%s\n", earlier ? earlier : "", choice) < 0)
        refuse(NULL, "out of memory");
    free(earlier);
}

static void add_targets(Options *options, char *list)
{
    options->has_target_list |= strchr(list, ',') != NULL;
    for (const char *name; (name = strsep(&list, ","));) {
        if (options->target_count == MAX_TARGETS)
            wrong_usage("there are not so many targets");
        options->targets[options->target_count++] = name;
    }
}

/* Only a module takes several. Otherwise the last --target counts, as with any option. */
static void settle_targets(Options *options)
{
    if (options->format != TIRC_FORMAT_MODULE && options->has_target_list)
        wrong_usage("only --emit module takes several targets");
    if (options->format != TIRC_FORMAT_MODULE && options->target_count) {
        options->targets[0] = options->targets[options->target_count - 1];
        options->target_count = 1;
    }
    options->target = options->targets[0];
}

static void set_device(Options *options, const char *name)
{
    int device = choose("device", name, device_names);
    options->on_evaluator = device == DEVICE_EVALUATOR;
    options->device = options->on_evaluator ? TIRC_DEVICE_AUTO : (tirc_device_kind)device;
}

static double parse_positive(const char *option, const char *text, const char *digits)
{
    char *end = NULL;
    double number = strtod(text, &end);
    if (*end || !(number > 0 && number <= INT32_MAX) || text[strspn(text, digits)])
        wrong_usage("%s takes a %snumber above 0, not `%s`", option, strchr(digits, '.') ? "" : "whole ", text);
    return number;
}

static void settle_counting(Options *options)
{
    options->counts |= options->blocks > 0;
    if (!options->counts)
        return;
    if (options->on_evaluator || (options->device != TIRC_DEVICE_AUTO && options->device != TIRC_DEVICE_SIM))
        wrong_usage("--counts and --blocks need the simulator");
    if (options->blocks && (options->check || options->outputs.count))
        wrong_usage("--blocks leaves the results incomplete, so it cannot go with --check or --out");
    options->device = TIRC_DEVICE_SIM;
}

static void take_option(Options *options, Option option, char *value)
{
    switch (option) {
    case OPTION_FUNC: options->function = value; break;
    case OPTION_TARGET: add_targets(options, value); break;
    case OPTION_SET: add_setting(options, value); break;
    case OPTION_SCHEDULE: options->schedule = value; break;
    case OPTION_SEED: options->seed = parse_whole("--seed", value, true); break;
    case OPTION_CHOOSE: add_choice(options, value); break;
    case OPTION_RECORDS: options->records = value; break;
    case OPTION_SECONDS: options->seconds = parse_positive("--seconds", value, "0123456789."); break;
    case OPTION_JOBS: options->jobs = (int)parse_positive("--jobs", value, "0123456789"); break;
    case OPTION_EMIT: options->format = (tirc_format)choose("format", value, format_names); break;
    case OPTION_OUTPUT: options->output = value; break;
    case OPTION_DEVICE: set_device(options, value); break;
    case OPTION_IN: add_buffer_file(&options->inputs, "--in", value); break;
    case OPTION_OUT: add_buffer_file(&options->outputs, "--out", value); break;
    case OPTION_CHECK: options->check = true; break;
    case OPTION_COUNTS: options->counts = true; break;
    case OPTION_BLOCKS: options->blocks = parse_whole("--blocks", value, false); break;
    case OPTION_JSON: options->json = true; break;
    default: break;
    }
}

static _Noreturn void refuse_option(int result, const char *word)
{
    if (result == ':')
        wrong_usage("%s needs a value", word);
    if (optopt > BEFORE_OPTIONS)
        wrong_usage("--%s takes no value", long_options[optopt - OPTION_FUNC].name);
    if (optopt)
        wrong_usage("there is no option -%c", optopt);
    wrong_usage("there is no option %s", word);
}

static void take_operands(Options *options, int count, char **words, unsigned options_seen)
{
    if (count == 0)
        wrong_usage("a command is needed: compile, run, explain, bench, tune or targets");
    options->command = (Command)choose("command", words[0], command_names);
    for (int i = 0; long_options[i].name; i++)
        if ((options_seen >> i & 1) && !(commands_taking[i] >> options->command & 1))
            wrong_usage("`%s` does not take --%s", words[0], long_options[i].name);
    int wanted = WITH_FILE >> options->command & 1 ? 2 : 1;
    if (count < wanted)
        wrong_usage("`%s` needs a FILE", words[0]);
    if (count > wanted && options->command != COMMAND_HELP)
        wrong_usage("`%s` is one argument too many", words[wanted]);
    options->file = words[1];
    if (options->schedule && strcmp(options->schedule, "-") == 0 && strcmp(options->file, "-") == 0)
        wrong_usage("FILE and --schedule cannot both be standard input");
    if (!options->schedule && (options_seen >> (OPTION_SEED - OPTION_FUNC) & 1))
        wrong_usage("--seed needs --schedule");
}

Options parse_options(int argc, char **argv)
{
    Options options = {.format = TIRC_FORMAT_ASM,
                       .output = "-",
                       .settings = allocate((size_t)argc, sizeof(tirc_setting)),
                       .inputs.at = allocate((size_t)argc, sizeof(BufferFile)),
                       .outputs.at = allocate((size_t)argc, sizeof(BufferFile))};
    unsigned seen = 0;
    int result = 0;
    while ((result = getopt_long(argc, argv, ":ho:", long_options, NULL)) != -1) {
        int option = result == 'h' ? OPTION_HELP : result == 'o' ? OPTION_OUTPUT : result;
        if (option <= BEFORE_OPTIONS)
            refuse_option(result, argv[optind - 1]);
        if (option == OPTION_HELP || option == OPTION_VERSION) {
            options.command = option == OPTION_HELP ? COMMAND_HELP : COMMAND_VERSION;
            return options;
        }
        seen |= 1U << (option - OPTION_FUNC);
        take_option(&options, (Option)option, optarg);
    }
    take_operands(&options, argc - optind, argv + optind, seen);
    settle_targets(&options);
    settle_counting(&options);
    return options;
}

void free_options(Options *options)
{
    free(options->choices);
    free(options->settings);
    free(options->inputs.at);
    free(options->outputs.at);
}
