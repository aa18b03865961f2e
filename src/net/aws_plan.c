/* Chooses where AWS keys come from, in the order of the AWS SDKs. The first source that is set up
 * is the only one: if it fails, going on to the next would act under another identity. */

#include "net/aws_plan.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/numbers.h"
#include "net/address.h"
#include "net/aws_keys.h"
#include "net/environment.h"

#define CONTAINER_HOST "169.254.170.2"
#define POD_HOST "169.254.170.23"
#define POD_HOST_IPV6 "[fd00:ec2::23]"
#define INSTANCE_URL "http://169.254.169.254"
#define INSTANCE_URL_IPV6 "http://[fd00:ec2::254]"

#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"

static bool is_set(const char *const *names)
{
    struct fore_buffer value = {0};
    bool found = fore_variable_take(names, &value) != NULL;

    fore_buffer_fini(&value);
    return found;
}

static bool has_variable_keys(void)
{
    return is_set(FORE_NAMES("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"));
}

bool fore_aws_plan_is_in_variables(void)
{
    return has_variable_keys() || is_set(FORE_NAMES("AWS_WEB_IDENTITY_TOKEN_FILE"));
}

/* Whether the variable, or else the chosen profile's setting, is this word. */
static bool is_set_to(const struct fore_profiles *profiles, const char *variable, const char *key,
                      const char *word)
{
    struct fore_buffer value = {0};

    if (fore_variable_take(FORE_NAMES(variable), &value) == NULL && key != NULL)
        fore_profiles_take(profiles, fore_buffer_text(&profiles->chosen), key, &value);

    bool same = strcasecmp(fore_buffer_text(&value), word) == 0;

    fore_buffer_fini(&value);
    return same;
}

enum fore_status fore_aws_endpoint_check(struct fore_buffer *endpoint, const char *origin,
                                         struct fore_error *error)
{
    struct fore_address address;

    if (endpoint->failed)
        return fore_fail_memory(error);

    while (endpoint->length > 0 && endpoint->data[endpoint->length - 1] == '/')
        endpoint->data[--endpoint->length] = 0;

    if (!fore_is_printable(fore_buffer_view(endpoint)) ||
        !fore_address_split(fore_buffer_text(endpoint), &address) || address.host.length == 0 ||
        strpbrk(fore_buffer_text(endpoint), "@?#") != NULL)
        return fore_fail(
            error, FORE_INVALID,
            "%s must look like https://host or http://host:port, with no user or query", origin);
    return FORE_OK;
}

static enum fore_status check_keys(const struct fore_aws_plan *plan, struct fore_error *error)
{
    enum fore_status status = fore_aws_keys_check(&plan->keys, error);

    if (status != FORE_OK)
        fore_error_append(error, "; credentials came from %s", fore_buffer_text(&plan->origin));
    return status;
}

static enum fore_status plan_variables(struct fore_aws_plan *plan, struct fore_error *error)
{
    plan->source = FORE_KEYS_VARIABLES;
    fore_buffer_print(&plan->origin, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    fore_variable_take(FORE_NAMES("AWS_ACCESS_KEY_ID"), &plan->keys.id);
    fore_variable_take(FORE_NAMES("AWS_SECRET_ACCESS_KEY"), &plan->keys.secret);
    fore_variable_take(FORE_NAMES("AWS_SESSION_TOKEN"), &plan->keys.token);
    return check_keys(plan, error);
}

static enum fore_status plan_web_identity(struct fore_aws_plan *plan, struct fore_error *error)
{
    struct fore_aws_role *role = &plan->roles[plan->role_count++];

    plan->source = FORE_KEYS_WEB_IDENTITY;
    fore_variable_take(FORE_NAMES("AWS_WEB_IDENTITY_TOKEN_FILE"), &plan->path);
    fore_variable_take(FORE_NAMES("AWS_ROLE_SESSION_NAME"), &role->session);

    if (fore_variable_take(FORE_NAMES("AWS_ROLE_ARN"), &role->name) == NULL)
        return fore_fail(error, FORE_INVALID,
                         "AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");

    fore_buffer_print(&plan->origin, "role %s, assumed with AWS_WEB_IDENTITY_TOKEN_FILE",
                      fore_buffer_text(&role->name));
    return FORE_OK;
}

/* Plain http would show the container's token, and the keys, to the network. */
static bool is_on_this_machine(struct fore_view host_and_port)
{
    static const char *const known[] = {"localhost", "[::1]", CONTAINER_HOST, POD_HOST,
                                        POD_HOST_IPV6};
    char host[INET6_ADDRSTRLEN + sizeof "[]"];
    struct in_addr address;

    snprintf(host, sizeof host, "%.*s", FORE_VIEW_ARGUMENTS(fore_host_name(host_and_port)));

    for (size_t i = 0; i < FORE_COUNT_OF(known); i++) {
        if (strcasecmp(host, known[i]) == 0)
            return true;
    }
    return inet_pton(AF_INET, host, &address) == 1 &&
           ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static enum fore_status plan_container(struct fore_aws_plan *plan, struct fore_error *error)
{
    struct fore_address address;

    if (is_set(FORE_NAMES(RELATIVE_URI)))
        fore_buffer_print(&plan->url, "http://" CONTAINER_HOST);

    size_t start = plan->url.length;
    const char *variable = fore_variable_take(FORE_NAMES(RELATIVE_URI, FULL_URI), &plan->url);
    const char *url = fore_buffer_text(&plan->url);

    if (variable == NULL)
        return fore_fail(error, FORE_INVALID, "neither " RELATIVE_URI " nor " FULL_URI " is set");
    if (plan->url.failed)
        return fore_fail_memory(error);
    if (start > 0 && url[start] != '/')
        return fore_fail(error, FORE_INVALID, RELATIVE_URI " must start with a slash");

    if (!fore_is_printable(fore_buffer_view(&plan->url)) || !fore_address_split(url, &address) ||
        address.user.length > 0 ||
        !(fore_address_is_secure(&address) || is_on_this_machine(address.host)))
        return fore_fail(error, FORE_INVALID,
                         "%s must be an https URL, or an http one on loopback or at the address of "
                         "ECS or EKS, with no user",
                         variable);

    plan->source = FORE_KEYS_CONTAINER;
    fore_buffer_print(&plan->origin, "the container's service at %s", variable);

    if (!fore_variable_take(FORE_NAMES("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"), &plan->path))
        fore_variable_take(FORE_NAMES("AWS_CONTAINER_AUTHORIZATION_TOKEN"), &plan->token);
    return FORE_OK;
}

static bool is_instance_disabled(const struct fore_profiles *profiles)
{
    return is_set_to(profiles, "AWS_EC2_METADATA_DISABLED", NULL, "true");
}

static enum fore_status plan_instance(const struct fore_profiles *profiles,
                                      struct fore_aws_plan *plan, struct fore_error *error)
{
    if (is_instance_disabled(profiles))
        return fore_fail(error, FORE_INVALID,
                         "AWS_EC2_METADATA_DISABLED turns the instance metadata service off");

    const char *variable =
        fore_variable_take(FORE_NAMES("AWS_EC2_METADATA_SERVICE_ENDPOINT"), &plan->url);
    bool ipv6 = is_set_to(profiles, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                          "ec2_metadata_service_endpoint_mode", "IPv6");

    if (variable == NULL && !fore_profiles_take(profiles, fore_buffer_text(&profiles->chosen),
                                                "ec2_metadata_service_endpoint", &plan->url))
        fore_buffer_print(&plan->url, "%s", ipv6 ? INSTANCE_URL_IPV6 : INSTANCE_URL);

    const char *timeout = getenv("AWS_METADATA_SERVICE_TIMEOUT");

    plan->source = FORE_KEYS_INSTANCE;
    plan->least_patience_seconds = timeout != NULL ? strtoull(timeout, NULL, 10) : 0;
    plan->session_required =
        is_set_to(profiles, "AWS_EC2_METADATA_V1_DISABLED", "ec2_metadata_v1_disabled", "true");
    fore_buffer_print(&plan->origin, "the instance metadata service");

    return fore_aws_endpoint_check(
        &plan->url, variable != NULL ? variable : "ec2_metadata_service_endpoint", error);
}

static bool plan_profile_keys(const struct fore_profile_file *file, const char *name,
                              struct fore_aws_plan *plan)
{
    if (!fore_profile_file_take_keys(file, name, &plan->keys))
        return false;

    plan->source = FORE_KEYS_PROFILE;
    fore_buffer_print(&plan->profile, "%s", name);
    fore_buffer_print(&plan->path, "%s", fore_buffer_text(&file->path));
    fore_buffer_print(&plan->origin, "profile \"%s\" in %s", name, fore_buffer_text(&file->path));
    return true;
}

static bool plan_process(const struct fore_profiles *profiles, const char *name,
                         struct fore_aws_plan *plan)
{
    if (!fore_profiles_take(profiles, name, "credential_process", &plan->command))
        return false;

    plan->source = FORE_KEYS_PROCESS;
    fore_buffer_print(&plan->origin, "the credential_process of profile \"%s\"", name);

    for (char **variable = environ; variable != NULL && *variable != NULL; variable++)
        fore_buffer_append(&plan->environment, *variable, strlen(*variable) + 1);
    return true;
}

/* Leaves the source at FORE_KEYS_NONE if the profile has no keys of its own. */
static enum fore_status plan_own_keys(const struct fore_profiles *profiles, const char *name,
                                      struct fore_aws_plan *plan, struct fore_error *error)
{
    if (!plan_profile_keys(&profiles->credentials, name, plan) &&
        !plan_process(profiles, name, plan))
        plan_profile_keys(&profiles->config, name, plan);

    return plan->source == FORE_KEYS_PROFILE ? check_keys(plan, error) : FORE_OK;
}

static enum fore_status plan_named_source(const struct fore_profiles *profiles, const char *source,
                                          struct fore_aws_plan *plan, struct fore_error *error)
{
    if (strcasecmp(source, "Environment") == 0)
        return plan_variables(plan, error);
    if (strcasecmp(source, "EcsContainer") == 0)
        return plan_container(plan, error);
    if (strcasecmp(source, "Ec2InstanceMetadata") == 0)
        return plan_instance(profiles, plan, error);

    return fore_fail(error, FORE_INVALID,
                     "credential_source is Environment, EcsContainer or Ec2InstanceMetadata, "
                     "not %s",
                     source);
}

/* Adds the profile's role. Then either the plan has its source, or `next` names a profile. */
static enum fore_status plan_role(const struct fore_profiles *profiles, const char *name,
                                  struct fore_aws_plan *plan, struct fore_buffer *next,
                                  struct fore_error *error)
{
    if (plan->role_count == FORE_ROLES_MAX)
        return fore_fail(error, FORE_INVALID,
                         "source_profile goes in a circle, or through more than %d roles",
                         FORE_ROLES_MAX);
    if (fore_profiles_take(profiles, name, "mfa_serial", NULL))
        return fore_fail(error, FORE_UNSUPPORTED, "mfa_serial is not supported");

    struct fore_aws_role *role = &plan->roles[plan->role_count++];

    fore_profiles_take(profiles, name, "role_arn", &role->name);
    fore_profiles_take(profiles, name, "role_session_name", &role->session);
    fore_profiles_take(profiles, name, "external_id", &role->external_id);
    fore_profiles_take(profiles, name, "duration_seconds", &role->duration);
    fore_buffer_print(&plan->origin, "role %s, assumed with ", fore_buffer_text(&role->name));

    if (fore_profiles_take(profiles, name, "web_identity_token_file", &plan->path)) {
        plan->source = FORE_KEYS_WEB_IDENTITY;
        fore_buffer_print(&plan->origin, "the web_identity_token_file of profile \"%s\"", name);
        return FORE_OK;
    }

    bool from_profile = fore_profiles_take(profiles, name, "source_profile", next);

    if (from_profile == fore_profiles_take(profiles, name, "credential_source", next))
        return fore_fail(error, FORE_INVALID,
                         "role_arn needs either source_profile or credential_source");
    if (!from_profile)
        return plan_named_source(profiles, fore_buffer_text(next), plan, error);
    if (!fore_profiles_have(profiles, fore_buffer_text(next)))
        return fore_fail(error, FORE_INVALID, "its source_profile \"%s\" does not exist",
                         fore_buffer_text(next));
    return FORE_OK;
}

static bool uses_single_sign_on(const struct fore_profiles *profiles, const char *name)
{
    return fore_profiles_take(profiles, name, "sso_session", NULL) ||
           fore_profiles_take(profiles, name, "sso_start_url", NULL);
}

/* In the chosen profile a role outranks keys, and in a source profile keys outrank a role. That is
 * how a profile can be its own source. */
static enum fore_status plan_profile(const struct fore_profiles *profiles, const char *name,
                                     struct fore_aws_plan *plan, struct fore_error *error)
{
    bool is_source = plan->role_count > 0;
    bool has_keys = fore_profiles_take(profiles, name, "aws_access_key_id", NULL);
    struct fore_buffer next = {0};
    enum fore_status status;

    if (!fore_profiles_take(profiles, name, "role_arn", NULL) || (is_source && has_keys)) {
        status = plan_own_keys(profiles, name, plan, error);

        if (is_source && plan->source == FORE_KEYS_NONE)
            return fore_fail(error, FORE_INVALID, "the source_profile \"%s\" has no keys%s", name,
                             uses_single_sign_on(profiles, name) ? "; SSO is not supported" : "");
        return status;
    }

    status = plan_role(profiles, name, plan, &next, error);

    if (status != FORE_OK)
        fore_error_prefix(error, "AWS profile \"%s\"", name);
    else if (plan->source == FORE_KEYS_NONE)
        status = plan_profile(profiles, fore_buffer_text(&next), plan, error);

    fore_buffer_fini(&next);
    return status;
}

/* It may lead to another's store, which is not to be shown this machine's own identity. */
static enum fore_status plan_imposed(const struct fore_profiles *profiles, const char *name,
                                     struct fore_aws_plan *plan, struct fore_error *error)
{
    enum fore_status status = plan_profile(profiles, name, plan, error);

    if (status == FORE_OK && plan->source == FORE_KEYS_NONE)
        fore_buffer_print(&plan->why_unsigned, "the profile \"%s\" has no keys%s", name,
                          uses_single_sign_on(profiles, name) ? "; SSO is not supported" : "");
    return status;
}

static enum fore_status choose(const struct fore_profiles *profiles, struct fore_aws_plan *plan,
                               struct fore_error *error)
{
    const char *name = fore_buffer_text(&profiles->chosen);

    if (profiles->is_imposed)
        return plan_imposed(profiles, name, plan, error);
    if (has_variable_keys())
        return plan_variables(plan, error);

    /* A pod has a web identity whether or not it is wanted, and a profile's role is on purpose. */
    if (fore_aws_plan_is_in_variables() &&
        (!fore_profiles_take(profiles, name, "role_arn", NULL) ||
         fore_profiles_take(profiles, name, "web_identity_token_file", NULL)))
        return plan_web_identity(plan, error);

    enum fore_status status = plan_profile(profiles, name, plan, error);

    if (status != FORE_OK || plan->source != FORE_KEYS_NONE)
        return status;

    fore_buffer_print(&plan->why_unsigned,
                      "no keys were found in AWS_ACCESS_KEY_ID or for profile \"%s\" in %s or %s",
                      name, fore_buffer_text(&profiles->credentials.path),
                      fore_buffer_text(&profiles->config.path));

    if (uses_single_sign_on(profiles, name)) {
        fore_buffer_print(&plan->why_unsigned,
                          "; SSO is not supported, but another profile's credential_process can "
                          "run `aws configure export-credentials`");
        return FORE_OK;
    }

    if (is_set(FORE_NAMES(RELATIVE_URI, FULL_URI)))
        return plan_container(plan, error);
    if (is_instance_disabled(profiles))
        return FORE_OK;

    plan->optional = true;
    return plan_instance(profiles, plan, error);
}

static bool lacked_memory(const struct fore_aws_plan *plan)
{
    bool failed = plan->origin.failed || plan->why_unsigned.failed || plan->profile.failed ||
                  plan->path.failed || plan->token.failed || plan->command.failed ||
                  plan->environment.failed;

    for (const struct fore_aws_role *role = plan->roles; role < plan->roles + plan->role_count;
         role++)
        failed |= role->name.failed || role->session.failed || role->external_id.failed ||
                  role->duration.failed;
    return failed;
}

enum fore_status fore_aws_plan_make(const struct fore_profiles *profiles,
                                    struct fore_aws_plan *plan, struct fore_error *error)
{
    enum fore_status status = choose(profiles, plan, error);

    return lacked_memory(plan) ? fore_fail_memory(error) : status;
}

void fore_aws_plan_fini(struct fore_aws_plan *plan)
{
    for (size_t i = 0; i < plan->role_count; i++) {
        fore_buffer_fini(&plan->roles[i].name);
        fore_buffer_fini(&plan->roles[i].session);
        fore_buffer_fini(&plan->roles[i].external_id);
        fore_buffer_fini(&plan->roles[i].duration);
    }

    fore_buffer_fini(&plan->origin);
    fore_buffer_fini(&plan->why_unsigned);
    fore_aws_keys_fini(&plan->keys);
    fore_buffer_fini(&plan->profile);
    fore_buffer_fini(&plan->path);
    fore_buffer_fini(&plan->url);
    fore_buffer_fini(&plan->token);
    fore_buffer_fini(&plan->command);
    fore_buffer_fini(&plan->environment);
}
