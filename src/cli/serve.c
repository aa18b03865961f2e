/* forefeed serve: the life of a node's process. Its signals are blocked in every thread, and the
 * main one takes them in turn. */

#include "cli/serve.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/observer.h"
#include "server/config_listen.h"
#include "server/node.h"

#define PATIENCE_NS (30 * FORE_SECOND_NS)
#define SIGNALLED_EXIT_BASE 128

#define DESCRIPTORS_PER_CONNECTION 3
#define SPARE_DESCRIPTORS 256

/* Tells systemd, if that started us. */
static void notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path != NULL ? strlen(path) : 0;

    if (length == 0 || length >= sizeof address.sun_path || (path[0] != '/' && path[0] != '@'))
        return;

    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = 0;

    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    struct fore_error error;

    if (sender < 0 || sendto(sender, state, strlen(state), MSG_DONTWAIT,
                             (struct sockaddr *)&address, address_length) < 0) {
        fore_error_format_errno(&error, "telling systemd %s", state);
        fore_warn("%s", error.message);
    }

    if (sender >= 0)
        close(sender);
}

static void fit_descriptors(struct fore_node_config *config)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;

    uint64_t spare = fore_min(SPARE_DESCRIPTORS + config->settings.connections, limit.rlim_cur / 2);
    uint64_t possible = fore_max((limit.rlim_cur - spare) / DESCRIPTORS_PER_CONNECTION, 1);

    if (possible >= config->connections_max)
        return;

    fore_warn("taking %" PRIu64 " connections rather than %" PRIu64 ", since only %" PRIu64
              " files may be open; raise ulimit -Hn, or LimitNOFILE under systemd",
              possible, config->connections_max, (uint64_t)limit.rlim_cur);
    config->connections_max = possible;
}

static json_t *describe(const struct serve_setup *setup)
{
    const char *key_file = setup->own_key.path;

    return json_pack("{s:I, s:I, s:o*}", "mounts", (json_int_t)setup->config->mount_count, "keys",
                     (json_int_t)setup->config->key_count, "key_file",
                     key_file[0] != 0 ? fore_json_text(key_file) : NULL);
}

static void reload(const struct arguments *arguments, struct fore_node *node)
{
    struct fore_node_config *running = fore_node_hold_config(node);
    struct fore_buffer fixed = {0};
    struct serve_setup setup;
    struct fore_error error;
    bool misused;
    enum fore_status status = serve_configure(arguments, &setup, &misused, &error);

    if (status == FORE_OK) {
        fit_descriptors(setup.config);
        status = fore_node_config_inherit(setup.config, running, &fixed, &error);
    }
    if (status == FORE_OK)
        status = serve_inspect(arguments, &setup, &error);
    if (status == FORE_OK)
        status = fore_node_reconfigure(node, setup.config, &error);

    if (status == FORE_OK) {
        fore_log_set_level(setup.config->log_level);
        if (fixed.length > 0)
            fore_warn("changes to %s take effect after a restart", fore_buffer_text(&fixed));
        fore_log(FORE_LOG_INFO, "reloaded", describe(&setup));
    } else {
        fore_log(FORE_LOG_ERROR, "reload_failed",
                 json_pack("{s:o}", "message", fore_json_text(error.message)));
    }

    fore_buffer_fini(&fixed);
    fore_node_config_unref(setup.config);
    fore_node_config_unref(running);
}

/* The default action would not end the first process of a container. */
static void end_at_once(int number)
{
    _exit(SIGNALLED_EXIT_BASE + number);
}

static void stop(struct fore_node *node, sigset_t signals)
{
    struct sigaction action = {.sa_handler = end_at_once};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigdelset(&signals, SIGHUP);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);

    notify("STOPPING=1");
    fore_log(FORE_LOG_INFO, "stopping", NULL);
    fore_node_close(node, PATIENCE_NS);
    fore_log(FORE_LOG_INFO, "stopped", NULL);
}

static void report_ready(const struct serve_setup *setup, const struct fore_node *node, bool json)
{
    const struct fore_node_config *config = setup->config;
    struct fore_listen_text url =
        fore_listen_url(&config->listen, fore_node_port(node), config->certificate != NULL);
    json_t *members = describe(setup);

    json_object_set_new(members, "url", json_string(url.text));
    json_object_set_new(members, "version", json_string(fore_version()));
    fore_log(FORE_LOG_INFO, "started", members);

    serve_announce(setup, url.text, json);
    notify("READY=1");
}

static enum fore_status serve(const struct arguments *arguments, const struct serve_setup *setup,
                              struct fore_error *error)
{
    struct fore_node *node;
    sigset_t signals;
    int number;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    /* A signal that came before they were blocked. */
    enum fore_status status = fore_check_interrupt(error);

    fore_observer_set(&fore_log_observer);
    fore_log_set_level(setup->config->log_level);
    fit_descriptors(setup->config);

    if (status == FORE_OK)
        status = serve_inspect(arguments, setup, error);
    if (status == FORE_OK)
        status = fore_node_open(setup->config, &node, error);
    if (status != FORE_OK)
        return status;

    report_ready(setup, node, arguments->json);

    while (sigwait(&signals, &number) == 0 && number == SIGHUP) {
        notify("RELOADING=1");
        reload(arguments, node);
        notify("READY=1");
    }

    stop(node, signals);
    return FORE_OK;
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    struct serve_setup setup;

    /* A node reads from origins, and never through itself. */
    unsetenv("FOREFEED_NODES");

    enum fore_status status = serve_configure(arguments, &setup, misused, error);

    if (status != FORE_OK)
        return status;

    if (arguments_text(arguments, SERVE_CHECK) == NULL)
        status = serve(arguments, &setup, error);
    else if ((status = serve_inspect(arguments, &setup, error)) == FORE_OK)
        serve_announce(&setup, NULL, arguments->json);

    fore_node_config_unref(setup.config);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .operands = "[NAME=]URL... | --config FILE",
    .summary = "Serve folders, S3, HDFS and HTTP through the cache, as one S3 endpoint.",
    .most_operands = SIZE_MAX,
    .options =
        {
            [SERVE_CONFIG] = {"config", "FILE", "the node's YAML file, read again on SIGHUP"},
            [SERVE_LISTEN] = {"listen", "HOST:PORT", "where to listen (" FORE_DEFAULT_LISTEN ")"},
            [SERVE_CACHE_DIR] = {"cache-dir", "FOLDER", "the cache folder"},
            [SERVE_CACHE_SIZE] = {"cache-size", "SIZE", "the most that the cache folder holds"},
            [SERVE_NODE_NAME] = {"node-name", "NAME", "this node's name in its cluster"},
            [SERVE_ADVERTISE] = {"advertise", "HOST[:PORT]", "where the cluster reaches this node"},
            [SERVE_CHECK] = {"check", NULL, "only check the config and the options"},
            [SERVE_SITE] = {"site", "[NAME=]URL",
                            "keep copies of checkpoints for evaluators there"},
            [SERVE_READ_ONLY] = {"read-only", NULL, "refuse all writes"},
            [SERVE_WRITE_BACK] = {"write-back", NULL,
                                  "acknowledge a write once it is on the local disk"},
            [SERVE_ANONYMOUS] = {"anonymous", NULL, "let anyone read, without a key"},
            [SERVE_FRESH_FOR] = {"fresh-for", "TIME",
                                 "how soon a change at the origin shows (1m; 1s for a folder)"},
        },
    .run = run,
};
