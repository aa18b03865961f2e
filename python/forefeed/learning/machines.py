"""The rest of `forefeed learn machines`, once it has checked its words."""

from pathlib import Path
from typing import Any

from forefeed.errors import InvalidError
from forefeed.learning import doctor, faults
from forefeed.learning.windows import Examples

FORMAT = "forefeed-machines-model"
VERSION = 1

WINDOWS_MIN = 32
PERIODS_MIN = 5


def take_examples(paths: list[str], known: list[faults.Fault], seed: int) -> Examples:
    examples = Examples(known, seed)

    for path in paths:
        with doctor.exported("--windows", ["--", path]) as lines:
            count = examples.add(lines)

        if count == 0:
            raise InvalidError(
                f"{path} has no metric that three machines report for eight scrapes on end; each "
                "path is to hold all the machines of one job"
            )

    return examples


def fit_order(examples: Examples, seed: int) -> list[str]:
    faulty = len(examples.faulty)
    healthy = len(examples.scores) - faulty

    if min(faulty, healthy) < PERIODS_MIN:
        raise InvalidError(
            f"the faults cover {faulty} of the machines' windows and leave {healthy}, and an order "
            f"needs {PERIODS_MIN} of each; check that their names and times are the record's"
        )

    from forefeed.learning import metric_order

    return metric_order.fit(examples, seed)


def fit_vaes(examples: Examples, seed: int) -> dict[str, Any]:
    metrics = sorted(name for name, kept in examples.healthy.items() if len(kept) >= WINDOWS_MIN)

    if not metrics:
        raise InvalidError(f"no metric has the {WINDOWS_MIN} healthy windows that a VAE needs")

    from forefeed.learning import vae

    return {metric: vae.fit(examples.healthy[metric], seed).weights() for metric in metrics}


def learn(paths: list[str], out: Path, seed: int, faults_path: Path | None) -> dict[str, Any]:
    doctor.require("torch", *["sklearn"] * bool(faults_path))
    doctor.check_destination(out)

    examples = take_examples(paths, faults.read(faults_path) if faults_path else [], seed)
    order = fit_order(examples, seed) if faults_path else []
    vaes = fit_vaes(examples, seed)

    fitting = {"seed": seed, "windows": sum(examples.seen.values())}
    model = {"format": FORMAT, "version": VERSION, "order": order, "metrics": vaes}

    doctor.write_model(model | {"fitting": fitting}, out)
    return fitting | {"metrics": list(vaes), "order": order}


def tell(fitting: dict[str, Any]) -> None:
    print(f"Fitted {len(fitting['metrics'])} VAEs, from {fitting['windows']:,} healthy windows.")

    if fitting["order"]:
        print(f"These metrics come first: {', '.join(map(repr, fitting['order']))}.")


if __name__ == "__main__":
    doctor.main("machines", learn, tell, "--faults")
