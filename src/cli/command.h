/* A subcommand, declared once: its parser and its help both come from this. */

#ifndef FORE_CLI_COMMAND_H
#define FORE_CLI_COMMAND_H

#include "base/texts.h"

#define OPTIONS_MAX 24

struct option {
    const char *name;        /* without its dashes */
    const char *placeholder; /* NULL for a switch */
    const char *help;
};

struct arguments {
    struct fore_texts operands;
    struct fore_texts values[OPTIONS_MAX]; /* for each option, every value that it was given */
    bool json;
    bool help;
};

struct command {
    const char *name; /* one word, or a group's and its own */
    const char *operands;
    const char *summary;
    size_t least_operands;
    size_t most_operands;
    struct option options[OPTIONS_MAX]; /* up to the first without a name */

    /* Prints its own report. Sets `*misused` where a failure is wrong usage. */
    enum fore_status (*run)(const struct arguments *arguments, bool *misused,
                            struct fore_error *error);
};

extern const struct command pack_command;
extern const struct command index_command;
extern const struct command info_command;
extern const struct command verify_command;
extern const struct command read_command;
extern const struct command mount_command;
extern const struct command status_command;
extern const struct command drain_command;
extern const struct command doctor_command;
extern const struct command serve_command;
extern const struct command warm_command;
extern const struct command pin_command;
extern const struct command unpin_command;
extern const struct command evict_command;
extern const struct command lifecycle_command;
extern const struct command learn_machines_command;
extern const struct command hint_command;
extern const struct command simulate_restore_command;
extern const struct command simulate_tiers_command;
extern const struct command simulate_job_command;
extern const struct command learn_operations_command;
extern const struct command checkpoint_list_command;
extern const struct command checkpoint_verify_command;
extern const struct command checkpoint_export_command;
extern const struct command checkpoint_import_command;
extern const struct command checkpoint_prune_command;
extern const struct command checkpoint_copy_command;
extern const struct command checkpoint_wait_command;

FORE_MUST_USE enum fore_status arguments_parse(const struct command *command, char **words,
                                               struct arguments *arguments,
                                               struct fore_error *error);
void arguments_fini(struct arguments *arguments);

/* The last value that the option was given, or NULL. */
const char *arguments_text(const struct arguments *arguments, size_t option);

typedef enum fore_status number_parser(const char *text, uint64_t *value, struct fore_error *error);

/* Leaves `*value` alone if the option was not given. */
FORE_MUST_USE enum fore_status arguments_number(const struct command *command,
                                                const struct arguments *arguments, size_t option,
                                                number_parser *parse, uint64_t least,
                                                uint64_t *value, struct fore_error *error);

void command_print_help(const struct command *command);

#endif
