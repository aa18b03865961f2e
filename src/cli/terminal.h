/* What the command shows while it works. Progress and warnings go to standard error: a bar on a
 * terminal, and a plain line now and then anywhere else. */

#ifndef FORE_CLI_TERMINAL_H
#define FORE_CLI_TERMINAL_H

#include <stdio.h>

#include "format/sealed.h"

/* Becomes this thread's observer. The first Ctrl-C or SIGTERM then asks the work to stop. */
void terminal_open(void);

/* Ends the process by the signal that asked it to stop, if one did. */
void terminal_close(void);

/* For a command that runs until it is stopped: that is then its success. */
void terminal_accept_stop(void);

/* The rate in the progress that follows counts from now. */
void terminal_restart_clock(void);

/* Takes away a bar that is showing, before something else is printed. */
void terminal_clear(void);

/* Prints text that came from data, with control characters made harmless. */
void terminal_print_text(FILE *stream, const char *text);

/* Prints the report on standard output, and frees it. */
void terminal_print_json(json_t *report);

#endif
