/* How a block stops, and the words for it. */
#include "sim/machine.h"

#include <stdio.h>

uint32_t coordinate(uint64_t index, const uint32_t extents[3], int axis)
{
    for (int inner = 0; inner < axis; inner++)
        index /= extents[inner];
    return (uint32_t)(index % extents[axis]);
}

static Phrase position(const char *noun, uint64_t index, const uint32_t extents[3])
{
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s (%u, %u, %u)", noun, coordinate(index, extents, 0),
             coordinate(index, extents, 1), coordinate(index, extents, 2));
    return phrase;
}

Phrase actor_name(const Run *run, Actor actor)
{
    if (actor < WARP_ACTORS)
        return position("thread", actor, run->launch->block);
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "warp %u", actor - WARP_ACTORS);
    return phrase;
}

Phrase block_name(const Run *run, uint64_t index)
{
    return position("block", index, run->launch->grid);
}

const char *access_verb(const Access *access)
{
    return access->writes ? "writes" : "reads";
}

Phrase at_line(int line)
{
    Phrase phrase = {"at an unknown line"};
    if (line)
        snprintf(phrase.text, sizeof phrase.text, "at line %d", line);
    return phrase;
}

static _Noreturn void abandon(Block *block, int line, Race race)
{
    Cluster *cluster = block->cluster;
    Fault *fault = &cluster->fault;
    fault->happened = true;
    fault->cluster = cluster->ordinal;
    fault->block = block->index;
    fault->line = line;
    fault->race = race;
    fiber_switch(&cluster->abandoned, &cluster->host);
    __builtin_unreachable();
}

void stop(Block *block, Actor actor, int line, const char *format, ...)
{
    char *text = block->cluster->fault.text;
    int used = snprintf(text, sizeof block->cluster->fault.text, "%s ", actor_name(block->run, actor).text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof block->cluster->fault.text - used, format, arguments);
    va_end(arguments);
    abandon(block, line, (Race){0});
}

void stop_at_race(Block *block, Race race)
{
    abandon(block, race.later.access->line, race);
}

static void describe_means(Ctx *cx, Text *text, const Party *party)
{
    if (party->access->title)
        text_printf(cx, text, " by %s", party->access->title);
}

static const char *describe_race(Ctx *cx, const Run *run, const Race *race)
{
    const Party *later = &race->later, *earlier = &race->earlier;
    Text text = {0};
    text_printf(cx, &text, "%s: %s %s byte %llu of %s",
                race->kind == RACE_WITH_NOTHING      ? "unwritten memory"
                : race->kind == RACE_BETWEEN_PROXIES ? "missing proxy fence"
                                                     : "data race",
                actor_name(run, later->actor).text, access_verb(later->access),
                (unsigned long long)(race->address - race->region->start), race->region->name);
    if (later->access->proxy == PROXY_ASYNC)
        describe_means(cx, &text, later);
    if (race->kind == RACE_WITH_NOTHING)
        text_printf(cx, &text, ", which holds no value");
    if (!earlier->access)
        return text.at;
    text_printf(cx, &text, ", which %s", actor_name(run, earlier->actor).text);
    if (earlier->block != later->block)
        text_printf(cx, &text, " of %s", block_name(run, earlier->block).text);
    text_printf(cx, &text, " %s", access_verb(earlier->access));
    int other = earlier->access->region;
    if (other != ANY_REGION && &run->regions.at[other] != race->region)
        text_printf(cx, &text, " as %s", run->regions.at[other].name);
    text_printf(cx, &text, " %s", at_line(earlier->access->line).text);
    if (race->kind == RACE_IN_BLOCK)
        text_printf(cx, &text, " with no barrier between");
    if (race->kind == RACE_BETWEEN_PROXIES)
        text_printf(cx, &text, " with no fence.proxy.async between");
    if (race->kind == RACE_WITH_COPY) {
        describe_means(cx, &text, earlier);
        text_printf(cx, &text, " that is still in flight");
    }
    return text.at;
}

void fail_with_fault(Ctx *cx, const Run *run, const Fault *fault, const char *postscript)
{
    const PlanKernel *kernel = run->kernel->plan;
    fail(cx, fault->line ? (Loc){fault->line, 1} : kernel->loc, "kernel %s, %s: %s%s", kernel->name,
         block_name(run, fault->block).text,
         fault->race.kind == RACE_NONE ? fault->text : describe_race(cx, run, &fault->race), postscript);
}
