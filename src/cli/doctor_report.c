/* Prints a diagnosis, the verdict first. Every text goes through one function, which wraps it and
 * makes it harmless. */

#include "cli/doctor_report.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/numbers.h"
#include "doctor/report.h"
#include "format/text.h"

#define WIDTH_LEAST 40
#define WIDTH_MOST 100

static size_t line_width(void)
{
    struct winsize window;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0)
        return WIDTH_MOST;
    return fore_clamp(window.ws_col - 1U, WIDTH_LEAST, WIDTH_MOST);
}

static size_t character_count(const char *text, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

/* Later lines hang under the first word. A word is never broken, so that a path can be copied. */
static void print_wrapped(const char *start, const char *text)
{
    struct fore_buffer shown = {0};
    size_t width = line_width();
    size_t indent = strlen(start);
    size_t column = indent;

    if (text[0] == 0)
        return;

    fore_text_append_visible(&shown, fore_view_of_text(text));
    fputs(start, stdout);

    for (const char *word = fore_buffer_text(&shown); *word != 0;) {
        size_t length = strcspn(word, " ");
        size_t characters = character_count(word, length);

        if (column > indent && column + 1 + characters > width) {
            printf("\n%*s", (int)indent, "");
            column = indent;
        }

        printf("%s%.*s", column > indent ? " " : "", (int)length, word);
        column += (column > indent) + characters;
        word += length + (word[length] == ' ');
    }

    putchar('\n');
    fore_buffer_fini(&shown);
}

/* Frees the text. */
static void print_told(const char *start, struct fore_buffer *text)
{
    print_wrapped(start, fore_buffer_text(text));
    fore_buffer_fini(text);
}

static void print_details(const struct fore_diagnosis *diagnosis,
                          const struct fore_finding *finding)
{
    struct fore_buffer loss = {0};

    fore_finding_tell_loss(finding, &loss);
    print_wrapped("  Evidence:  ", fore_buffer_text(&finding->evidence));
    print_told("  Time lost: ", &loss);
    print_wrapped("  Next:      ", fore_buffer_text(&finding->advice));

    if (FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination) > 1)
        print_wrapped("  Job:       ", fore_buffer_text(&finding->job));
}

static void print_sources(const struct fore_diagnosis *diagnosis)
{
    const struct fore_examination *examinations =
        FORE_ITEMS(diagnosis->examinations, struct fore_examination);
    struct fore_buffer text = {0};

    if (examinations != NULL || diagnosis->machine_count > 0)
        puts("\nRead:");

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->examinations, struct fore_examination); i++) {
        fore_examination_tell(&examinations[i], &text);
        print_told("  - ", &text);
    }

    fore_diagnosis_tell_metrics(diagnosis, &text);
    print_told("  - ", &text);
}

void doctor_print_text(const struct fore_diagnosis *diagnosis)
{
    const struct fore_finding *findings = FORE_ITEMS(diagnosis->findings, struct fore_finding);

    print_wrapped("", fore_diagnosis_verdict(diagnosis));

    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++) {
        putchar('\n');

        if (i > 0)
            print_wrapped("Also: ", fore_buffer_text(&findings[i].verdict));
        print_details(diagnosis, &findings[i]);
    }

    if (diagnosis->caveats.count > 0)
        puts("\nCaveats:");
    for (size_t i = 0; i < diagnosis->caveats.count; i++)
        print_wrapped("  - ", diagnosis->caveats.items[i]);

    print_sources(diagnosis);
}
