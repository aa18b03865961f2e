"""The rest of `forefeed learn operations`, once it has checked its words."""

from pathlib import Path

from forefeed.errors import InvalidError
from forefeed.learning import doctor
from forefeed.learning.features import Sample

CLASS_EXAMPLES_MIN = 20


def take_sample(paths: list[str], seed: int) -> Sample:
    sample = Sample(seed)

    with doctor.exported("--features", ["--", *paths]) as lines:
        sample.read(lines)

    if min(sample.counts) < CLASS_EXAMPLES_MIN:
        raise InvalidError(
            f"these logs have {sample.counts[0]} normal and {sample.counts[1]} abnormal "
            f"operations, and a forest needs {CLASS_EXAMPLES_MIN} of each; add a run with a fault"
        )

    return sample


def learn(paths: list[str], out: Path, seed: int) -> dict[str, int]:
    doctor.require("sklearn")
    doctor.check_destination(out)
    sample = take_sample(paths, seed)

    from forefeed.learning import forest

    examples = sample.examples()
    model = forest.describe(forest.fit(examples, seed), examples)
    fitting = {
        "seed": seed,
        "operations": sum(sample.counts),
        "abnormal": sample.counts[1],
        "labelled": sample.labelled_count,
        "examples": len(examples.weights),
    }

    doctor.write_model(model | {"fitting": fitting}, out)
    return fitting


def tell(fitting: dict[str, int]) -> None:
    print(
        f"Fitted a forest on {fitting['examples']:,} of {fitting['operations']:,} operations, "
        f"of which {fitting['abnormal']:,} are abnormal."
    )

    if unlabelled := fitting["operations"] - fitting["labelled"]:
        print(f"{unlabelled:,} have no label, so the doctor's robust statistics judged those.")


if __name__ == "__main__":
    doctor.main("operations", learn, tell)
