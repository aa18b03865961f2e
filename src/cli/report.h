/* Reads a node's answer for printing. It is other people's bytes: a member that is missing, or of
 * another type, reads as zero or as empty. */

#ifndef FORE_CLI_REPORT_H
#define FORE_CLI_REPORT_H

#include <jansson.h>

#include "base/units.h"

double report_number(const json_t *object, const char *name);
uint64_t report_count(const json_t *object, const char *name);
const char *report_text(const json_t *object, const char *name);
bool report_flag(const json_t *object, const char *name);

struct fore_short_text report_size(const json_t *object, const char *name);
struct fore_short_text report_duration(const json_t *object, const char *name);
struct fore_short_text report_hit_rate(const json_t *traffic);

/* For each second of the interval. */
double report_rate(const json_t *interval, const char *name);

/* In characters, not bytes. */
size_t report_width(const char *text);

/* Of a column that has the title, and that member of each row. */
size_t report_widest(const json_t *rows, const char *name, const char *title);

/* These make control characters in the text harmless. */
void report_print_padded(const char *text, size_t width);
void report_print_line(const char *start, const char *text);

#endif
