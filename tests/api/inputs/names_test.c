/* Names from the source stay text in whatever tirc writes. */
#include "../../passes/lower/harness.h"

#include "base/containers.h"

#include <jansson.h>
#include <string.h>

/* As a script spells the block's name, and as it is. */
#define SPELLED " \\\"\\n.entry MARK; */ \\\\ %s%n: "
#define MEANT " \"\n.entry MARK; */ \\ %s%n: "

enum { LONG_NAME_CHARACTERS = 300 };

static const char *long_word(Ctx *cx)
{
    Text word = {0};
    for (int i = 0; i < LONG_NAME_CHARACTERS; i++)
        text_printf(cx, &word, "行");
    return word.at;
}

static Trial strangely_named(Ctx *cx, const char *target)
{
    const char *source = format_text(cx,
                                     "@T.prim_func\n"
                                     "def größe(行: T.Buffer(('名',), 'int32'), ret: T.Buffer(('名',), 'int32')):\n"
                                     " 名 = T.int64()\n"
                                     " for i in range(名):\n"
                                     "  with T.sblock(\"%s%s\"):\n"
                                     "   é = T.axis.spatial(名, i)\n"
                                     "   ret[é] = 行[é] + 1\n",
                                     SPELLED, long_word(cx));
    return (Trial){.source = source, .target = target, .settings = {{"名", tirc_int(40)}}};
}

TEST_EACH(names_stay_out_of_code, 2)
{
    Ctx cx = {0};
    Trial trial = strangely_named(&cx, warp_kinds[_i]);
    const tirc_format formats[] = {TIRC_FORMAT_LLVM, TIRC_FORMAT_ASM};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        char *code = emitted(&trial, formats[i]);
        ck_assert_ptr_nonnull(strstr(code, "gr____e_"));
        ck_assert_ptr_null(strstr(code, "MARK"));
        ck_assert_ptr_null(strstr(code, "行"));
        tirc_free(code);
    }
    ctx_release(&cx);
}

TEST(names_survive_printing)
{
    Ctx cx = {0};
    Trial trial = strangely_named(&cx, "sm_80");
    char *printed = emitted(&trial, TIRC_FORMAT_TIR);
    ck_assert_ptr_nonnull(strstr(printed, "\\x0a.entry MARK"));
    trial.source = printed;
    expect_correct(&trial, NULL);
    tirc_free(printed);
    ctx_release(&cx);
}

static bool holds_string(json_t *json, const char *wanted)
{
    bool is_found = json_is_string(json) && strcmp(json_string_value(json), wanted) == 0;
    for (size_t i = 0; i < json_array_size(json); i++)
        is_found |= holds_string(json_array_get(json, i), wanted);
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        is_found |= holds_string(json_object_iter_value(at), wanted);
    return is_found;
}

TEST(names_are_whole_in_json_and_their_decisions_can_be_chosen)
{
    Ctx cx = {0};
    Trial trial = strangely_named(&cx, "sm_80");
    char *text = explained(&trial);
    json_t *json = json_loads(text, 0, NULL);
    ck_assert(holds_string(json, format_text(&cx, "%s%s", MEANT, long_word(&cx))));
    Choices choices = choices_of(&trial);
    ck_assert_int_gt(choices.count, 0);
    trial.choices = choices.at[choices.count - 1];
    expect_correct(&trial, NULL);
    free_choices(&choices);
    json_decref(json);
    tirc_free(text);
    ctx_release(&cx);
}

TEST(names_survive_saving)
{
    Ctx cx = {0};
    const char *source = strangely_named(&cx, "sm_80").source;
    tirc_compile_options options = {sizeof options, .target = "sm_80"};
    tirc_module *compiled = NULL, *opened = NULL;
    char *bytes = NULL;
    size_t size = 0;
    ck_assert_int_eq(tirc_compile(source, strlen(source), &options, &compiled, NULL), TIRC_OK);
    ck_assert_int_eq(tirc_save(&compiled, 1, &bytes, &size, NULL), TIRC_OK);
    ck_assert_int_eq(tirc_module_open(bytes, size, NULL, &opened, NULL), TIRC_OK);
    const tirc_module_info *info = tirc_module_describe(opened);
    ck_assert_str_eq(info->name, "größe");
    ck_assert_str_eq(info->params[0]->name, "行");
    ck_assert_str_eq(info->symbols[0], "名");
    tirc_module_free(opened);
    tirc_module_free(compiled);
    tirc_free(bytes);
    ctx_release(&cx);
}
