/* Lists the files under some paths. Links are followed, but nothing is visited twice, so there is
 * no loop. Nothing but a folder is opened, so a pipe cannot block it. */

#include "evidence/walk.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/observer.h"
#include "format/names.h"

static bool is_new(struct fore_file_walk *walk, const struct stat *facts)
{
    uint64_t key[] = {facts->st_dev, facts->st_ino};
    size_t known = fore_words_count(&walk->seen);

    return fore_words_add(&walk->seen, (struct fore_view){(uint8_t *)key, sizeof key}) == known;
}

static enum fore_status add_file(struct fore_file_walk *walk, const char *path,
                                 struct fore_error *error)
{
    if (walk->paths.count == FORE_WALKED_FILES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "there are over %d files; name the folders that hold the job's records",
                         FORE_WALKED_FILES_MAX);

    return fore_texts_add(&walk->paths, path, error);
}

static int is_wanted(const struct dirent *entry)
{
    return !fore_name_is_litter(fore_view_of_text(entry->d_name));
}

static enum fore_status sort_out(struct fore_file_walk *walk, const char *folder, const char *name,
                                 struct fore_texts *folders, struct fore_error *error)
{
    bool has_slash = folder[strlen(folder) - 1] == '/';
    char *path = fore_string_format("%s%s%s", folder, has_slash ? "" : "/", name);
    enum fore_status status = path != NULL ? fore_check_interrupt(error) : fore_fail_memory(error);
    struct stat facts;

    if (status == FORE_OK && stat(path, &facts) == 0 && is_new(walk, &facts)) {
        if (S_ISREG(facts.st_mode))
            status = add_file(walk, path, error);
        else if (S_ISDIR(facts.st_mode))
            status = fore_texts_add(folders, path, error);
    }

    free(path);
    return status;
}

static enum fore_status add_folder(struct fore_file_walk *walk, const char *path, unsigned depth,
                                   struct fore_error *error)
{
    struct fore_texts folders = {0};
    struct dirent **entries;
    int count = depth <= FORE_WALK_DEPTH_MAX ? scandir(path, &entries, is_wanted, versionsort) : -1;
    enum fore_status status = FORE_OK;

    if (count < 0) {
        status = depth <= FORE_WALK_DEPTH_MAX
                     ? fore_fail_errno(error, "%s", path)
                     : fore_fail(error, FORE_UNSUPPORTED, "%s: it is over %d folders deep", path,
                                 FORE_WALK_DEPTH_MAX);

        return depth == 0 ? status : fore_texts_add(&walk->unlisted, error->message, error);
    }

    for (int i = 0; i < count; i++) {
        if (status == FORE_OK)
            status = sort_out(walk, path, entries[i]->d_name, &folders, error);
        free(entries[i]);
    }
    free(entries);

    for (size_t i = 0; i < folders.count && status == FORE_OK; i++)
        status = add_folder(walk, folders.items[i], depth + 1, error);

    fore_texts_fini(&folders);
    return status;
}

enum fore_status fore_file_walk_add(struct fore_file_walk *walk, const char *path,
                                    struct fore_error *error)
{
    struct stat facts;
    enum fore_status status = FORE_OK;

    if (stat(path, &facts) != 0)
        return strstr(path, "://") == NULL
                   ? fore_fail_errno(error, "%s", path)
                   : fore_fail(error, FORE_INVALID, "%s is not on this machine; copy it here",
                               path);

    if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
        return fore_fail(error, FORE_INVALID,
                         "%s is not a regular file or a folder; save what it gives to a file",
                         path);

    if (is_new(walk, &facts))
        status =
            S_ISDIR(facts.st_mode) ? add_folder(walk, path, 0, error) : add_file(walk, path, error);

    return walk->seen.failed ? fore_fail_memory(error) : status;
}

void fore_file_walk_fini(struct fore_file_walk *walk)
{
    fore_texts_fini(&walk->paths);
    fore_texts_fini(&walk->unlisted);
    fore_words_fini(&walk->seen);
}
