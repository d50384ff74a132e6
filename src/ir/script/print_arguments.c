/* Prints what statements pass to their calls: annotations, shapes, regions and lists. */
#include "ir/script/printer.h"

#include <string.h>

void put_word(Printer *p, const char *words, int position)
{
    for (; position > 0; position--)
        words += strcspn(words, " ") + 1;
    text_append(p->cx, &p->out, words, strcspn(words, " "));
}

void start_line(Printer *p, const char *text)
{
    text_printf(p->cx, &p->out, "%*s%s", p->indent * 4, "", text);
}

static void put_attr_value(Printer *p, AttrValue value)
{
    if (value.string) {
        put_string(p, value.string);
    } else if (value.expr && is_int(value.expr) && value.expr->type.scalar == SCALAR_BOOL) {
        put(p, value.expr->integer ? "True" : "False");
    } else if (value.expr) {
        put_expr(p, value.expr);
    } else {
        put(p, "[");
        for (int i = 0; i < value.list.count; i++) {
            put_comma(p, i);
            put_attr_value(p, value.list.at[i]);
        }
        put(p, "]");
    }
}

static void put_attrs(Printer *p, Attrs attrs)
{
    put(p, "{");
    for (int i = 0; i < attrs.count; i++) {
        const char *key = attrs.at[i].key, *rest = after_prefix(key, "tir.");
        put_comma(p, i);
        put_string(p, rest ? format_text(p->cx, "tirx.%s", rest) : key);
        put(p, ": ");
        put_attr_value(p, attrs.at[i].value);
    }
    put(p, "}");
}

void put_annotations(Printer *p, Attrs attrs)
{
    if (attrs.count) {
        put(p, ", annotations=");
        put_attrs(p, attrs);
    }
}

void put_attrs_line(Printer *p, const char *call, Attrs attrs)
{
    if (attrs.count) {
        start_line(p, call);
        put_attrs(p, attrs);
        put(p, ")\n");
    }
}

static void put_extents(Printer *p, Exprs extents, bool in_signature)
{
    put(p, "(");
    for (int i = 0; i < extents.count; i++) {
        put_comma(p, i);
        int start = p->out.count;
        put_expr(p, extents.at[i]);
        if (in_signature && !is_int(extents.at[i])) {
            const char *text = format_text(p->cx, "%s", p->out.at + start);
            p->out.count = start;
            put_string(p, text);
        }
    }
    put(p, extents.count == 1 ? ",)" : ")");
}

void put_buffer_description(Printer *p, Buffer buffer, bool in_signature)
{
    put_extents(p, buffer->shape, in_signature);
    text_printf(p->cx, &p->out, ", \"%s\"", scalar_name(buffer->type.scalar));
    if (buffer->strides.count) {
        put(p, ", strides=");
        put_extents(p, buffer->strides, in_signature);
    }
    if (buffer->scope != SCOPE_GLOBAL)
        text_printf(p->cx, &p->out, ", scope=\"%s\"", scope_name(buffer->scope));
    if (buffer->offset) {
        put(p, ", first_byte=");
        put_expr(p, buffer->offset);
    }
}

void put_buffer_line(Printer *p, Buffer buffer, const char *call, Attrs attrs)
{
    start_line(p, declare_name(p, buffer, buffer->name));
    text_printf(p->cx, &p->out, " = T.%s(", call);
    put_buffer_description(p, buffer, false);
    put_annotations(p, attrs);
    put(p, ")\n");
}

void put_bounds(Printer *p, Range range, const char *separator)
{
    put_pair(p, range.min, separator, add(p->cx, range.min, range.extent));
}

static void put_region(Printer *p, Region region)
{
    put_name(p, region.buffer, region.buffer->name);
    put(p, region.ranges.count ? "[" : "[()");
    for (int i = 0; i < region.ranges.count; i++) {
        Range range = region.ranges.at[i];
        bool is_point = equals_int(range.extent, 1);
        Expr stop = is_point ? NULL : add(p->cx, range.min, range.extent);
        put_comma(p, i);
        put_implied(p, range.min, range.min->type);
        if (stop) {
            put(p, ":");
            put_implied(p, stop, stop->type);
        }
    }
    put(p, "]");
}

void put_regions(Printer *p, Regions regions, int earlier)
{
    for (int i = 0; i < regions.count; i++) {
        put_comma(p, earlier + i);
        put_region(p, regions.at[i]);
    }
    put(p, ")\n");
}

void put_buffer_list(Printer *p, Buffers buffers)
{
    put(p, "[");
    for (int i = 0; i < buffers.count; i++) {
        put_comma(p, i);
        put_name(p, buffers.at[i], buffers.at[i]->name);
    }
    put(p, "]");
}

void put_expr_list(Printer *p, Exprs list)
{
    put(p, "[");
    for (int i = 0; i < list.count; i++) {
        put_comma(p, i);
        put_expr(p, list.at[i]);
    }
    put(p, "]");
}
