/* The forefeed command. It exits 0 on success, 1 on failure and 2 on wrong usage. */

#include <string.h>

#include "base/numbers.h"
#include "base/settings.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "format/text.h"
#include "server/decoder_child.h"

#define NAME_BYTES 256

enum exit_code {
    SUCCEEDED,
    FAILED,
    MISUSED
};

static const struct command *const commands[] = {
    &pack_command,
    &index_command,
    &info_command,
    &verify_command,
    &read_command,
    &mount_command,
    &checkpoint_list_command,
    &checkpoint_verify_command,
    &checkpoint_export_command,
    &checkpoint_import_command,
    &checkpoint_prune_command,
    &checkpoint_copy_command,
    &checkpoint_wait_command,
    &serve_command,
    &warm_command,
    &pin_command,
    &unpin_command,
    &evict_command,
    &lifecycle_command,
    &hint_command,
    &simulate_restore_command,
    &simulate_tiers_command,
    &simulate_job_command,
    &learn_operations_command,
    &learn_machines_command,
    &status_command,
    &drain_command,
    &doctor_command,
};

static bool is_in_group(const struct command *command, const char *group)
{
    return strncmp(command->name, group, strlen(group)) == 0 && command->name[strlen(group)] == ' ';
}

static bool is_group(const char *word)
{
    for (size_t i = 0; i < FORE_COUNT_OF(commands); i++) {
        if (is_in_group(commands[i], word))
            return true;
    }
    return false;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

/* Of one group, or of all with NULL. */
static void print_commands(FILE *stream, const char *group)
{
    fputs("usage: forefeed COMMAND [arguments]    (forefeed COMMAND --help says more)\n\n", stream);

    for (size_t i = 0; i < FORE_COUNT_OF(commands); i++) {
        if (group == NULL || is_in_group(commands[i], group))
            fprintf(stream, "  %-19s%s\n", commands[i]->name, commands[i]->summary);
    }
}

static void print_overview(FILE *stream)
{
    const struct fore_setting_description *setting;

    print_commands(stream, NULL);
    fputs("\nA URL is a local path, file://, s3://, http(s):// or (s)webhdfs://. Variables:\n\n",
          stream);

    for (size_t i = 0; (setting = fore_setting_describe(i)) != NULL; i++)
        fprintf(stream, "  %s%s%s\n      %s\n", setting->variable,
                setting->fallback != NULL ? "=" : "",
                setting->fallback != NULL ? setting->fallback : "", setting->help);
}

static const struct command *find_command(const char *name)
{
    const char *names[FORE_COUNT_OF(commands)];

    for (size_t i = 0; i < FORE_COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        names[i] = commands[i]->name;
    }

    const char *nearest = fore_text_nearest(name, names, FORE_COUNT_OF(names));

    fputs("forefeed: there is no command ", stderr);
    terminal_print_text(stderr, name);

    if (nearest != NULL)
        fprintf(stderr, "; did you mean %s?\n", nearest);
    else
        fputs("; see forefeed --help\n", stderr);
    return NULL;
}

static enum exit_code run(const struct command *command, char **words)
{
    struct arguments arguments = {0};
    struct fore_error error;
    enum fore_status status = arguments_parse(command, words, &arguments, &error);
    bool misused = status != FORE_OK;

    if (status == FORE_OK && arguments.help) {
        command_print_help(command);
    } else if (status == FORE_OK) {
        terminal_open();
        status = command->run(&arguments, &misused, &error);
        terminal_close();
    }
    arguments_fini(&arguments);

    if (status == FORE_OK && fflush(stdout) != 0)
        status = fore_fail_errno(&error, "writing the report");
    if (status == FORE_OK)
        return SUCCEEDED;

    fflush(stdout);
    fprintf(stderr, "forefeed %s: ", command->name);
    terminal_print_text(stderr, error.message);
    fputc('\n', stderr);

    if (misused)
        fprintf(stderr, "see forefeed %s --help\n", command->name);
    return misused ? MISUSED : FAILED;
}

int main(int word_count, char **words)
{
    if (word_count < 2) {
        print_overview(stderr);
        return MISUSED;
    }

    if (strcmp(words[1], FORE_DECODER_WORD) == 0)
        fore_decoder_child_run();

    if (strcmp(words[1], "--version") == 0) {
        printf("forefeed %s\n", fore_version());
        return SUCCEEDED;
    }

    if (asks_for_help(words[1])) {
        print_overview(stdout);
        return SUCCEEDED;
    }

    bool grouped = is_group(words[1]);

    if (grouped && (word_count < 3 || asks_for_help(words[2]))) {
        print_commands(word_count < 3 ? stderr : stdout, words[1]);
        return word_count < 3 ? MISUSED : SUCCEEDED;
    }

    char name[NAME_BYTES];

    snprintf(name, sizeof name, "%s%s%s", words[1], grouped ? " " : "", grouped ? words[2] : "");

    const struct command *command = find_command(name);

    return command != NULL ? (int)run(command, words + 2 + grouped) : MISUSED;
}
