/* Takes typed values from a config's tree. A slip of the pen can turn part of a secret into a name,
 * as in {secret:abc} or {secret: ab,c}, so only a plain word that has a value is ever repeated. */

#include "server/config_reader.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "format/text.h"
#include "format/unicode.h"
#include "store/url.h"

void fore_config_note(struct fore_config_reader *reader, size_t line, enum fore_status status)
{
    if (reader->status == FORE_OK && status != FORE_OK)
        reader->status = fore_error_wrap(reader->error, status, "%s:%zu", reader->path, line);
}

void fore_config_refuse(struct fore_config_reader *reader, size_t line, const char *format, ...)
{
    va_list arguments;

    if (reader->status != FORE_OK)
        return;

    va_start(arguments, format);
    vsnprintf(reader->error->message, sizeof reader->error->message, format, arguments);
    va_end(arguments);

    fore_config_note(reader, line, FORE_INVALID);
}

static size_t count_names(const char *const *names)
{
    size_t count = 0;

    while (names[count] != NULL)
        count++;
    return count;
}

static size_t find_name(const char *const *names, const char *name,
                        int (*compare)(const char *, const char *))
{
    size_t place = 0;

    while (names[place] != NULL && compare(names[place], name) != 0)
        place++;
    return place;
}

/* Ends the error with the name that was most likely meant, or else with them all. */
static void suggest(struct fore_error *error, const char *word, const char *const *names)
{
    size_t count = count_names(names);
    const char *nearest = names[find_name(names, word, strcasecmp)];

    if (nearest == NULL)
        nearest = fore_text_nearest(word, names, count);

    if (nearest != NULL) {
        fore_error_append(error, "; did you mean %s?", nearest);
        return;
    }

    for (size_t i = 0; i < count; i++)
        fore_error_append(error, "%s%s",
                          i == 0          ? "; it takes "
                          : i + 1 < count ? ", "
                                          : " or ",
                          names[i]);
}

static void refuse_member(struct fore_config_reader *reader, const struct fore_yaml_item *item,
                          const char *what, const char *const *names)
{
    if (fore_config_is_word(item->name) && item->value->kind != FORE_YAML_NOTHING)
        fore_config_refuse(reader, item->line, "%s has no setting %s", what, item->name);
    else
        fore_config_refuse(reader, item->line,
                           "%s has a setting that is not known (a space follows each colon, and "
                           "text with a comma goes in quotes)",
                           what);
    suggest(reader->error, item->name, names);
}

void fore_config_expect(struct fore_config_reader *reader, const struct fore_yaml *map,
                        const char *what, const char *const *names)
{
    if (reader->status == FORE_OK && map->kind != FORE_YAML_MAP) {
        fore_config_refuse(reader, map->line, "%s must be settings, each as NAME: VALUE", what);
        suggest(reader->error, "", names);
    }

    for (const struct fore_yaml_item *item = map->items; item != NULL && reader->status == FORE_OK;
         item = item->next) {
        if (names[find_name(names, item->name, strcmp)] == NULL &&
            strncmp(item->name, "x-", 2) != 0)
            refuse_member(reader, item, what, names);
    }
}

size_t fore_config_line(const struct fore_yaml *map, const char *name)
{
    const struct fore_yaml_item *item = fore_yaml_member(map, name);

    return item != NULL ? item->line : map->line;
}

static const struct fore_yaml_item *find(const struct fore_config_reader *reader,
                                         const struct fore_yaml *map, const char *name)
{
    return reader->status == FORE_OK ? fore_yaml_member(map, name) : NULL;
}

const struct fore_yaml *fore_config_section(struct fore_config_reader *reader,
                                            const struct fore_yaml *map, const char *name,
                                            const char *const *names)
{
    static const struct fore_yaml empty = {.kind = FORE_YAML_MAP, .text = ""};
    const struct fore_yaml_item *item = find(reader, map, name);

    if (item == NULL || item->value->kind == FORE_YAML_NOTHING)
        return &empty;

    fore_config_expect(reader, item->value, name, names);
    return item->value;
}

const struct fore_yaml_item *fore_config_list(struct fore_config_reader *reader,
                                              const struct fore_yaml *map, const char *name)
{
    const struct fore_yaml_item *item = find(reader, map, name);

    if (item == NULL || item->value->kind == FORE_YAML_NOTHING)
        return NULL;
    if (item->value->kind == FORE_YAML_LIST)
        return item->value->items;

    fore_config_refuse(reader, item->line,
                       "%s must be a list: in brackets, or with a hyphen before each entry", name);
    return NULL;
}

const char *fore_config_text(struct fore_config_reader *reader, const struct fore_yaml *map,
                             const char *name)
{
    const struct fore_yaml_item *item = find(reader, map, name);

    if (item == NULL)
        return NULL;
    if (item->value->kind == FORE_YAML_TEXT)
        return item->value->text;

    fore_config_refuse(reader, item->line,
                       "%s %s; text that starts with one of #&[{, and the word null, go in quotes",
                       name, item->value->kind == FORE_YAML_NOTHING ? "is empty" : "must be text");
    return NULL;
}

/* A copy that lasts as long as the reader. */
static const char *keep(struct fore_config_reader *reader, struct fore_view text)
{
    char *copy = fore_region_take(&reader->region, text.length + 1);

    if (copy == NULL) {
        reader->status = fore_fail_memory(reader->error);
        return NULL;
    }
    return memcpy(copy, text.data, text.length);
}

static bool is_relative_path(const char *text)
{
    bool from_home = text[0] == '~' && (text[1] == '/' || text[1] == 0);

    return text[0] != 0 && text[0] != '/' && !from_home && strstr(text, ":/") == NULL;
}

const char *fore_config_url(struct fore_config_reader *reader, const struct fore_yaml *map,
                            const char *name)
{
    const char *text = fore_config_text(reader, map, name);

    if (text == NULL)
        return NULL;

    char *whole =
        is_relative_path(text) ? fore_string_format("%s/%s", reader->folder, text) : strdup(text);
    char *url = NULL;
    enum fore_status status = whole != NULL ? fore_url_normalize(whole, &url, reader->error)
                                            : fore_fail_memory(reader->error);

    if (status != FORE_OK)
        fore_error_prefix(reader->error, "%s", name);
    fore_config_note(reader, fore_config_line(map, name), status);

    const char *kept = status == FORE_OK ? keep(reader, fore_view_of_text(url)) : NULL;

    free(whole);
    free(url);
    return kept;
}

const char *fore_config_path(struct fore_config_reader *reader, const struct fore_yaml *map,
                             const char *name)
{
    const char *url = fore_config_url(reader, map, name);

    if (url == NULL || (fore_url_is_path(url) && strlen(url) < PATH_MAX))
        return url;

    fore_config_refuse(reader, fore_config_line(map, name),
                       "%s must be a path on this machine, of less than %d bytes", name, PATH_MAX);
    return NULL;
}

static struct fore_view trimmed(struct fore_view text)
{
    size_t start = fore_text_mark_bytes(text);
    size_t end = text.length;

    while (start < end && isspace(text.data[start]))
        start++;
    while (start < end && isspace(text.data[end - 1]))
        end--;
    return (struct fore_view){text.data + start, end - start};
}

const char *fore_config_file_text(struct fore_config_reader *reader, const struct fore_yaml *map,
                                  const char *name, bool is_secret)
{
    const char *path = fore_config_path(reader, map, name);
    size_t line = fore_config_line(map, name);
    struct fore_buffer content = {0};
    struct fore_buffer converted = {0};

    if (path == NULL)
        return NULL;

    /* The path is not repeated, since it may be the secret itself, under the wrong name. */
    enum fore_status status = reader->host->read(path, &content, reader->error);

    if (status != FORE_OK)
        fore_error_prefix(reader->error, "reading the file that %s names", name);
    else if (is_secret)
        status = fore_texts_add(reader->secret_files, path, reader->error);
    fore_config_note(reader, line, status);

    struct fore_view text = fore_buffer_view(&content);

    if (fore_encoding_detect(text) != FORE_UTF8) {
        fore_utf16_convert(text, fore_encoding_detect(text), &converted);
        text = fore_buffer_view(&converted);
    }

    if (converted.failed || memchr(text.data, 0, text.length) != NULL)
        fore_config_refuse(reader, line, "the file that %s names is not text", name);

    const char *kept = reader->status == FORE_OK ? keep(reader, trimmed(text)) : NULL;

    fore_buffer_fini(&content);
    fore_buffer_fini(&converted);
    return kept;
}

const char *fore_config_secret(struct fore_config_reader *reader, const struct fore_yaml *map,
                               const char *name)
{
    char file_name[64];

    snprintf(file_name, sizeof file_name, "%s_file", name);

    bool in_file = fore_yaml_member(map, file_name) != NULL;
    size_t line = fore_config_line(map, in_file ? file_name : name);

    if (in_file && fore_yaml_member(map, name) != NULL)
        fore_config_refuse(reader, line, "give %s or %s, but not both", name, file_name);

    const char *secret = in_file ? fore_config_file_text(reader, map, file_name, true)
                                 : fore_config_text(reader, map, name);

    if (secret != NULL)
        fore_config_note(reader, line, fore_secret_check(secret, reader->error));
    return reader->status == FORE_OK ? secret : NULL;
}

size_t fore_config_choice(struct fore_config_reader *reader, const struct fore_yaml *map,
                          const char *name, const char *const *choices, size_t fallback)
{
    const char *text = fore_config_text(reader, map, name);

    if (text == NULL)
        return fallback;

    size_t place = find_name(choices, text, strcasecmp);

    if (choices[place] != NULL)
        return place;

    fore_config_refuse(reader, fore_config_line(map, name), "%s cannot be %s", name,
                       fore_config_is_word(text) ? text : "that");
    suggest(reader->error, text, choices);
    return fallback;
}

bool fore_config_flag(struct fore_config_reader *reader, const struct fore_yaml *map,
                      const char *name, bool fallback)
{
    static const char *const pairs[] = {"false", "true", "no", "yes", "off", "on", NULL};

    return fore_config_choice(reader, map, name, pairs, fallback) % 2 == 1;
}

uint64_t
fore_config_number(struct fore_config_reader *reader, const struct fore_yaml *map, const char *name,
                   enum fore_status (*parse)(const char *, uint64_t *, struct fore_error *),
                   uint64_t fallback)
{
    const char *text = fore_config_text(reader, map, name);
    uint64_t value;

    /* Zero needs no unit. */
    if (text == NULL || strcmp(text, "0") == 0)
        return text == NULL ? fallback : 0;
    if (parse(text, &value, reader->error) == FORE_OK)
        return value;

    fore_error_prefix(reader->error, "%s", name);
    fore_config_note(reader, fore_config_line(map, name), FORE_INVALID);
    return fallback;
}

double fore_config_share(struct fore_config_reader *reader, const struct fore_yaml *map,
                         const char *name, double fallback)
{
    const char *text = fore_config_text(reader, map, name);
    char *rest;

    if (text == NULL)
        return fallback;

    double number = strtod(text, &rest);

    if (rest == text || rest != text + strspn(text, "0123456789."))
        return -1;

    rest += strspn(rest, " ");
    if (strcmp(rest, "%") == 0)
        return number / 100;
    if (*rest != 0)
        return -1;
    return number > 1 ? number / 100 : number;
}
