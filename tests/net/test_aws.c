/* Where AWS settings and the CA bundle come from. Nothing here touches the network. */

#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "net/aws.h"
#include "net/environment.h"

#define home_test(test) cmocka_unit_test_setup_teardown(test, enter_home, scratch_remove)

#define CREDENTIALS                                                   \
    "[default]\naws_access_key_id=usual\naws_secret_access_key=one\n" \
    "[lab]\naws_access_key_id=lab\naws_secret_access_key=two\naws_session_token=three\n"

#define CONFIG                                                            \
    "[default]\nregion=eu-west-1\n"                                       \
    "[profile lab]\nregion=eu-west-2\nendpoint_url=http://127.0.0.1:1/\n" \
    "aws_access_key_id=shadowed\naws_secret_access_key=shadowed\n"        \
    "[profile portal]\nsso_session=anything\n"

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* An empty environment, whose HOME is the scratch folder and the current one. */
static int enter_home(void **state)
{
    if (scratch_make(state) != 0 || clearenv() != 0 || setenv("HOME", *state, 1) != 0 ||
        chdir(*state) != 0 || fore_folder_make(".aws", 0700) != 0)
        return -1;

    write_file(".aws/credentials", CREDENTIALS);
    write_file(".aws/config", CONFIG);
    return 0;
}

/* `expected` is the id, secret, token, region and endpoint. */
static void check_settings(const char *expected, const char *origin)
{
    struct fore_aws aws;
    struct fore_error error;
    char found[256];

    assert_ok(fore_aws_init(&aws, "", false, &error));
    snprintf(found, sizeof found, "%s,%s,%s,%s,%s", fore_buffer_text(&aws.plan.keys.id),
             fore_buffer_text(&aws.plan.keys.secret), fore_buffer_text(&aws.plan.keys.token),
             fore_buffer_text(&aws.region), fore_buffer_text(&aws.endpoint));

    assert_string_equal(found, expected);
    assert_true(strstr(fore_buffer_text(&aws.plan.origin), origin) != NULL ||
                strstr(fore_buffer_text(&aws.plan.why_unsigned), origin) != NULL);
    fore_aws_fini(&aws);
}

static void check_refused(const char *variable, const char *value, const char *cause)
{
    struct fore_aws aws;
    struct fore_error error;

    setenv(variable, value, 1);
    assert_fails(fore_aws_init(&aws, "", false, &error), FORE_INVALID, cause);
    assert_null(strstr(error.message, "hidden"));
    unsetenv(variable);
}

static void profiles_give_keys_region_and_endpoint(void **state)
{
    (void)state;
    setenv("AWS_SESSION_TOKEN", "stray", 1);
    check_settings("usual,one,,eu-west-1,", "profile \"default\"");

    setenv("AWS_PROFILE", "lab", 1);
    check_settings("lab,two,three,eu-west-2,http://127.0.0.1:1", ".aws/credentials");

    setenv("AWS_SHARED_CREDENTIALS_FILE", "~/absent", 1);
    check_settings("shadowed,shadowed,,eu-west-2,http://127.0.0.1:1", ".aws/config");
}

static void variables_come_first(void **state)
{
    (void)state;
    setenv("AWS_PROFILE", "lab", 1);
    setenv("AWS_ACCESS_KEY_ID", " id\r", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret\n", 1);
    setenv("AWS_REGION", "", 1);
    setenv("AWS_DEFAULT_REGION", "second", 1);
    setenv("AWS_ENDPOINT_URL", "https://127.0.0.1:2", 1);
    check_settings("id,secret,,second,https://127.0.0.1:2", "AWS_ACCESS_KEY_ID");

    setenv("AWS_REGION", "first", 1);
    setenv("AWS_ENDPOINT_URL_S3", "https://127.0.0.1:3/base/", 1);
    check_settings("id,secret,,first,https://127.0.0.1:3/base", "AWS_ACCESS_KEY_ID");
}

static void missing_keys_are_explained(void **state)
{
    (void)state;
    setenv("AWS_PROFILE", "portal", 1);
    check_settings(",,,us-east-1,", "SSO is not supported");

    unsetenv("AWS_PROFILE");
    unsetenv("HOME");
    check_settings(",,,us-east-1,", "no keys were found");
}

static void wrong_settings_are_named(void **state)
{
    (void)state;
    check_refused("AWS_PROFILE", "typo", "AWS_PROFILE names the profile \"typo\"");
    check_refused("AWS_ACCESS_KEY_ID", "hidden", "secret access key is missing");
    check_refused("AWS_SECRET_ACCESS_KEY", "hidden", "access key id is missing");
    check_refused("AWS_REGION", "example.test/", "from AWS_REGION, is not the name of a region");
    check_refused("AWS_ENDPOINT_URL", "127.0.0.1:9000", "AWS_ENDPOINT_URL must look like");
    check_refused("AWS_ENDPOINT_URL", "http://a:hidden@127.0.0.1", "AWS_ENDPOINT_URL must look");
    check_refused("AWS_CONFIG_FILE", "/dev/zero", "too large");

    setenv("AWS_SECRET_ACCESS_KEY", "hidden", 1);
    check_refused("AWS_ACCESS_KEY_ID", "hidden\nx-extra: 1", "cannot be sent");
}

static void use_config(const char *text)
{
    write_file(".aws/credentials", "");
    write_file(".aws/config", text);
}

/* Making a plan asks nobody, so the real addresses are only ever text here. */
static void check_plan(enum fore_keys_source source, size_t role_count, const char *url)
{
    struct fore_aws aws;
    struct fore_error error;

    assert_ok(fore_aws_init(&aws, "", false, &error));
    assert_int_equal(aws.plan.source, source);
    assert_int_equal(aws.plan.role_count, role_count);
    assert_string_equal(fore_buffer_text(role_count > 0 ? &aws.sts_endpoint : &aws.plan.url), url);
    fore_aws_fini(&aws);
}

static void a_services_section_is_refused_unless_a_variable_outranks_it(void **state)
{
    struct fore_aws aws;
    struct fore_error error;

    (void)state;
    write_file(".aws/config", "[default]\nservices=lab\n[services lab]\ns3=\n  endpoint_url=x\n");
    assert_fails(fore_aws_init(&aws, "", false, &error), FORE_UNSUPPORTED,
                 "set AWS_ENDPOINT_URL_S3");

    setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1", 1);
    check_plan(FORE_KEYS_PROFILE, 0, "");
}

static void an_imposed_profile_outranks_the_variables(void **state)
{
    struct fore_aws aws;
    struct fore_error error;

    (void)state;
    setenv("AWS_PROFILE", "default", 1);
    setenv("AWS_ACCESS_KEY_ID", "id", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    setenv("AWS_REGION", "us-west-1", 1);
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:2", 1);

    assert_ok(fore_aws_init(&aws, "lab", true, &error));
    assert_string_equal(fore_buffer_text(&aws.plan.keys.id), "lab");
    assert_string_equal(fore_buffer_text(&aws.region), "eu-west-2");
    assert_string_equal(fore_buffer_text(&aws.endpoint), "http://127.0.0.1:1");
    fore_aws_fini(&aws);

    assert_ok(fore_aws_init(&aws, "portal", false, &error));
    assert_int_equal(aws.plan.source, FORE_KEYS_NONE);
    assert_int_equal(aws.endpoint.length, 0);
    fore_aws_fini(&aws);

    assert_fails(fore_aws_init(&aws, "typo", false, &error), FORE_INVALID,
                 "\"typo\", which is not");
}

static void the_metadata_service_may_be_given_more_time(void **state)
{
    struct fore_aws aws;
    struct fore_error error;

    (void)state;
    use_config("");
    setenv("AWS_METADATA_SERVICE_TIMEOUT", "10", 1);

    assert_ok(fore_aws_init(&aws, "", false, &error));
    assert_int_equal(aws.plan.least_patience_seconds, 10);
    fore_aws_fini(&aws);
}

static void each_source_outranks_those_after_it(void **state)
{
    (void)state;
    use_config("");
    check_plan(FORE_KEYS_INSTANCE, 0, "http://169.254.169.254");
    setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ipv6", 1);
    check_plan(FORE_KEYS_INSTANCE, 0, "http://[fd00:ec2::254]");
    setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1/", 1);
    check_plan(FORE_KEYS_INSTANCE, 0, "http://127.0.0.1:1");
    setenv("AWS_EC2_METADATA_DISABLED", "True", 1);
    check_plan(FORE_KEYS_NONE, 0, "");

    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:2/keys", 1);
    check_plan(FORE_KEYS_CONTAINER, 0, "http://127.0.0.1:2/keys");
    setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/keys", 1);
    check_plan(FORE_KEYS_CONTAINER, 0, "http://169.254.170.2/v2/keys");

    use_config("[default]\ncredential_process=true\n");
    check_plan(FORE_KEYS_PROCESS, 0, "");
    write_file(".aws/credentials", CREDENTIALS);
    check_plan(FORE_KEYS_PROFILE, 0, "");
    write_file(".aws/config", "[default]\nrole_arn=r\nsource_profile=default\n");
    check_plan(FORE_KEYS_PROFILE, 1, "https://sts.us-east-1.amazonaws.com");

    setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token", 1);
    setenv("AWS_ROLE_ARN", "role", 1);
    check_plan(FORE_KEYS_PROFILE, 1, "https://sts.us-east-1.amazonaws.com");

    write_file(".aws/config", "[default]\n");
    setenv("AWS_REGION", "cn-north-1", 1);
    check_plan(FORE_KEYS_WEB_IDENTITY, 1, "https://sts.cn-north-1.amazonaws.com.cn");
    setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:3", 1);
    check_plan(FORE_KEYS_WEB_IDENTITY, 1, "http://127.0.0.1:3");

    setenv("AWS_ACCESS_KEY_ID", "id", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    check_plan(FORE_KEYS_VARIABLES, 0, "");
}

static void a_container_is_asked_in_the_clear_only_on_this_machine(void **state)
{
    static const char *const variable = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

    (void)state;
    use_config("");

    for (const char *const *url =
             FORE_NAMES("http://localhost/k", "http://127.1.2.3:8/k", "http://[::1]:8",
                        "http://169.254.170.23/v1", "http://[fd00:ec2::23]", "https://a.test/k");
         *url != NULL; url++) {
        setenv(variable, *url, 1);
        check_plan(FORE_KEYS_CONTAINER, 0, *url);
    }

    for (const char *const *url =
             FORE_NAMES("http://a.test", "http://127.0.0.1.a.test",
                        "http://127.0.0.1:hidden@a.test", "http://192.0.2.1", "file:///k");
         *url != NULL; url++)
        check_refused(variable, *url, "must be an https URL");

    check_refused("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", ".a.test/", "start with a slash");
}

static void a_role_that_cannot_be_assumed_says_why(void **state)
{
    (void)state;
    use_config("[profile alone]\nrole_arn=r\n"
               "[profile both]\nrole_arn=r\nsource_profile=alone\ncredential_source=Environment\n"
               "[profile circle]\nrole_arn=r\nsource_profile=circle\n"
               "[profile lost]\nrole_arn=r\nsource_profile=typo\n"
               "[profile dry]\nrole_arn=r\nsource_profile=empty\n[profile empty]\n"
               "[profile odd]\nrole_arn=r\ncredential_source=Magic\n"
               "[profile pod]\nrole_arn=r\ncredential_source=EcsContainer\n"
               "[profile off]\nrole_arn=r\ncredential_source=Ec2InstanceMetadata\n");
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);

    check_refused("AWS_PROFILE", "alone", "either source_profile or credential_source");
    check_refused("AWS_PROFILE", "both", "either source_profile or credential_source");
    check_refused("AWS_PROFILE", "circle", "goes in a circle");
    check_refused("AWS_PROFILE", "lost", "source_profile \"typo\" does not exist");
    check_refused("AWS_PROFILE", "dry", "\"empty\" has no keys");
    check_refused("AWS_PROFILE", "odd", "not Magic");
    check_refused("AWS_PROFILE", "pod", "neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    check_refused("AWS_PROFILE", "off", "AWS_EC2_METADATA_DISABLED");
    check_refused("AWS_WEB_IDENTITY_TOKEN_FILE", "token", "AWS_ROLE_ARN is not");
}

static void check_place(const char *endpoint, const char *region, const char *bucket,
                        const char *key, const char *expected)
{
    struct fore_buffer url = {0};

    fore_aws_locate(endpoint, region, fore_view_of_text(bucket), key, &url);
    assert_string_equal(fore_buffer_text(&url), expected);
    fore_buffer_fini(&url);
}

static void only_aws_has_the_bucket_in_the_host(void **state)
{
    (void)state;
    check_place("", "eu-west-1", "data", "a b/c",
                "https://data.s3.eu-west-1.amazonaws.com/a%20b/c");
    check_place("", "cn-north-1", "data", "", "https://data.s3.cn-north-1.amazonaws.com.cn/");
    check_place("", "us-east-1", "my.data", "k", "https://s3.us-east-1.amazonaws.com/my.data/k");
    check_place("http://127.0.0.1:1", "auto", "data", "", "http://127.0.0.1:1/data");
}

static void check_bundle(const char *origin)
{
    struct fore_environment environment;
    struct fore_error error;

    assert_ok(fore_environment_init(&environment, &error));
    assert_string_equal(environment.ca_bundle_origin, origin);
    fore_environment_fini(&environment);
}

static void the_most_particular_ca_bundle_wins(void **state)
{
    (void)state;
    check_bundle("the system");

    for (const char *const *name = FORE_NAMES("CURL_CA_BUNDLE", "SSL_CERT_FILE", "AWS_CA_BUNDLE");
         *name != NULL; name++) {
        setenv(*name, "bundle.pem", 1);
        check_bundle(*name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        home_test(profiles_give_keys_region_and_endpoint),
        home_test(variables_come_first),
        home_test(missing_keys_are_explained),
        home_test(wrong_settings_are_named),
        home_test(each_source_outranks_those_after_it),
        home_test(a_container_is_asked_in_the_clear_only_on_this_machine),
        home_test(a_services_section_is_refused_unless_a_variable_outranks_it),
        home_test(an_imposed_profile_outranks_the_variables),
        home_test(the_metadata_service_may_be_given_more_time),
        home_test(a_role_that_cannot_be_assumed_says_why),
        home_test(the_most_particular_ca_bundle_wins),
        cmocka_unit_test(only_aws_has_the_bucket_in_the_host),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
