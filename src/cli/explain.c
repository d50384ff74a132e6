/* `explain`: the library's JSON, as it is or for people. */
#include "commands.h"
#include "registers.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A size is a number, or a formula if it is open. */
static void print_size(const char *before, const json_t *size, const char *after)
{
    if (json_is_string(size))
        printf("%s(%s)%s", before, json_string_value(size), after);
    else
        printf("%s%lld%s", before, (long long)json_integer_value(size), after);
}

static void print_extents(const json_t *kernel, const char *key)
{
    const json_t *extents = json_object_get(kernel, key);
    printf("  %-14s", key);
    for (size_t axis = 0; axis < json_array_size(extents); axis++)
        print_size(axis ? " x " : "", json_array_get(extents, axis), "");
    putchar('\n');
}

static void print_registers(const json_t *registers)
{
    if (!registers) {
        puts("  registers     unknown: that takes a ptxas on the PATH which knows this target");
        return;
    }
    printf("  registers     %lld", number_at(registers, "vector"));
    if (json_object_get(registers, "scalar"))
        printf(" and %lld scalar ones", number_at(registers, "scalar"));
    printf(", %lld bytes spilled, %lld bytes of local memory (from %s)\n", number_at(registers, "spilled_bytes"),
           number_at(registers, "local_bytes"), text_at(registers, "source"));
}

static void print_kernel(const json_t *kernel)
{
    printf("\nkernel %s", text_at(kernel, "name"));
    if (number_at(kernel, "launches") > 1)
        printf(", launched %lld times", number_at(kernel, "launches"));
    putchar('\n');
    print_field("when", text_at(kernel, "when"));
    const json_t *notes = json_object_get(kernel, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        print_field(text_at(json_array_get(notes, i), "key"), text_at(json_array_get(notes, i), "text"));
    print_extents(kernel, "grid");
    print_extents(kernel, "block");
    print_size("  shared        ", json_object_get(kernel, "shared_bytes"), " bytes\n");
    const json_t *shared = json_object_get(kernel, "shared");
    for (size_t i = 0; i < json_array_size(shared); i++) {
        const json_t *buffer = json_array_get(shared, i);
        printf("                %s", text_at(buffer, "name"));
        print_size(": ", json_object_get(buffer, "bytes"), " bytes");
        print_size(" at ", json_object_get(buffer, "offset"), "\n");
    }
    print_registers(json_object_get(kernel, "registers"));
    const json_t *instructions = json_object_get(kernel, "instructions");
    for (size_t i = 0; i < json_array_size(instructions); i++)
        printf("  %-14s%s\n", i ? "" : "instructions", json_string_value(json_array_get(instructions, i)));
}

static void print_decision(const json_t *decision)
{
    const json_t *candidates = json_object_get(decision, "candidates");
    const char *taken = text_at(decision, "taken");
    size_t place = 0;
    while (strcmp(text_at(json_array_get(candidates, place), "settings"), taken) != 0)
        place++;
    puts("\ndecision");
    print_field("name", text_at(decision, "name"));
    print_field("when", text_at(decision, "when"));
    print_field("taken", taken);
    printf("  prediction    %.3g us, number %zu of %zu candidates\n",
           1e6 * json_number_value(json_object_get(json_array_get(candidates, place), "predicted_seconds")), place + 1,
           json_array_size(candidates));
}

static void print_workspaces(const json_t *plan)
{
    if (json_is_null(json_object_get(plan, "workspace_bytes")))
        puts("\nworkspace       depends on the sizes");
    else
        printf("\nworkspace       %lld bytes\n", number_at(plan, "workspace_bytes"));
    const json_t *workspaces = json_object_get(plan, "workspaces");
    for (size_t i = 0; i < json_array_size(workspaces); i++) {
        const json_t *bytes = json_object_get(json_array_get(workspaces, i), "bytes");
        if (json_is_string(bytes) || json_integer_value(bytes)) {
            printf("                %s", text_at(json_array_get(workspaces, i), "name"));
            print_size(": ", bytes, " bytes\n");
        }
    }
}

static void print_records(const json_t *records)
{
    if (text_at(records, "problem"))
        printf("Tuning records are left out: %s\n", text_at(records, "problem"));
    else if (records)
        printf("It follows tuning records in %s.\n", text_at(records, "file"));
}

static void print_explanation(const json_t *plan)
{
    printf("%s for %s\n", text_at(plan, "function"), text_at(plan, "target"));
    if (json_is_false(json_object_get(plan, "scheduled")))
        puts("It is not scheduled, so the planner made its kernels.");
    print_records(json_object_get(plan, "records"));
    const json_t *open_sizes = json_object_get(plan, "open_sizes");
    for (size_t i = 0; i < json_array_size(open_sizes); i++)
        printf("%s%s", i ? ", " : "This is all that it may launch. For one call, --set NAME=VALUE can give ",
               json_string_value(json_array_get(open_sizes, i)));
    if (json_array_size(open_sizes))
        puts(".");
    const json_t *kernels = json_object_get(plan, "kernels");
    if (json_array_size(kernels) == 0)
        puts("With these sizes it launches nothing.");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        print_kernel(json_array_get(kernels, i));
    const json_t *decisions = json_object_get(plan, "decisions");
    for (size_t i = 0; i < json_array_size(decisions); i++)
        print_decision(json_array_get(decisions, i));
    print_workspaces(plan);
}

int explain_command(const Options *options)
{
    Source source = {0};
    open_source(&source, options, options->target);
    tirc_call call = call_with_settings(options);
    char *text = NULL;
    must_have_sizes(&source, tirc_explain(source.module, &call, &text, &source.error));
    json_t *plan = take_json(text);
    add_registers(&source, json_object_get(plan, "kernels"));
    if (options->json) {
        json_dumpf(plan, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_explanation(plan);
    }
    json_decref(plan);
    close_source(&source);
    return EXIT_SUCCESS;
}
