/* Written in place, so that the path may be a pipe or a link. */

#include "cli/output_file.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *output, const char *path)
{
    struct stat input;

    return (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input)) == 0 &&
           input.st_ino == output->st_ino && input.st_dev == output->st_dev;
}

enum fore_status output_file_check(const char *option, const char *path,
                                   const struct fore_texts *inputs, const char *noun,
                                   struct fore_error *error)
{
    struct stat output;
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s", path);

    if (stat(path, &output) != 0)
        return errno == ENOENT && path[0] != 0 && access(dirname(folder), W_OK) == 0
                   ? FORE_OK
                   : fore_fail_errno(error, "%s %s", option, path);

    if (S_ISDIR(output.st_mode))
        return fore_fail(error, FORE_INVALID, "%s %s is a folder", option, path);

    for (size_t i = 0; i < inputs->count; i++) {
        if (is_same_file(&output, inputs->items[i]))
            return fore_fail(error, FORE_INVALID, "%s %s would replace %s", option, path, noun);
    }

    return access(path, W_OK) == 0 ? FORE_OK : fore_fail_errno(error, "%s %s", option, path);
}

enum fore_status output_file_write(const char *path, struct fore_buffer *content,
                                   struct fore_error *error)
{
    FILE *file = content->failed ? NULL : fopen(path, "we");
    bool is_written = file != NULL && fwrite(content->data, content->length, 1, file) == 1;

    is_written &= file != NULL && fclose(file) == 0;

    enum fore_status status = is_written ? FORE_OK : fore_fail_errno(error, "writing %s", path);

    fore_buffer_fini(content);
    return status;
}
