#include "files.h"

#include "fatal.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void require_below(const char *path, size_t size, size_t most)
{
    if (size >= most)
        refuse(path, "it is too large: it has %zu MiB or more", most >> 20);
}

static Contents read_stream(FILE *file, const char *path, size_t most)
{
    enum { SPARE_BYTES = 1 << 16 };
    struct stat status;
    size_t known_size = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    require_below(path, known_size, most);
    Contents contents = {0};
    do {
        size_t capacity = contents.size ? 2 * contents.size : known_size + SPARE_BYTES;
        contents.at = allocated(realloc(contents.at, capacity + 1));
        contents.size += fread(contents.at + contents.size, 1, capacity - contents.size, file);
        require_below(path, contents.size, most);
    } while (!feof(file) && !ferror(file));
    if (ferror(file))
        refuse(path, "cannot read it: %s", strerror(errno));
    contents.at[contents.size] = '\0';
    return contents;
}

static Contents read_below(const char *path, size_t most)
{
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, "<stdin>", most);
    FILE *file = fopen(path, "rb");
    if (!file)
        refuse(path, "cannot read it: %s", strerror(errno));
    Contents contents = read_stream(file, path, most);
    fclose(file);
    return contents;
}

Contents read_file(const char *path)
{
    return read_below(path, SIZE_MAX);
}

Contents read_program(const char *path)
{
    enum { MAX_PROGRAM_BYTES = 256 << 20 };
    return read_below(path, MAX_PROGRAM_BYTES);
}

bool is_standard_output(const char *path)
{
    struct stat named, output;
    return strcmp(path, "-") == 0 || (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
                                      named.st_dev == output.st_dev && named.st_ino == output.st_ino);
}

void flush_standard_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        refuse(NULL, "cannot write to standard output: %s", strerror(errno));
}

/* These return false and leave the reason in errno. */

static bool write_contents(FILE *file, Contents contents)
{
    return fwrite(contents.at, 1, contents.size, file) == contents.size && fflush(file) == 0;
}

static bool write_and_close(FILE *file, Contents contents)
{
    if (!file)
        return false;
    if (write_contents(file, contents))
        return fclose(file) == 0;
    int reason = errno;
    fclose(file);
    errno = reason;
    return false;
}

/* Both are NULL for what is written in place. */
typedef struct {
    char *temporary, *destination;
} Replacement;

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

static bool stage_replacement(const OutputFile *file, Replacement *replacement)
{
    if (is_standard_output(file->path))
        return true;
    struct stat old;
    bool exists = stat(file->path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return true;
    if (exists ? access(file->path, W_OK) != 0 : errno != ENOENT)
        return false;
    replacement->destination = exists ? realpath(file->path, NULL) : strdup(file->path);
    if (!replacement->destination)
        return false;
    const char *slash = strrchr(replacement->destination, '/');
    int folder_length = slash ? (int)(slash + 1 - replacement->destination) : 0;
    char *temporary = NULL;
    if (asprintf(&temporary, "%.*s.tirc-XXXXXX", folder_length, replacement->destination) < 0)
        return false;
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) {
        free(temporary);
        return false;
    }
    replacement->temporary = temporary;
    fchmod(descriptor, exists ? old.st_mode & ACCESSPERMS : new_file_mode()); /* some file systems have no modes */
    return write_and_close(fdopen(descriptor, "wb"), file->contents);
}

static bool write_in_place(const OutputFile *file, Replacement *replacement)
{
    if (replacement->temporary)
        return true;
    return is_standard_output(file->path) ? write_contents(stdout, file->contents)
                                          : write_and_close(fopen(file->path, "wb"), file->contents);
}

static bool commit_replacement(const OutputFile *file, Replacement *replacement)
{
    (void)file;
    return !replacement->temporary || rename(replacement->temporary, replacement->destination) == 0;
}

void write_files(const OutputFile *files, size_t count)
{
    static bool (*const phases[])(const OutputFile *, Replacement *) = {stage_replacement, write_in_place,
                                                                        commit_replacement};
    Replacement *replacements = allocate(count, sizeof(Replacement));
    const char *failed = NULL;
    for (size_t phase = 0; phase < sizeof phases / sizeof phases[0]; phase++)
        for (size_t i = 0; i < count && !failed; i++)
            if (!phases[phase](&files[i], &replacements[i]))
                failed = files[i].path;
    int reason = errno;
    for (size_t i = 0; i < count; i++) {
        if (failed && replacements[i].temporary)
            unlink(replacements[i].temporary);
        free(replacements[i].temporary);
        free(replacements[i].destination);
    }
    free(replacements);
    if (failed && strcmp(failed, "-") == 0)
        refuse(NULL, "cannot write to standard output: %s", strerror(reason));
    if (failed)
        refuse(failed, "cannot write it: %s", strerror(reason));
}
