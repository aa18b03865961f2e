/* A read is noted as if it came an hour later, so that the reads of that hour need no more notes.
 */

#include "lifecycle/tracker.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "lifecycle/timetable_files.h"
#include "store/url.h"

#define GRAIN_NS (3600 * FORE_SECOND_NS)

/* One stays in the list for good, so that what it has not stored yet outlasts a reload. */
struct watch {
    struct watch *next;
    char *url;
    char *folder;

    uint64_t since_ns; /* 0 while it is not wanted */
    bool is_wanted;
    struct fore_timetable noted;
    struct fore_timetable news;
};

struct fore_tracker {
    const struct fore_settings *settings;
    struct fore_stores *stores;

    pthread_mutex_t lock;
    struct watch *_Atomic watches;
};

struct fore_tracker *fore_tracker_open(const struct fore_settings *settings,
                                       struct fore_stores *stores)
{
    struct fore_tracker *tracker = malloc(sizeof *tracker);

    if (tracker != NULL)
        *tracker = (struct fore_tracker){
            .settings = settings, .stores = stores, .lock = PTHREAD_MUTEX_INITIALIZER};
    return tracker;
}

void fore_tracker_close(struct fore_tracker *tracker)
{
    if (tracker == NULL)
        return;

    for (struct watch *watch = tracker->watches, *next; watch != NULL; watch = next) {
        next = watch->next;
        fore_timetable_fini(&watch->noted);
        fore_timetable_fini(&watch->news);
        free(watch->url);
        free(watch->folder);
        free(watch);
    }
    free(tracker);
}

static enum fore_status want(struct fore_tracker *tracker, const struct fore_mount *mount,
                             struct fore_error *error)
{
    struct watch *watch = tracker->watches;
    char *folder;
    enum fore_status status = fore_reads_folder_find(tracker->settings, mount, &folder, error);

    if (status != FORE_OK)
        return status;

    while (watch != NULL && strcmp(watch->folder, folder) != 0)
        watch = watch->next;

    if (watch != NULL) {
        watch->is_wanted = true;
        free(folder);
        return FORE_OK;
    }

    char *url = strdup(mount->url);

    if (url == NULL || (watch = malloc(sizeof *watch)) == NULL) {
        free(url);
        free(folder);
        return fore_fail_memory(error);
    }

    *watch = (struct watch){tracker->watches, url, folder, .is_wanted = true};
    tracker->watches = watch;
    return FORE_OK;
}

enum fore_status fore_tracker_follow(struct fore_tracker *tracker, const struct fore_rulebook *book,
                                     uint64_t now_ns, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&tracker->lock);

    for (struct watch *watch = tracker->watches; watch != NULL; watch = watch->next)
        watch->is_wanted = false;

    for (const struct fore_chapter *chapter = book->chapters; status == FORE_OK && chapter != NULL;
         chapter = chapter->next) {
        if (fore_mount_shares_reads(&chapter->mount) || fore_chapter_demotes(chapter))
            status = want(tracker, &chapter->mount, error);
    }

    for (struct watch *watch = tracker->watches; watch != NULL; watch = watch->next) {
        if (watch->is_wanted && watch->since_ns == 0)
            watch->since_ns = now_ns;
        else if (!watch->is_wanted && status == FORE_OK)
            watch->since_ns = 0;
    }

    pthread_mutex_unlock(&tracker->lock);
    return status;
}

void fore_tracker_note(struct fore_tracker *tracker, struct fore_location location, uint64_t now_ns)
{
    for (struct watch *watch = tracker->watches; watch != NULL; watch = watch->next) {
        if (strcmp(watch->url, location.mount->url) != 0)
            continue;

        uint64_t name = fore_timetable_name(location.key);

        pthread_mutex_lock(&tracker->lock);
        if (watch->since_ns != 0 && fore_timetable_get(&watch->noted, name) < now_ns) {
            fore_timetable_raise(&watch->noted, name, now_ns + GRAIN_NS);
            fore_timetable_raise(&watch->news, name, now_ns + GRAIN_NS);
        }
        pthread_mutex_unlock(&tracker->lock);
    }
}

/* A folder that is not there may be a disk that is not mounted, and is not to be made. */
static enum fore_status store(struct fore_tracker *tracker, const struct watch *watch,
                              const struct fore_timetable *news, struct fore_error *error)
{
    struct stat status;

    if (fore_url_is_path(watch->url) && stat(watch->url, &status) != 0)
        return fore_fail_errno(error, "looking for the folder");
    return fore_timetable_store(tracker->stores, watch->folder, news, error);
}

void fore_tracker_store(struct fore_tracker *tracker, uint64_t now_ns, bool vouches)
{
    for (struct watch *watch = tracker->watches; watch != NULL; watch = watch->next) {
        struct fore_error error;

        pthread_mutex_lock(&tracker->lock);
        struct fore_timetable news = watch->news;

        watch->news = (struct fore_timetable){0};
        news.since_ns = watch->since_ns;
        news.until_ns = watch->since_ns != 0 ? now_ns : 0;
        pthread_mutex_unlock(&tracker->lock);

        bool is_due = news.count > 0 || news.floor_ns > 0 || (vouches && news.until_ns != 0);
        enum fore_status status = is_due ? store(tracker, watch, &news, &error) : FORE_OK;

        if (status != FORE_OK) {
            pthread_mutex_lock(&tracker->lock);
            fore_timetable_merge(&watch->news, &news);
            pthread_mutex_unlock(&tracker->lock);
        }
        if (status != FORE_OK && status != FORE_INTERRUPTED)
            fore_warn("lifecycle rules do not know of this node's latest reads of %s, which cannot "
                      "be stored: %s",
                      fore_url_show(watch->url).text, error.message);

        fore_timetable_fini(&news);
    }
}

void fore_tracker_compact(struct fore_tracker *tracker)
{
    for (struct watch *watch = tracker->watches; watch != NULL; watch = watch->next) {
        struct fore_error error;

        pthread_mutex_lock(&tracker->lock);
        bool is_wanted = watch->since_ns != 0;
        pthread_mutex_unlock(&tracker->lock);

        enum fore_status status =
            is_wanted ? fore_timetable_compact(tracker->stores, watch->folder, &error) : FORE_OK;

        if (status != FORE_OK && status != FORE_INTERRUPTED)
            fore_warn("the times of reads cannot be merged: %s", error.message);
    }
}
