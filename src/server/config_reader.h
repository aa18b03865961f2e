/* Takes typed values from a config's tree. The first mistake is kept, with its file and line, and
 * all calls after it do nothing, so a run of them needs one check at its end. */

#ifndef FORE_SERVER_CONFIG_READER_H
#define FORE_SERVER_CONFIG_READER_H

#include "server/config_file.h"
#include "server/config_yaml.h"

struct fore_config_reader {
    const char *path;   /* as it was typed */
    const char *folder; /* where relative paths start */
    const struct fore_config_host *host;
    struct fore_region region;
    struct fore_texts *secret_files;

    enum fore_status status;
    struct fore_error *error;
};

void fore_config_refuse(struct fore_config_reader *reader, size_t line, const char *format, ...)
    FORE_PRINTF(3);

/* Keeps the failure of a call that wrote to the reader's error, and was made while all was well. */
void fore_config_note(struct fore_config_reader *reader, size_t line, enum fore_status status);

/* Refuses all but a map whose members are among the names, which end with NULL, or start with x-.
 * `what` says whose they are. */
void fore_config_expect(struct fore_config_reader *reader, const struct fore_yaml *map,
                        const char *what, const char *const *names);

/* The line of a member, or of the map if it has no such member. */
size_t fore_config_line(const struct fore_yaml *map, const char *name);

/* The rest read a member of a map. This one gives a map, which is empty if none was given. */
const struct fore_yaml *fore_config_section(struct fore_config_reader *reader,
                                            const struct fore_yaml *map, const char *name,
                                            const char *const *names);

/* These give NULL if it was not given. What they give lasts as long as the reader. */
const struct fore_yaml_item *fore_config_list(struct fore_config_reader *reader,
                                              const struct fore_yaml *map, const char *name);
const char *fore_config_text(struct fore_config_reader *reader, const struct fore_yaml *map,
                             const char *name);
const char *fore_config_url(struct fore_config_reader *reader, const struct fore_yaml *map,
                            const char *name);
const char *fore_config_path(struct fore_config_reader *reader, const struct fore_yaml *map,
                             const char *name);

/* The text of the file that it names, without the white space around it. */
const char *fore_config_file_text(struct fore_config_reader *reader, const struct fore_yaml *map,
                                  const char *name, bool is_secret);

/* From NAME, or from the file that NAME_file names. */
const char *fore_config_secret(struct fore_config_reader *reader, const struct fore_yaml *map,
                               const char *name);

/* These give `fallback` if it was not given. The first gives a place among the choices. */
size_t fore_config_choice(struct fore_config_reader *reader, const struct fore_yaml *map,
                          const char *name, const char *const *choices, size_t fallback);
bool fore_config_flag(struct fore_config_reader *reader, const struct fore_yaml *map,
                      const char *name, bool fallback);
uint64_t
fore_config_number(struct fore_config_reader *reader, const struct fore_yaml *map, const char *name,
                   enum fore_status (*parse)(const char *, uint64_t *, struct fore_error *),
                   uint64_t fallback);

/* "80%", "80" and "0.8" are the same, so a bare 1 is the whole. Negative for what is no number. */
double fore_config_share(struct fore_config_reader *reader, const struct fore_yaml *map,
                         const char *name, double fallback);

#endif
