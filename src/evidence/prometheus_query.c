/* Queries for Prometheus. Counters are asked for as they are, since the doctor makes its own rates.
 */

#include "evidence/prometheus_query.h"

#include "evidence/metric_choice.h"
#include "format/label_set.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

bool fore_query_is_pattern(const char *text)
{
    return text[0] != 0 && text[strspn(text, NAME_LETTERS ":.*")] == 0;
}

static size_t take_any(const char **at, const char *letters)
{
    size_t length = strspn(*at, letters);

    *at += length;
    return length;
}

/* Returns where it ends, or NULL. */
static const char *add_quoted(struct fore_buffer *selectors, const char *start)
{
    const char *end = start + 1;

    for (; *end != *start; end += *end == '\\' && end[1] != 0 && *start != '`' ? 2 : 1) {
        if (*end == 0)
            return NULL;
    }

    fore_buffer_append(selectors, start, (size_t)(end - start) + 1);
    return end + 1;
}

static const char *add_bare(struct fore_buffer *selectors, const char *at)
{
    fore_buffer_append(selectors, "\"", 1);

    for (; strchr(",} \"", *at) == NULL; at++) {
        fore_buffer_append(selectors, "\\", *at == '\\');
        fore_buffer_append(selectors, at, 1);
    }

    fore_buffer_append(selectors, "\"", 1);
    return at;
}

static const char *add_selector(struct fore_buffer *selectors, const char *start)
{
    const char *at = start;

    if (take_any(&at, NAME_LETTERS) == 0)
        return NULL;

    take_any(&at, " ");
    if (take_any(&at, "=!~") == 0)
        return NULL;

    fore_buffer_print(selectors, ",%.*s", (int)(at - start), start);
    take_any(&at, " ");
    return *at != 0 && strchr("\"'`", *at) != NULL ? add_quoted(selectors, at)
                                                   : add_bare(selectors, at);
}

enum fore_status fore_query_add_selectors(struct fore_buffer *selectors, const char *text,
                                          struct fore_error *error)
{
    const char *at = text;

    take_any(&at, "{ ");

    do {
        at = add_selector(selectors, at);
        if (at == NULL)
            return fore_fail(
                error, FORE_INVALID,
                "\"%s\" is not a selector such as job=training or instance=~\"gpu-.*\"", text);

        take_any(&at, ",} ");
    } while (*at != 0);

    return selectors->failed ? fore_fail_memory(error) : FORE_OK;
}

void fore_query_write(struct fore_buffer *query, const char *pattern, const char *selectors)
{
    /* There are eight series for each core. */
    if (strcmp(pattern, FORE_CPU_METRIC) == 0) {
        fore_buffer_print(query, "avg without (cpu) (%s{mode=~\"idle|user|system|iowait\"%s})",
                          pattern, selectors);
        return;
    }

    fore_buffer_print(query, "{" FORE_NAME_LABEL "=~\"");

    for (; *pattern != 0; pattern++)
        fore_buffer_print(query, "%s%c", *pattern == '*' ? "." : "", *pattern);

    fore_buffer_print(query, "\"%s}", selectors);
}
