"""Whether the default policy is the one of Forefeed's that hits the most, over all workloads."""

from bench.harness.results import Role, Table, judge
from bench.tiers import hit_rates
from bench.tiers.rows import drift, mix, patterns, public
from bench.tiers.stage import Stage
from bench.tiers.workloads import PUBLIC_TRACES

METHOD = (
    "The mean over these workloads, each of which is first averaged over its sizes or speeds: {}."
)


def workloads_of(stage: Stage) -> dict[str, list[Table]]:
    public_names = PUBLIC_TRACES if stage.options.traces else ()

    return {
        "mix": mix.replays(stage, has_intents=True),
        "mix without intents": mix.replays(stage, has_intents=False),
        **{name: public.at_each_size(stage, name) for name in public_names},
        "drift": [drift.at_one_size(stage, stay) for stay in stage.workload.drift.stays],
        "epochs": patterns.shuffled_epochs(stage),
        "scan": patterns.one_pass_scan(stage),
    }


def best_policy(stage: Stage) -> list[Table]:
    if stage.options.prepare:
        return []

    workloads = workloads_of(stage)
    means = [hit_rates.table_of("", "", hit_rates.means_of(each)) for each in workloads.values()]
    method = METHOD.format(", ".join(workloads))
    table = hit_rates.table_of("All hit rates together", method, hit_rates.means_of(means))

    others = [line.name for line in table.lines if line.role is Role.ASIDE]
    lead = hit_rates.lead_over(table, *others)
    text = "the default is the best of Forefeed's policies"
    table.targets = [judge(text, lead, "{:+.2f} over the best other", lambda x: x >= 0)]

    return [table]
