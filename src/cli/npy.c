#include "npy.h"

#include "fatal.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "GPUs and their hosts are little-endian");

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof MAGIC - 1, VERSION_BYTES = 2, DATA_ALIGNMENT = 64 };
enum { CODE_BOOL = 6, CODE_E5M2 = 12 }; /* DLPack 0.6 has no names for them */

/* NumPy's letter for each of DLPack's type codes that it has. */
static const char kind_letters[] = {[kDLInt] = 'i', [kDLUInt] = 'u', [kDLFloat] = 'f', [CODE_BOOL] = 'b'};

static char kind_letter(DLDataType dtype)
{
    if (dtype.code < sizeof kind_letters && kind_letters[dtype.code])
        return kind_letters[dtype.code];
    return 'V';
}

static void copy_axis(char *to, const tirc_layout *to_layout, const char *from, const tirc_layout *from_layout,
                      size_t element_bytes, int axis)
{
    if (axis == to_layout->rank) {
        memcpy(to, from, element_bytes);
        return;
    }
    size_t extent = (size_t)to_layout->shape[axis];
    if (axis == to_layout->rank - 1 && to_layout->strides[axis] == 1 && from_layout->strides[axis] == 1) {
        memcpy(to, from, extent * element_bytes);
        return;
    }
    for (size_t i = 0; i < extent; i++)
        copy_axis(to + i * (size_t)to_layout->strides[axis] * element_bytes, to_layout,
                  from + i * (size_t)from_layout->strides[axis] * element_bytes, from_layout, element_bytes, axis + 1);
}

void copy_elements(void *to, const tirc_layout *to_layout, const void *from, const tirc_layout *from_layout,
                   size_t element_bytes)
{
    if (to_layout->bytes)
        copy_axis(to, to_layout, from, from_layout, element_bytes, 0);
}

/* Sets the strides and the bytes from the shape. False if that overflows. */
static bool make_compact(tirc_layout *layout, size_t element_bytes, bool is_column_major)
{
    int64_t elements = 1;
    for (int i = 0; i < layout->rank; i++) {
        int axis = is_column_major ? i : layout->rank - 1 - i;
        layout->strides[axis] = elements;
        if (__builtin_mul_overflow(elements, layout->shape[axis], &elements))
            return false;
    }
    return !__builtin_mul_overflow(elements, element_bytes, &layout->bytes);
}

/* Reading: the header is a Python literal, {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } ------------- */

typedef struct {
    const char *path;
    const char *next; /* within text that ends with a NUL */
} Scanner;

static _Noreturn void refuse_header(const Scanner *scanner, const char *expected)
{
    refuse(scanner->path, "its .npy header is damaged: expected %s", expected);
}

static bool accept(Scanner *scanner, const char *token)
{
    while (isspace((unsigned char)*scanner->next))
        scanner->next++;
    bool is_next = strncmp(scanner->next, token, strlen(token)) == 0;
    if (is_next)
        scanner->next += strlen(token);
    return is_next;
}

static void expect(Scanner *scanner, const char *token)
{
    if (!accept(scanner, token))
        refuse_header(scanner, token);
}

typedef struct {
    char text[32];
} Word;

static Word scan_string(Scanner *scanner)
{
    if (!accept(scanner, "'") && !accept(scanner, "\""))
        refuse_header(scanner, "a string");
    const char *end = strchr(scanner->next, scanner->next[-1]);
    Word word = {0};
    if (!end || (size_t)(end - scanner->next) >= sizeof word.text)
        refuse_header(scanner, "the end of a string");
    memcpy(word.text, scanner->next, (size_t)(end - scanner->next));
    scanner->next = end + 1;
    return word;
}

static void scan_shape(Scanner *scanner, tirc_layout *layout)
{
    layout->rank = 0;
    expect(scanner, "(");
    while (!accept(scanner, ")")) {
        if (layout->rank == TIRC_MAX_RANK)
            refuse(scanner->path, "it has more than %d axes", TIRC_MAX_RANK);
        char *end = NULL;
        errno = 0;
        layout->shape[layout->rank++] = strtoll(scanner->next, &end, 10);
        if (!isdigit((unsigned char)*scanner->next) || errno)
            refuse_header(scanner, "an extent");
        scanner->next = end;
        accept(scanner, "L"); /* Python 2 wrote it */
        if (!accept(scanner, ",") && *scanner->next != ')')
            refuse_header(scanner, ", or )");
    }
}

typedef struct {
    Word descr;
    bool is_column_major;
    tirc_layout layout;
} Header;

static Header scan_header(Scanner *scanner)
{
    Header header = {.layout.rank = -1};
    bool has_order = false;
    expect(scanner, "{");
    while (!accept(scanner, "}")) {
        Word key = scan_string(scanner);
        expect(scanner, ":");
        if (strcmp(key.text, "descr") == 0) {
            if (accept(scanner, "["))
                refuse(scanner->path, "it holds records (a structured dtype), not numbers");
            header.descr = scan_string(scanner);
        } else if (strcmp(key.text, "fortran_order") == 0) {
            has_order = true;
            header.is_column_major = accept(scanner, "True");
            if (!header.is_column_major)
                expect(scanner, "False");
        } else if (strcmp(key.text, "shape") == 0) {
            scan_shape(scanner, &header.layout);
        } else {
            refuse_header(scanner, "descr, fortran_order or shape");
        }
        accept(scanner, ",");
    }
    if (!header.descr.text[0] || !has_order || header.layout.rank < 0)
        refuse_header(scanner, "all of descr, fortran_order and shape");
    return header;
}

/* `descr` is such as "<f4". */
static DLDataType element_type(const char *path, const char *descr, DLDataType wanted)
{
    enum { MAX_BYTES = 8 };
    const char *kind = descr + (strchr("<>|=", descr[0]) != NULL);
    char *end = NULL;
    long bytes = *kind ? strtol(kind + 1, &end, 10) : 0;
    if (bytes > 0 && bytes <= MAX_BYTES && !*end) {
        /* ml_dtypes saves float8_e5m2 as "f1", and its other types as "V". */
        bool is_raw = *kind == 'V' || *kind == 'u' || (*kind == 'f' && wanted.code == CODE_E5M2);
        if (kind_letter(wanted) == 'V' && is_raw && bytes * 8 == wanted.bits)
            return wanted;
        const char *letter = memchr(kind_letters, *kind, sizeof kind_letters);
        if (letter)
            return (DLDataType){(uint8_t)(letter - kind_letters), (uint8_t)(bytes * 8), 1};
    }
    refuse(path, "its dtype '%s' is not one that this buffer can have", descr);
}

static void swap_bytes(char *data, size_t bytes, size_t element_bytes)
{
    for (char *element = data; element < data + bytes; element += element_bytes) {
        for (size_t i = 0; i < element_bytes / 2; i++) {
            char low = element[i];
            element[i] = element[element_bytes - 1 - i];
            element[element_bytes - 1 - i] = low;
        }
    }
}

/* Returns where the data starts. */
static size_t read_header(const char *path, Contents file, Header *header)
{
    if (file.size >= 2 && memcmp(file.at, "PK", 2) == 0)
        refuse(path, "it is a zip archive, such as .npz or .pt; save the one array with numpy.save");
    if (file.size < MAGIC_BYTES || memcmp(file.at, MAGIC, MAGIC_BYTES) != 0)
        refuse(path, "it is not a .npy file");
    int version = (unsigned char)file.at[MAGIC_BYTES];
    size_t length_bytes = version == 1 ? 2 : 4, start = MAGIC_BYTES + VERSION_BYTES + length_bytes, length = 0;
    if (file.size >= start)
        memcpy(&length, file.at + start - length_bytes, length_bytes);
    if (file.size >= start && (version < 1 || version > 3))
        refuse(path, "it has version %d of the .npy format, and tirc reads 1 to 3", version);
    if (file.size < start + length)
        refuse(path, "it is truncated: it ends within its header");
    char *end = file.at + start + length, covered = *end;
    *end = '\0';
    *header = scan_header(&(Scanner){path, file.at + start});
    *end = covered;
    return start + length;
}

NpyArray decode_npy(const char *path, Contents file, DLDataType wanted)
{
    Header header;
    size_t start = read_header(path, file, &header);
    NpyArray array = {file, file.at + start, element_type(path, header.descr.text, wanted), header.layout};
    size_t element_bytes = array.dtype.bits / 8;
    if (!make_compact(&array.layout, element_bytes, header.is_column_major))
        refuse(path, "its shape is too large");
    if (file.size - start != array.layout.bytes)
        refuse(path, "it is %s: its header calls for %zu bytes of data, and there are %zu",
               file.size - start < array.layout.bytes ? "truncated" : "longer than one array", array.layout.bytes,
               file.size - start);
    if (header.descr.text[0] == '>')
        swap_bytes(file.at + start, array.layout.bytes, element_bytes);
    return array;
}

/* Writing ---------------------------------------------------------------------------------------------------------- */

Contents encode_npy(const void *data, DLDataType dtype, const tirc_layout *layout)
{
    enum { PREFIX_BYTES = MAGIC_BYTES + VERSION_BYTES + 2, MAX_EXTENT_CHARS = 22 };
    size_t element_bytes = dtype.bits / 8;
    char kind = kind_letter(dtype);
    char text[128 + TIRC_MAX_RANK * MAX_EXTENT_CHARS];
    int length = sprintf(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                         element_bytes == 1 || kind == 'V' ? '|' : '<', kind, element_bytes);
    for (int axis = 0; axis < layout->rank; axis++)
        length += sprintf(text + length, "%s%" PRId64, axis ? ", " : "", layout->shape[axis]);
    length += sprintf(text + length, "%s), }", layout->rank == 1 ? "," : "");
    size_t start = (size_t)(PREFIX_BYTES + length + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT;

    tirc_layout compact = *layout;
    if (!make_compact(&compact, element_bytes, false) || compact.bytes > SIZE_MAX - start)
        refuse(NULL, "an output is too large to save");
    Contents file = {allocate(start + compact.bytes, 1), start + compact.bytes};
    uint16_t header_bytes = (uint16_t)(start - PREFIX_BYTES);
    memcpy(file.at, MAGIC, MAGIC_BYTES);
    file.at[MAGIC_BYTES] = 1;
    memcpy(file.at + MAGIC_BYTES + VERSION_BYTES, &header_bytes, sizeof header_bytes);
    memset(file.at + PREFIX_BYTES, ' ', header_bytes);
    memcpy(file.at + PREFIX_BYTES, text, (size_t)length);
    file.at[start - 1] = '\n';
    copy_elements(file.at + start, &compact, data, layout, element_bytes);
    return file;
}
