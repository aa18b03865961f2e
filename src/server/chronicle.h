/* Rows of numbers that were sampled once a tick, kept finely for a short while and coarsely for
 * long. It takes a fixed amount of memory, and neither locks nor reads a clock. */

#ifndef FORE_SERVER_CHRONICLE_H
#define FORE_SERVER_CHRONICLE_H

#include <stddef.h>
#include <stdint.h>

#define FORE_CHRONICLE_TICKS_MAX 86400
#define FORE_CHRONICLE_ROWS_MAX 724

struct fore_chronicle;

/* A row that was never written is all zeros. NULL without memory. */
struct fore_chronicle *fore_chronicle_open(size_t row_bytes);
void fore_chronicle_close(struct fore_chronicle *chronicle);

/* Ticks come in order. */
void fore_chronicle_add(struct fore_chronicle *chronicle, uint64_t tick, const void *row);

/* The ticks from one row to the next, in a span of so many ticks up to the newest. */
uint64_t fore_chronicle_step(uint64_t newest, uint64_t span);

/* Copies the rows that cover the span up to the newest tick, oldest first, and returns how many.
 * The newest is always the last of them, and comes from one to two steps after its neighbour. */
size_t fore_chronicle_read(const struct fore_chronicle *chronicle, uint64_t newest, uint64_t span,
                           void *rows);

#endif
