/* Topologies from spreadsheets and from Slurm. */

#include "support/check.h"

#include "evidence/job.h"
#include "evidence/topology.h"

static struct fore_topology *parse(const char *text)
{
    struct fore_topology *topology;
    struct fore_error error;

    assert_ok(fore_topology_parse(fore_view_of_text(text), &topology, &error));
    return topology;
}

/* The switches are expected from the machine upwards, with "-" for one that is not known. */
static void check_way(const char *text, uint32_t rank, const char *machine, const char *expected)
{
    struct fore_topology *topology = parse(text);
    struct fore_buffer way = {0};

    for (size_t level = 0; level < 3; level++) {
        const char *name = fore_topology_switch(topology, rank, machine, level);

        fore_buffer_print(&way, "%s%s", level > 0 ? " " : "", name != NULL ? name : "-");
    }
    assert_string_equal(fore_buffer_text(&way), expected);

    fore_buffer_fini(&way);
    fore_topology_close(topology);
}

static void test_spreadsheets(void **state)
{
    (void)state;

    static const char *const texts[] = {
        "machine,switch,switch2\nn1,leaf,spine\n",
        "\xef\xbb\xbfMachine;Switch;Switch 2\r\nn1;leaf;spine\r\n;;\r\n",
        "sep=;\nHall 3, as of May\n\nnotes;switch2;switch;host\n\"a;b\";spine; leaf ;n1\xc2\xa0",
        "machine\tswitch\tswitch_2\nn[0-2]\tleaf\tspine\nmachine\tswitch\tswitch_2\nThe end\n",
        "rank,machine,switch,switch2\n0.0,n1,leaf,spine\n\"1,024\",n1,leaf,spine\n",
    };

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        check_way(texts[i], 5, "n1", "leaf spine -");

    check_way(texts[4], 1024, NULL, "leaf spine -");
}

static void test_rails(void **state)
{
    (void)state;

    const char *text = "rank,machine,switch,switch2\n0,a,rail0,top\n1,a,rail1,top\n"
                       "2,b,,\n3,b,rail3,\n,b,leaf,other\n";
    struct fore_topology *topology = parse(text);

    assert_string_equal(fore_topology_machine(topology, 2), "b");
    assert_null(fore_topology_machine(topology, 4));
    fore_topology_close(topology);

    check_way(text, 1, "a", "rail1 top -");
    check_way(text, FORE_NO_RANK, "a", "- top -");
    check_way(text, 2, "", "leaf other -");
    check_way(text, 3, NULL, "rail3 other -");
}

static void test_domains(void **state)
{
    (void)state;

    const char *text =
        "machine,switch\nn1,a\nn1-x,b\nn2.east,c\nn3.east,d\nn3.west,e\n10.0.0.1,f\n";

    check_way(text, 0, "N1.example.com", "a - -");
    check_way(text, 0, "n2", "c - -");
    check_way(text, 0, "n3.west", "e - -");
    check_way(text, 0, "10.0.0.1", "f - -");

    check_way(text, 0, "n2.west", "- - -");
    check_way(text, 0, "n3", "- - -");
    check_way(text, 0, "10", "- - -");
    check_way(text, 0, "n", "- - -");
}

static void test_slurm(void **state)
{
    (void)state;

    const char *text = "# The hall\nSwitchName=core Switches=s[0-1] LinkSpeed=400\r\n"
                       "SwitchName=l0 Nodes=gpu[001-016,020],login # the first rack\n"
                       "switchname = l1 \\\n  nodes=r[1-2]n[9-10]x\n"
                       "SwitchName=l2 Nodes=twice\n"
                       "SwitchName=s0 Switches=l[0-2]\nSwitchName=s1 Switches=l2\n";

    check_way(text, 0, "gpu016", "l0 s0 core");
    check_way(text, 0, "gpu020.hall", "l0 s0 core");
    check_way(text, 0, "login", "l0 s0 core");
    check_way(text, 0, "r2n10x", "l1 s0 core");
    check_way(text, 0, "twice", "l2 - -");

    check_way(text, 0, "gpu017", "- - -");
    check_way(text, 0, "gpu16", "- - -");
}

static void test_refusals(void **state)
{
    (void)state;

    static const char *const cases[][2] = {
        {"", "neither a header"},
        {"machine,switch\n", "names no machine"},
        {"machine,switch\na,x\nA,y\n", "rows 2 and 3 give"},
        {"rank,machine\n1,a\n1,b\n", "differ about rank 1"},
        {"rank,machine\n1.5,a\n", "row 2: the rank is not a whole number"},
        {"rank,machine\n# a note, in two cells\n#N/A,a\n", "row 3: the rank is not"},
        {"rank,machine,switch\n1,,x\n", "row 2: the machine is missing"},
        {"\nSwitchName=a Nodes=n[1-\n", "line 2: a [ is not closed"},
        {"SwitchName=a Nodes=n[3-1]\n", "rising ranges"},
        {"SwitchName=a\nInclude more.conf\n", "line 2: \"Include\" is not"},
    };
    struct fore_topology *topology;
    struct fore_error error;

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(fore_topology_parse(fore_view_of_text(cases[i][0]), &topology, &error),
                     FORE_CORRUPT, cases[i][1]);

    assert_fails(fore_topology_load("/no/topology.csv", &topology, &error), FORE_NOT_FOUND,
                 "/no/topology.csv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spreadsheets), cmocka_unit_test(test_rails),
        cmocka_unit_test(test_domains),      cmocka_unit_test(test_slurm),
        cmocka_unit_test(test_refusals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
