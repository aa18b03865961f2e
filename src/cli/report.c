/* Reads the members of a node's answer, and prints those that are text. */

#include "cli/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"
#include "cli/terminal.h"

double report_number(const json_t *object, const char *name)
{
    double value = json_number_value(json_object_get(object, name));

    return value > 0 && value < (double)INT64_MAX ? value : 0;
}

uint64_t report_count(const json_t *object, const char *name)
{
    return (uint64_t)report_number(object, name);
}

const char *report_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text != NULL ? text : "";
}

struct fore_short_text report_size(const json_t *object, const char *name)
{
    return fore_size_format(report_count(object, name));
}

struct fore_short_text report_duration(const json_t *object, const char *name)
{
    double seconds = report_number(object, name);
    uint64_t minutes = (uint64_t)seconds / 60;
    struct fore_short_text result;

    if (seconds > 0 && seconds < 1)
        snprintf(result.text, sizeof result.text, "%.1f ms", seconds * 1000);
    else if (minutes < 2)
        snprintf(result.text, sizeof result.text, "%.1f s", seconds);
    else if (minutes < 120)
        snprintf(result.text, sizeof result.text, "%" PRIu64 " min", (uint64_t)(seconds + 30) / 60);
    else
        snprintf(result.text, sizeof result.text, "%.1f h", seconds / 3600);
    return result;
}

struct fore_short_text report_hit_rate(const json_t *traffic)
{
    double hits = report_number(traffic, "hit_bytes");
    double all = hits + report_number(traffic, "miss_bytes");
    struct fore_short_text result = {"-"};

    if (all > 0)
        snprintf(result.text, sizeof result.text, "%.1f%%", 100 * hits / all);
    return result;
}

double report_rate(const json_t *interval, const char *name)
{
    double seconds = report_number(interval, "seconds");

    return seconds >= 0.1 ? report_number(interval, name) / seconds : 0;
}

size_t report_width(const char *text)
{
    size_t width = 0;

    for (; *text != '\0'; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

bool report_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

void report_print_padded(const char *text, size_t width)
{
    terminal_print_text(stdout, text);
    printf("%*s", (int)(width - report_width(text)), "");
}

size_t report_widest(const json_t *rows, const char *name, const char *title)
{
    size_t width = report_width(title);

    for (size_t i = 0; i < json_array_size(rows); i++)
        width = fore_max(width, report_width(report_text(json_array_get(rows, i), name)));
    return width;
}

void report_print_line(const char *start, const char *text)
{
    fputs(start, stdout);
    terminal_print_text(stdout, text);
    putchar('\n');
}
