"""A node with a site, whose way to the origin is a proxy of its own: the link."""

import contextlib
import json
from pathlib import Path

from support.faults import wait_until
from support.node import Node
from support.saves import listed, loaded_seed, names_in, steps_in
from support.servers import Proxy


class FarSite(Node):
    """Follows `bucket.url/run`, by this schedule if there is one. Trainers reach MinIO directly."""

    def __init__(self, folder, minio, bucket, schedule=None, variables=(), **site):
        self.link = Proxy(minio.port)
        self.run = f"{bucket.url}/run"
        url = str(site.pop("url", folder / "copies"))
        self.store = Path(url)
        self._variables = ["FOREFEED_GRACE=0s", "FOREFEED_LEASE=500ms", *variables]

        super().__init__(
            folder / "node",
            {"runs": bucket.url},
            sites=[{"name": "west", "url": url, "poll": "100ms", **site}],
            evaluations=[{"run": self.run, **schedule}] if schedule else [],
        )

    def __enter__(self):
        self.link.up()
        self.prefix = ["env", f"AWS_ENDPOINT_URL={self.link.url}", *self._variables]
        return super().__enter__()

    def __exit__(self, *failure):
        try:
            super().__exit__(*failure)
        finally:
            self.link.down()

    def post(self, route, **body):
        text = json.dumps({"run": self.run, **body}).encode()
        reply = self.ask("POST", f"/-/sites/{route}", body=text)

        assert reply.status == 200, reply.body
        return json.loads(reply.body)

    def offers(self, **request):
        return {offer["step"]: offer for offer in self.post("surveys", **request)["offers"]}

    def fetch(self, step, wait=20, **request):
        run = request.get("run", self.run)
        return self.post("copies", name=self.offers(run=run)[step]["name"], wait=wait, **request)

    def report(self):
        return json.loads(self.ask("GET", "/-/sites").body)

    def transfer(self, step):
        """Empty if there is none."""
        return next((each for each in self.report()["transfers"] if each["step"] == step), {})

    def await_state(self, step, state="whole"):
        wait_until(lambda: self.transfer(step).get("state") == state)
        return self.transfer(step)

    def await_booking(self):
        wait_until(lambda: [run["booked"] for run in self.report()["runs"]] == [True])

    @property
    def shelf(self):
        """The run that the copies make. It need not be there yet."""
        return next(self.store.glob("run-*"), self.store / "none")

    def listed(self):
        return listed(self.shelf) if self.shelf.exists() else []

    def await_only(self, steps):
        """Until nothing is left of any other."""
        wait_until(lambda: steps_in(self.names()) == steps and self.listed() == steps)

    def seed(self, step=None):
        """Of a copy, read as a run of its own."""
        return loaded_seed(self.shelf, step)

    def crossed_bytes(self):
        return sum(each.bytes for each in self.link.requests if ".safetensors" in each.path)

    def names(self):
        """Of all in the store, which the node may be changing meanwhile."""
        while True:
            with contextlib.suppress(FileNotFoundError):
                return names_in(self.store)
