"""A mock of AWS's credential services on loopback. The keys that it hands out are real ones, made
by MinIO's STS, so that a request signed with them is really checked."""

import functools
import json
import urllib.parse
from datetime import UTC, datetime, timedelta

from support import faults
from support.faults import Origin, Reply, Request
from support.minio import Minio
from support.servers import Server

ROLES = "/latest/meta-data/iam/security-credentials/"


def key_id_of(request: Request) -> str | None:
    header = request.headers["authorization"]
    return header and header.partition("Credential=")[2].partition("/")[0]


@functools.cache
def _sts_client_of(minio: Minio):
    return minio.make_client("sts")


class CredentialService(Server):
    """Instance metadata, a container's service at /container, and STS's web identity at /. The last
    two want `token`. `issued` has the id of every key that was handed out."""

    def __init__(self, minio: Minio):
        super().__init__()
        self.token = "first-hidden-token"
        self.life_seconds = 3600
        self.wants_session = True
        self.issued: list[str] = []
        self._expired: set[str] = set()
        self._sts = _sts_client_of(minio)

    def issue(self) -> dict[str, str]:
        reply = self._sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test")
        expiry = datetime.now(UTC) + timedelta(seconds=self.life_seconds)

        self.issued.append(reply["Credentials"]["AccessKeyId"])
        return {**reply["Credentials"], "Expiration": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}

    def expire(self) -> None:
        self._expired.update(self.issued)

    def refuse_expired(self, request: Request, origin: Origin) -> Reply:
        """A fault for S3's proxy: MinIO's own keys live for at least 15 minutes."""
        if key_id_of(request) in self._expired:
            return faults.answer(400, "ExpiredToken")(request, origin)
        return origin(request)

    def origin(self, request: Request) -> Reply:
        if request.method == "POST":
            return self._trade_identity(dict(urllib.parse.parse_qsl(request.body.decode())))
        if request.path == "/container":
            return self._keys() if request.headers["authorization"] == self.token else Reply(401)
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            timed = request.headers["x-aws-ec2-metadata-token-ttl-seconds"]
            return Reply(200, body=b"session") if timed else Reply(400)

        if self.wants_session and request.headers["x-aws-ec2-metadata-token"] != "session":
            return Reply(401)
        if request.path == ROLES:
            return Reply(200, body=b"trainer+role\n")
        return self._keys() if request.path == f"{ROLES}trainer+role" else Reply(404)

    def _keys(self) -> Reply:
        keys = self.issue()
        keys["Token"] = keys.pop("SessionToken")
        return Reply(200, body=json.dumps(keys).encode())

    def _trade_identity(self, form: dict[str, str]) -> Reply:
        assert form["Action"] == "AssumeRoleWithWebIdentity"
        assert form["RoleArn"]
        assert form["RoleSessionName"]

        if form["WebIdentityToken"] != self.token:
            error = f"<Code>InvalidIdentityToken</Code><Message>{form}</Message>"
            return Reply(
                400, body=f"<ErrorResponse><Error>{error}</Error></ErrorResponse>".encode()
            )

        text = "".join(f"<{name}>{value}</{name}>" for name, value in self.issue().items())
        for name in ["Credentials", f"{form['Action']}Result", f"{form['Action']}Response"]:
            text = f"<{name}>{text}</{name}>"
        return Reply(200, body=text.encode())
