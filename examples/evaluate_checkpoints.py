"""A trainer whose checkpoints are copied to a site, and an evaluator that takes each one there.

python evaluate_checkpoints.py train s3://bucket/run http://west:9400
python evaluate_checkpoints.py evaluate s3://bucket/run http://west:9400
"""

import argparse

import forefeed as ff
import torch
from forefeed.torch import Checkpointer

FEATURES = 16


def loss_of(model):
    inputs = torch.randn(256, FEATURES)
    return torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))


def train(model, options):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5)
    state = {"model": model, "optim": optimizer}
    evaluation = ff.Evaluation(options.site, every=options.every)
    losses = []

    with Checkpointer(options.url, evaluate=evaluation) as checkpointer:
        for step in range((checkpointer.load(state) or 0) + 1, options.steps + 1):
            optimizer.zero_grad()
            loss = loss_of(model)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())

            if (severity := ff.spike_severity(losses)) > 0:
                checkpointer.save(step, state, evaluate=ff.Urgency(severity=severity)).wait()
            elif step % options.every == 0:
                checkpointer.save(step, state).wait()


def evaluate(model, options):
    with Checkpointer(options.url, site=options.site) as checkpointer:
        for new in ff.watch_checkpoints(options.url, site=options.site, after=0, timeout="1h"):
            checkpointer.load({"model": model}, new.step)

            copied = checkpointer.stats()["site_bytes"]
            print(f"step {new.step}: loss {loss_of(model):.4f}, {copied} bytes from the site")

            if new.step >= options.steps:
                break


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["train", "evaluate"])
    parser.add_argument("url", help="of the run, the same for both")
    parser.add_argument("site", help="a node's address, or a store's URL")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--every", type=int, default=10)
    options = parser.parse_args()

    torch.manual_seed(0)
    role = train if options.role == "train" else evaluate
    role(torch.nn.Linear(FEATURES, 1), options)


if __name__ == "__main__":
    main()
