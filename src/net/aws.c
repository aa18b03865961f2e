/* Finds AWS settings: first in the variables, then in the chosen profile. */

#include "net/aws.h"

#include "format/percent.h"
#include "net/environment.h"

#define HOST_LABEL_MAX 63
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool take_from_profile(const struct fore_profiles *profiles, const char *key,
                              struct fore_buffer *value)
{
    return fore_profiles_take(profiles, fore_buffer_text(&profiles->chosen), key, value);
}

static const char *take_from_variable(const struct fore_profiles *profiles,
                                      const char *const *names, struct fore_buffer *value)
{
    return profiles->is_imposed ? NULL : fore_variable_take(names, value);
}

static const char *domain_of(const char *region)
{
    return strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn" : "amazonaws.com";
}

bool fore_aws_is_region(const char *text)
{
    size_t length = strspn(text, HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");

    return length > 0 && length < FORE_REGION_BYTES && text[length] == 0;
}

static enum fore_status take_region(struct fore_aws *aws, const struct fore_profiles *profiles,
                                    struct fore_error *error)
{
    const char *origin =
        take_from_variable(profiles, FORE_NAMES("AWS_REGION", "AWS_DEFAULT_REGION"), &aws->region);

    if (origin == NULL && !take_from_profile(profiles, "region", &aws->region))
        fore_buffer_print(&aws->region, "us-east-1");

    if (aws->region.failed)
        return fore_fail_memory(error);
    if (!fore_aws_is_region(fore_buffer_text(&aws->region)))
        return fore_fail(error, FORE_INVALID, "\"%s\", from %s, is not the name of a region",
                         fore_buffer_text(&aws->region), origin != NULL ? origin : "the profile");
    return FORE_OK;
}

static enum fore_status take_endpoint(struct fore_buffer *endpoint, const char *variable,
                                      const struct fore_profiles *profiles,
                                      struct fore_error *error)
{
    const char *origin =
        take_from_variable(profiles, FORE_NAMES(variable, "AWS_ENDPOINT_URL"), endpoint);

    /* Going on without it could send a private store's requests, and its key's id, to AWS. */
    if (origin == NULL && take_from_profile(profiles, "services", NULL))
        return fore_fail(error, FORE_UNSUPPORTED,
                         "the AWS profile has a services section, which is not read; set %s",
                         profiles->is_imposed ? "endpoint_url in its place" : variable);

    if (origin == NULL && !take_from_profile(profiles, "endpoint_url", endpoint))
        return FORE_OK;

    return fore_aws_endpoint_check(endpoint, origin != NULL ? origin : "the profile's endpoint_url",
                                   error);
}

static enum fore_status take_sts_endpoint(struct fore_aws *aws,
                                          const struct fore_profiles *profiles,
                                          struct fore_error *error)
{
    const char *region = fore_buffer_text(&aws->region);
    struct fore_buffer *endpoint = &aws->sts_endpoint;
    enum fore_status status = take_endpoint(endpoint, "AWS_ENDPOINT_URL_STS", profiles, error);

    if (endpoint->length == 0)
        fore_buffer_print(endpoint, "https://sts.%s.%s", region, domain_of(region));
    return endpoint->failed ? fore_fail_memory(error) : status;
}

enum fore_status fore_aws_init(struct fore_aws *aws, const char *profile, bool anonymous,
                               struct fore_error *error)
{
    struct fore_profiles profiles;
    bool needed = profile[0] != 0 || (!anonymous && !fore_aws_plan_is_in_variables());
    enum fore_status status = fore_profiles_init(&profiles, profile, needed, error);

    *aws = (struct fore_aws){0};

    if (anonymous && !profiles.is_imposed)
        fore_buffer_print(&aws->plan.why_unsigned, "FOREFEED_S3_ANONYMOUS is set");
    else if (status == FORE_OK)
        status = fore_aws_plan_make(&profiles, &aws->plan, error);

    if (status == FORE_OK)
        status = take_region(aws, &profiles, error);
    if (status == FORE_OK)
        status = take_endpoint(&aws->endpoint, "AWS_ENDPOINT_URL_S3", &profiles, error);
    if (status == FORE_OK && aws->plan.role_count > 0)
        status = take_sts_endpoint(aws, &profiles, error);

    fore_profiles_fini(&profiles);
    if (status != FORE_OK)
        fore_aws_fini(aws);
    return status;
}

void fore_aws_fini(struct fore_aws *aws)
{
    fore_aws_plan_fini(&aws->plan);
    fore_buffer_fini(&aws->region);
    fore_buffer_fini(&aws->endpoint);
    fore_buffer_fini(&aws->sts_endpoint);
    *aws = (struct fore_aws){0};
}

/* AWS's certificate covers one label before its own name, so a bucket with a dot will not do. */
static bool is_host_label(struct fore_view bucket)
{
    for (size_t i = 0; i < bucket.length; i++) {
        if (strchr(HOST_CHARACTERS, bucket.data[i]) == NULL)
            return false;
    }
    return bucket.length <= HOST_LABEL_MAX;
}

void fore_aws_locate(const char *endpoint, const char *region, struct fore_view bucket,
                     const char *key, struct fore_buffer *url)
{
    const char *domain = domain_of(region);
    const char *slash = key[0] != 0 ? "/" : "";

    if (endpoint[0] != 0)
        fore_buffer_print(url, "%s/%.*s%s", endpoint, FORE_VIEW_ARGUMENTS(bucket), slash);
    else if (is_host_label(bucket))
        fore_buffer_print(url, "https://%.*s.s3.%s.%s/", FORE_VIEW_ARGUMENTS(bucket), region,
                          domain);
    else
        fore_buffer_print(url, "https://s3.%s.%s/%.*s%s", region, domain,
                          FORE_VIEW_ARGUMENTS(bucket), slash);

    fore_percent_encode(url, fore_view_of_text(key), "/");
}
