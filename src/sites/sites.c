/* Opens and closes the sites, keeps the list of followers, and has their orders outlast the
 * process. The buffer has a folder for each site, and in that one for each run. */

#include "sites/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "cache/folder.h"
#include "cache/outbox.h"
#include "checkpoint/bulk.h"
#include "sites/stand_in.h"
#include "store/url.h"

/* With its dot, nobody takes it for an outbox. */
#define BUFFER_FOLDER ".sites"
#define ORDER_NAME "order"
#define ORDER_BYTES_MAX (16 * FORE_MIB)

#define DEFAULT_CONNECTIONS 32
#define DEFAULT_POLL_NS (5 * FORE_SECOND_NS)

static void free_follower(struct fore_follower *follower)
{
    fore_series_close(follower->origin);
    fore_series_close(follower->shelf);
    fore_order_fini(&follower->order);
    fore_buffer_fini(&follower->commits);
    fore_texts_fini(&follower->strays);
    pthread_cond_destroy(&follower->wake);
    pthread_mutex_destroy(&follower->saving);
    free(follower->folder);
    free(follower);
}

static enum fore_status add_follower(struct fore_sites *sites, struct fore_site *site,
                                     const char *run, struct fore_follower **added,
                                     struct fore_error *error)
{
    struct fore_follower *follower = calloc(1, sizeof *follower);

    if (follower == NULL)
        return fore_fail_memory(error);

    follower->sites = sites;
    follower->site = site;
    follower->round_trip_ns = UINT64_MAX;
    follower->origin =
        fore_series_borrow(&sites->settings, fore_cache_stores(sites->options.cache), run);
    follower->shelf = fore_shelf_open(&site->settings, site->stores, site->spec.url, run);
    fore_order_init(&follower->order);
    pthread_cond_init(&follower->wake, NULL);
    pthread_mutex_init(&follower->saving, NULL);

    if (follower->shelf != NULL && site->folder != NULL)
        follower->folder = fore_url_join(site->folder, strrchr(follower->shelf->url, '/') + 1);

    enum fore_status status = follower->origin != NULL && follower->shelf != NULL
                                  ? fore_thread_start(&follower->thread, "fore-follow",
                                                      fore_follower_run, follower, error)
                                  : fore_fail_memory(error);

    if (status != FORE_OK) {
        free_follower(follower);
        return status;
    }

    follower->next = sites->followers;
    sites->followers = *added = follower;
    sites->follower_count++;
    return FORE_OK;
}

static void forget_order(const struct fore_follower *follower)
{
    char *path = follower->folder != NULL ? fore_url_join(follower->folder, ORDER_NAME) : NULL;

    if (path != NULL && unlink(path) == 0)
        rmdir(follower->folder);
    free(path);
}

/* Drops the oldest that has nothing to do. */
static bool make_place(struct fore_sites *sites)
{
    struct fore_follower **chosen = NULL;

    for (struct fore_follower **link = &sites->followers; *link != NULL; link = &(*link)->next) {
        if ((*link)->users == 0 && (*link)->is_resting && !fore_follower_is_active(*link))
            chosen = link;
    }

    if (chosen == NULL)
        return false;

    struct fore_follower *follower = *chosen;

    *chosen = follower->next;
    sites->follower_count--;
    follower->stopping = true;
    fore_follower_wake(follower, false);

    pthread_mutex_unlock(&sites->lock);
    pthread_join(follower->thread, NULL);

    if (sites->options.remembers)
        forget_order(follower);
    free_follower(follower);

    pthread_mutex_lock(&sites->lock);
    return true;
}

static struct fore_follower *find_follower(const struct fore_sites *sites,
                                           const struct fore_site *site, const char *run)
{
    struct fore_follower *follower = sites->followers;

    while (follower != NULL && (follower->site != site || strcmp(follower->origin->url, run) != 0))
        follower = follower->next;
    return follower;
}

static enum fore_status find_site(struct fore_sites *sites, const char *name,
                                  struct fore_site **site, struct fore_error *error)
{
    for (*site = sites->sites; *site < sites->sites + sites->site_count; ++*site) {
        if (name == NULL || strcmp((*site)->spec.name, name) == 0)
            return FORE_OK;
    }

    fore_error_format(error, "there is no site %.64s", name != NULL ? name : "");
    for (size_t i = 0; i < sites->site_count; i++)
        fore_error_append(error, "%s%s", i == 0 ? "; there is " : ", ", sites->sites[i].spec.name);
    return FORE_INVALID;
}

enum fore_status fore_follower_take(struct fore_sites *sites, const char *site_name,
                                    const char *run, struct fore_follower **follower,
                                    struct fore_error *error)
{
    struct fore_site *site;
    enum fore_status status = find_site(sites, site_name, &site, error);

    if (status == FORE_OK && fore_store_check_writable(run, error) != FORE_OK)
        status = fore_fail(error, FORE_INVALID, "a site follows only runs that can be listed");

    while (status == FORE_OK && (*follower = find_follower(sites, site, run)) == NULL) {
        if (sites->stopping)
            status = fore_fail(error, FORE_UNAVAILABLE, "the site is stopping");
        else if (sites->follower_count < FORE_SITE_RUNS_MAX)
            status = add_follower(sites, site, run, follower, error);
        else if (!make_place(sites))
            status = fore_fail(error, FORE_INVALID, "the sites follow %d runs, which is the most",
                               FORE_SITE_RUNS_MAX);
    }

    if (status == FORE_OK)
        (*follower)->users++;
    return status;
}

void fore_follower_give_back(struct fore_follower *follower)
{
    follower->users--;
}

enum fore_status fore_follower_save(struct fore_follower *follower, struct fore_error *error)
{
    struct fore_sites *sites = follower->sites;
    struct fore_buffer text = {0};
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&follower->saving);
    pthread_mutex_lock(&sites->lock);
    bool is_needed = follower->is_unsaved && sites->options.remembers && follower->folder != NULL;

    if (is_needed)
        fore_order_write(&follower->order, follower->origin->url, &text);
    follower->is_unsaved = false;
    pthread_mutex_unlock(&sites->lock);

    if (is_needed)
        status = fore_put_named(follower->site->stores, follower->folder, ORDER_NAME, &text, error);
    pthread_mutex_unlock(&follower->saving);

    fore_buffer_fini(&text);
    return status == FORE_OK
               ? FORE_OK
               : fore_error_wrap(error, status, "a restart would forget what is wanted of %s",
                                 fore_url_show(follower->origin->url).text);
}

static enum fore_status recall_order(struct fore_sites *sites, const struct fore_site *site,
                                     const char *folder, struct fore_error *error)
{
    struct fore_buffer text = {0};
    struct fore_follower *follower;
    struct fore_order order;
    char *run = NULL;
    enum fore_status status =
        fore_get_named(site->stores, folder, ORDER_NAME, ORDER_BYTES_MAX, &text, error);

    fore_order_init(&order);
    if (status == FORE_OK)
        status = fore_order_parse(fore_buffer_view(&text), &order, &run, error);

    pthread_mutex_lock(&sites->lock);
    if (status == FORE_OK)
        status = fore_follower_take(sites, site->spec.name, run, &follower, error);

    if (status == FORE_OK) {
        fore_order_fini(&follower->order);
        follower->order = order;
        fore_follower_give_back(follower);
    } else {
        fore_order_fini(&order);
    }
    pthread_mutex_unlock(&sites->lock);

    fore_buffer_fini(&text);
    free(run);
    return status;
}

static void recall_orders(struct fore_sites *sites, const struct fore_site *site)
{
    struct fore_texts folders = {0};
    struct fore_error error;

    fore_outbox_list(site->folder, &folders);

    for (size_t i = 0; i < folders.count; i++) {
        enum fore_status status = recall_order(sites, site, folders.items[i], &error);

        if (status != FORE_OK && status != FORE_NOT_FOUND)
            fore_warn("the site %s passes over %s: %s", site->spec.name, folders.items[i],
                      error.message);
    }
    fore_texts_fini(&folders);
}

static void find_folder(const struct fore_sites *sites, struct fore_site *site)
{
    struct fore_buffer identity = {0};
    struct fore_error error;
    char *buffer = NULL;
    enum fore_status status = fore_stores_identify(site->stores, site->spec.url, &identity, &error);

    if (status == FORE_OK)
        status = fore_buffer_folder_find(&sites->settings, &buffer, &error);

    if (status == FORE_OK)
        site->folder = fore_string_format("%s/" BUFFER_FOLDER "/%016" PRIx64, buffer,
                                          fore_hash(identity.data, identity.length));
    else
        fore_warn("the site %s keeps no journals, so a file that is cut off starts over: %s",
                  site->spec.name, error.message);

    fore_buffer_fini(&identity);
    free(buffer);
}

static enum fore_status open_site(struct fore_sites *sites, const struct fore_site_settings *spec,
                                  struct fore_error *error)
{
    struct fore_site *site = &sites->sites[sites->site_count++];

    site->spec = *spec;
    site->spec.name = strdup(spec->name != NULL ? spec->name : fore_url_show(spec->url).text);
    site->spec.url = strdup(spec->url);
    site->spec.profile = NULL;
    site->spec.connections = spec->connections > 0 ? spec->connections : DEFAULT_CONNECTIONS;
    site->spec.poll_ns = spec->poll_ns > 0 ? spec->poll_ns : DEFAULT_POLL_NS;

    site->settings = sites->settings;
    site->settings.nodes[0] = 0;
    fore_site_adapt_settings(spec, &site->settings);

    if (site->spec.name == NULL || site->spec.url == NULL)
        return fore_fail_memory(error);
    if (site->spec.connections > FORE_SITE_CONNECTIONS_MAX)
        return fore_fail(error, FORE_INVALID, "connections must be from 1 to %d",
                         FORE_SITE_CONNECTIONS_MAX);

    enum fore_status status = fore_store_check_writable(spec->url, error);

    if (status == FORE_OK)
        status = fore_stores_open(&site->settings, &site->counters, &site->stores, error);
    if (status == FORE_OK)
        status = fore_channel_open(sites->options.cache, site->spec.connections,
                                   spec->bytes_per_second, &site->channel, error);
    if (status == FORE_OK)
        find_folder(sites, site);
    return status;
}

enum fore_status fore_sites_open(const struct fore_sites_options *options,
                                 struct fore_sites **sites, struct fore_error *error)
{
    struct fore_sites *opened = calloc(1, sizeof *opened);

    *sites = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->options = *options;
    opened->settings = *options->settings;
    opened->is_briefed = !options->remembers;
    opened->sites = calloc(options->site_count + 1, sizeof *opened->sites);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_mutex_init(&opened->layouts_lock, NULL);
    pthread_cond_init(&opened->changed, NULL);

    enum fore_status status = opened->sites != NULL ? FORE_OK : fore_fail_memory(error);

    for (size_t i = 0; status == FORE_OK && i < options->site_count; i++) {
        status = open_site(opened, &options->sites[i], error);
        if (status != FORE_OK)
            fore_error_prefix(error, "the site %s", fore_url_show(options->sites[i].url).text);
    }

    if (status == FORE_OK)
        *sites = opened;
    else
        fore_sites_close(opened);

    for (size_t i = 0; status == FORE_OK && options->remembers && i < opened->site_count; i++) {
        if (opened->sites[i].folder != NULL)
            recall_orders(opened, &opened->sites[i]);
    }
    return status;
}

void fore_sites_stop(struct fore_sites *sites)
{
    if (sites == NULL)
        return;

    pthread_mutex_lock(&sites->lock);
    sites->stopping = true;
    pthread_cond_broadcast(&sites->changed);
    pthread_mutex_unlock(&sites->lock);
}

void fore_sites_close(struct fore_sites *sites)
{
    if (sites == NULL)
        return;

    pthread_mutex_lock(&sites->lock);
    for (struct fore_follower *follower = sites->followers; follower != NULL;
         follower = follower->next) {
        follower->stopping = true;
        fore_follower_wake(follower, false);
    }
    pthread_mutex_unlock(&sites->lock);

    for (const struct fore_follower *follower = sites->followers; follower != NULL;
         follower = follower->next)
        pthread_join(follower->thread, NULL);

    for (struct fore_follower *follower = sites->followers, *next; follower != NULL;
         follower = next) {
        next = follower->next;
        free_follower(follower);
    }

    for (size_t i = 0; i < sites->site_count; i++) {
        struct fore_site *site = &sites->sites[i];

        fore_channel_close(site->channel);
        fore_stores_close(site->stores);
        free(site->spec.name);
        free(site->spec.url);
        free(site->folder);
    }

    fore_stand_ins_forget(sites);
    pthread_mutex_destroy(&sites->layouts_lock);
    pthread_cond_destroy(&sites->changed);
    pthread_mutex_destroy(&sites->lock);
    free(sites->sites);
    free(sites);
}
