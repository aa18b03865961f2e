/* The two files in which AWS tools keep profiles. The credentials file outranks the config file. */

#ifndef FORE_NET_AWS_PROFILE_H
#define FORE_NET_AWS_PROFILE_H

#include "net/sigv4.h"

struct fore_profile_file {
    struct fore_buffer path;
    struct fore_buffer text;
};

struct fore_profiles {
    struct fore_profile_file credentials;
    struct fore_profile_file config;

    struct fore_buffer chosen;
    const char *chosen_by; /* such as a variable's name; NULL for the default */
    bool is_imposed;       /* the caller chose it, and it outranks the variables */
};

/* A file that is not there is empty. Unless the profiles are `needed`, so is one that cannot be
 * read, and the chosen profile may be missing. Even after a failure, they must be finished.
 * `imposed` is a profile's name, or empty for the one that the variables choose. */
FORE_MUST_USE enum fore_status fore_profiles_init(struct fore_profiles *profiles,
                                                  const char *imposed, bool needed,
                                                  struct fore_error *error);
void fore_profiles_fini(struct fore_profiles *profiles);

bool fore_profiles_have(const struct fore_profiles *profiles, const char *name);

/* Whether the profile has the setting. Appends its value, unless `value` is NULL. */
bool fore_profiles_take(const struct fore_profiles *profiles, const char *name, const char *key,
                        struct fore_buffer *value);

/* Appends the profile's keys. False if this file has neither an id nor a secret for it. */
bool fore_profile_file_take_keys(const struct fore_profile_file *file, const char *name,
                                 struct fore_aws_keys *keys);

/* Appends all of a small file, which may be a pipe. */
FORE_MUST_USE enum fore_status fore_aws_file_read(const char *path, struct fore_buffer *text,
                                                  struct fore_error *error);

#endif
