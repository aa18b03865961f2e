/* The files in which AWS tools keep profiles. An id, its secret and its token always come from one
 * file. */

#include "net/aws_profile.h"

#include <stdio.h>

#include "base/numbers.h"
#include "format/ini.h"
#include "net/environment.h"

#define FILE_MAX_BYTES (16 * FORE_MIB)

enum fore_status fore_aws_file_read(const char *path, struct fore_buffer *text,
                                    struct fore_error *error)
{
    FILE *stream = fopen(path, "rbe");
    enum fore_status status = FORE_OK;
    char piece[4096];
    size_t length;

    if (stream == NULL)
        return fore_fail_errno(error, "opening %s", path);

    do {
        length = fread(piece, 1, sizeof piece, stream);
        fore_buffer_append(text, piece, length);
    } while (length > 0 && !text->failed && text->length <= FILE_MAX_BYTES);

    if (ferror(stream))
        status = fore_fail_errno(error, "reading %s", path);
    else if (text->length > FILE_MAX_BYTES)
        status = fore_fail(error, FORE_INVALID, "%s is too large for a file of AWS settings", path);
    else if (text->failed)
        status = fore_fail_memory(error);

    fclose(stream);
    return status;
}

static void find_file(const char *variable, const char *usual, struct fore_buffer *path)
{
    struct fore_buffer named = {0};
    const char *text = usual;

    if (fore_variable_take(FORE_NAMES(variable), &named) != NULL)
        text = fore_buffer_text(&named);
    if (strncmp(text, "~/", 2) == 0 && fore_variable_take(FORE_NAMES("HOME"), path) != NULL)
        text++;

    fore_buffer_print(path, "%s", text);
    path->failed |= named.failed;
    fore_buffer_fini(&named);
}

static enum fore_status load_file(struct fore_profile_file *file, bool needed,
                                  struct fore_error *error)
{
    if (file->path.failed)
        return fore_fail_memory(error);

    enum fore_status status = fore_aws_file_read(fore_buffer_text(&file->path), &file->text, error);
    bool unreadable = status == FORE_DENIED || status == FORE_IO;

    return status == FORE_NOT_FOUND || (unreadable && !needed) ? FORE_OK : status;
}

static void choose(struct fore_profiles *profiles, const char *imposed)
{
    profiles->is_imposed = imposed[0] != 0;

    if (profiles->is_imposed) {
        profiles->chosen_by = "the site";
        fore_buffer_print(&profiles->chosen, "%s", imposed);
        return;
    }

    profiles->chosen_by =
        fore_variable_take(FORE_NAMES("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), &profiles->chosen);
    if (profiles->chosen_by == NULL)
        fore_buffer_print(&profiles->chosen, "default");
}

enum fore_status fore_profiles_init(struct fore_profiles *profiles, const char *imposed,
                                    bool needed, struct fore_error *error)
{
    *profiles = (struct fore_profiles){0};

    choose(profiles, imposed);
    if (profiles->chosen.failed)
        return fore_fail_memory(error);

    find_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", &profiles->credentials.path);
    find_file("AWS_CONFIG_FILE", "~/.aws/config", &profiles->config.path);

    const char *name = fore_buffer_text(&profiles->chosen);
    enum fore_status status = load_file(&profiles->credentials, needed, error);

    if (status == FORE_OK)
        status = load_file(&profiles->config, needed, error);
    if (status != FORE_OK || !needed || profiles->chosen_by == NULL ||
        fore_profiles_have(profiles, name))
        return status;

    return fore_fail(error, FORE_INVALID, "%s names the profile \"%s\", which is not in %s or %s",
                     profiles->chosen_by, name, fore_buffer_text(&profiles->credentials.path),
                     fore_buffer_text(&profiles->config.path));
}

void fore_profiles_fini(struct fore_profiles *profiles)
{
    fore_buffer_fini(&profiles->credentials.path);
    fore_buffer_fini(&profiles->credentials.text);
    fore_buffer_fini(&profiles->config.path);
    fore_buffer_fini(&profiles->config.text);
    fore_buffer_fini(&profiles->chosen);
}

static struct fore_ini_section section_of(const struct fore_profile_file *file, const char *name)
{
    struct fore_ini_section section = {"profile", name};

    if (!fore_ini_has_section(fore_buffer_view(&file->text), section))
        section.kind = "";
    return section;
}

static bool file_has(const struct fore_profile_file *file, const char *name)
{
    return fore_ini_has_section(fore_buffer_view(&file->text), section_of(file, name));
}

bool fore_profiles_have(const struct fore_profiles *profiles, const char *name)
{
    return file_has(&profiles->credentials, name) || file_has(&profiles->config, name);
}

static bool take_from_file(const struct fore_profile_file *file, const char *name, const char *key,
                           struct fore_buffer *value)
{
    struct fore_view found =
        fore_ini_find(fore_buffer_view(&file->text), section_of(file, name), key);

    if (value != NULL)
        fore_buffer_append(value, found.data, found.length);
    return found.length > 0;
}

bool fore_profiles_take(const struct fore_profiles *profiles, const char *name, const char *key,
                        struct fore_buffer *value)
{
    return take_from_file(&profiles->credentials, name, key, value) ||
           take_from_file(&profiles->config, name, key, value);
}

bool fore_profile_file_take_keys(const struct fore_profile_file *file, const char *name,
                                 struct fore_aws_keys *keys)
{
    bool has_id = take_from_file(file, name, "aws_access_key_id", &keys->id);
    bool has_secret = take_from_file(file, name, "aws_secret_access_key", &keys->secret);

    if (has_id || has_secret)
        take_from_file(file, name, "aws_session_token", &keys->token);
    return has_id || has_secret;
}
