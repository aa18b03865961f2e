/* Parses a subcommand's words, and prints its help. Options may stand anywhere among operands. */

#include "cli/command.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "format/text.h"

#define HELP_COLUMN 26

static size_t option_count(const struct command *command)
{
    size_t count = 0;

    while (count < OPTIONS_MAX && command->options[count].name != NULL)
        count++;
    return count;
}

static enum fore_status refuse_option(const struct command *command, const char *word,
                                      struct fore_error *error)
{
    const char *names[OPTIONS_MAX + 1] = {"json"};
    size_t count = option_count(command);

    for (size_t i = 0; i < count; i++)
        names[i + 1] = command->options[i].name;

    const char *nearest = fore_text_nearest(word + strspn(word, "-"), names, count + 1);

    fore_error_format(error, "there is no option %s", word);
    if (nearest != NULL)
        fore_error_append(error, "; did you mean --%s?", nearest);
    return FORE_INVALID;
}

/* Moves `*words` past the option's value, if that is a word of its own. */
static enum fore_status take_option(const struct command *command, char ***words,
                                    struct arguments *arguments, struct fore_error *error)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");

    for (size_t i = 0; i < option_count(command); i++) {
        const struct option *option = &command->options[i];
        const char *value = word[length] == '=' ? word + length + 1 : NULL;

        if (length != strlen(option->name) + 2 || word[1] != '-' ||
            strncmp(word + 2, option->name, length - 2) != 0)
            continue;

        if (option->placeholder == NULL && value != NULL)
            return fore_fail(error, FORE_INVALID, "--%s takes no value", option->name);

        if (option->placeholder != NULL && value == NULL) {
            value = *++*words;
            if (value == NULL || strncmp(value, "--", 2) == 0)
                return fore_fail(error, FORE_INVALID, "--%s needs a value", option->name);
        }

        return fore_texts_add(&arguments->values[i], value != NULL ? value : "", error);
    }
    return refuse_option(command, word, error);
}

enum fore_status arguments_parse(const struct command *command, char **words,
                                 struct arguments *arguments, struct fore_error *error)
{
    bool only_operands = false;

    for (; *words != NULL; words++) {
        const char *word = *words;
        enum fore_status status = FORE_OK;

        if (only_operands || word[0] != '-' || word[1] == 0)
            status = fore_texts_add(&arguments->operands, word, error);
        else if (strcmp(word, "--") == 0)
            only_operands = true;
        else if (strcmp(word, "--json") == 0)
            arguments->json = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            arguments->help = true;
        else
            status = take_option(command, &words, arguments, error);

        if (status != FORE_OK)
            return status;
    }

    size_t count = arguments->operands.count;

    if (!arguments->help && (count < command->least_operands || count > command->most_operands))
        return fore_fail(error, FORE_INVALID, "expected %s, but got %zu arguments",
                         command->most_operands > 0 ? command->operands : "only options", count);
    return FORE_OK;
}

void arguments_fini(struct arguments *arguments)
{
    fore_texts_fini(&arguments->operands);

    for (size_t i = 0; i < OPTIONS_MAX; i++)
        fore_texts_fini(&arguments->values[i]);
}

const char *arguments_text(const struct arguments *arguments, size_t option)
{
    const struct fore_texts *values = &arguments->values[option];

    return values->count > 0 ? values->items[values->count - 1] : NULL;
}

enum fore_status arguments_number(const struct command *command, const struct arguments *arguments,
                                  size_t option, number_parser *parse, uint64_t least,
                                  uint64_t *value, struct fore_error *error)
{
    const char *text = arguments_text(arguments, option);
    const char *name = command->options[option].name;

    if (text == NULL)
        return FORE_OK;
    if (parse(text, value, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "--%s", name);
    if (*value < least)
        return fore_fail(error, FORE_INVALID, "--%s must be at least %" PRIu64, name, least);
    return FORE_OK;
}

static void print_option(const struct option *option)
{
    int width =
        printf("  --%s %s", option->name, option->placeholder != NULL ? option->placeholder : "");

    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
}

void command_print_help(const struct command *command)
{
    printf("usage: forefeed %s %s [options]\n\n%s\n\n", command->name, command->operands,
           command->summary);

    for (size_t i = 0; i < option_count(command); i++)
        print_option(&command->options[i]);
    print_option(&(struct option){"json", NULL, "report as JSON"});
}
