/* The way to one site, for a trainer, an evaluator or a command: a node, a store that is only read,
 * or a store with an engine in this process. Calls block and honour the thread's observer. Any
 * thread may make them, and a contact is useless after fork. */

#ifndef FORE_SITES_CONTACT_H
#define FORE_SITES_CONTACT_H

#include "net/environment.h"
#include "net/sigv4.h"
#include "sites/sites.h"

struct fore_contact {
    char *address; /* in normal form */
    char *node;    /* http(s)://HOST:PORT, or NULL for a store */
    char *name;    /* of the node's site, or NULL for its first */

    struct fore_settings settings;
    struct fore_environment environment;
    struct fore_aws_keys keys;

    /* Once it has an engine. */
    struct fore_counters counters;
    struct fore_cache *cache;
    struct fore_sites *engine;
};

/* A 0 stands for the default. */
struct fore_engine_options {
    const char *profile; /* NULL leaves it to the settings */
    uint64_t bytes_per_second;
    uint64_t connections;
    const struct fore_observer *observer; /* hears the engine's warnings; may be NULL */
};

/* Takes http(s)://HOST:PORT, perhaps with /NAME after it, or a store's URL. Sends nothing. */
FORE_MUST_USE enum fore_status fore_contact_open(const struct fore_settings *settings,
                                                 const char *address, struct fore_contact **contact,
                                                 struct fore_error *error);

/* A reader's site: the one that is given, or with NULL that of the settings, or else the first of
 * the nodes that copies the run. `*contact` is NULL if there is none, or if "" is given. */
FORE_MUST_USE enum fore_status fore_contact_choose(const struct fore_series *series,
                                                   const char *given, struct fore_contact **contact,
                                                   struct fore_error *error);

/* Takes NULL. */
/* FORE_INVALID for a run that lies within the site. */
FORE_MUST_USE enum fore_status fore_contact_check_apart(const struct fore_contact *contact,
                                                        const char *run, struct fore_error *error);

void fore_contact_close(struct fore_contact *contact);

/* Gives a store an engine, so that it can make copies. */
FORE_MUST_USE enum fore_status fore_contact_embed(struct fore_contact *contact,
                                                  const struct fore_engine_options *options,
                                                  struct fore_error *error);

static inline bool fore_contact_makes_copies(const struct fore_contact *contact)
{
    return contact->node != NULL || contact->engine != NULL;
}

/* The settings with which the site's copies are read. */
void fore_contact_reach(const struct fore_contact *contact, struct fore_settings *settings);

/* As in sites/sites.h, but the request's site is filled in, and all that it has is borrowed. These
 * two are for a contact that makes copies. */
FORE_MUST_USE enum fore_status fore_contact_notify(struct fore_contact *contact,
                                                   struct fore_site_request request,
                                                   struct fore_site_receipt *receipt,
                                                   struct fore_error *error);
FORE_MUST_USE enum fore_status fore_contact_fetch(struct fore_contact *contact,
                                                  struct fore_site_request request,
                                                  struct fore_offer *offer,
                                                  struct fore_error *error);

/* For a store without an engine, this reads the series' catalog. */
FORE_MUST_USE enum fore_status fore_contact_survey(struct fore_contact *contact,
                                                   struct fore_series *series,
                                                   struct fore_survey *survey,
                                                   struct fore_error *error);

#endif
