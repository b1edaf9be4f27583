"""An OPC UA server for tests. It takes its options as JSON, and then runs each line of its input as Python."""

import ast
import asyncio
import datetime as dt
import inspect
import json
import logging
import sys
import time
from pathlib import Path
from typing import Any

from asyncua import Node, Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

options: dict[str, Any] = json.loads(sys.argv[1])
folder = Path(options["Dir"])
server: Server
index: int
nodes: dict[str, Node] = {}


class Users:
    """Admits anyone anonymous, one password, and the certificates in the folder users."""

    def get_user(
        self, _: InternalServer, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        if username is not None:
            admitted = (username, password) == ("operator", options["Password"])
        else:
            admitted = not options["Password"] or certificate in certificates("users")
        return User(role=UserRole.User) if admitted else None


def certificates(name: str) -> list[bytes]:
    return [file.read_bytes() for file in (folder / name).glob("*")]


async def check_client(certificate: x509.Certificate, client: ua.ApplicationDescription) -> None:
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    if client.ApplicationUri not in names.get_values_for_type(x509.UniformResourceIdentifier):
        raise ServiceError(ua.StatusCodes.BadCertificateUriInvalid)
    if options["ChecksClients"] and certificate.public_bytes(serialization.Encoding.DER) not in certificates("clients"):
        raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)


def make_certificate() -> None:
    key = rsa.generate_private_key(65537, options["KeyBits"] or 2048)
    name = x509.Name.from_rfc4514_string("CN=oven")
    start, end = dt.datetime(2020, 1, 1), dt.datetime(2040, 1, 1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(key, hashes.SHA256())
    der, plain = serialization.Encoding.DER, serialization.NoEncryption()
    (folder / "key.der").write_bytes(key.private_bytes(der, serialization.PrivateFormat.PKCS8, plain))
    (folder / "server.der").write_bytes(made.public_bytes(der))


async def put(name: str, *values: Any, kind: str = "", status: int = 0, age: float | None = 0) -> None:
    """Gives a variable each value in turn, as of age seconds ago, or with no time. A dotted name makes objects."""
    for value in values:
        variant = ua.Variant(value, ua.VariantType[kind] if kind else None)
        at = None if age is None else dt.datetime.now(dt.UTC) - dt.timedelta(seconds=age)
        if name not in nodes:
            above, _, own = name.rpartition(".")
            nodes[name] = await (await parent(above)).add_variable(ua.NodeId(name, index), f"{index}:{own}", variant)
        await server.write_attribute_value(nodes[name].nodeid, ua.DataValue(variant, ua.StatusCode(status), at))


async def parent(name: str) -> Node:
    if name and name not in nodes:
        above, _, own = name.rpartition(".")
        nodes[name] = await (await parent(above)).add_object(ua.NodeId(name, index), f"{index}:{own}")
    return nodes[name] if name else server.nodes.objects


async def remove(name: str) -> None:
    await server.delete_nodes([nodes.pop(name)])


async def churn(names: list[str], rate: int, seconds: float) -> int:
    """Changes the variables in turn, at that rate or as fast as it can. Returns the number of changes."""
    start, done = time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < seconds:
        for _ in range(min(int(elapsed * rate) - done, 1000)):
            done += 1
            await put(names[done % len(names)], float(done), kind="Double")
        await asyncio.sleep(0.001)
    return done


async def run(code: str) -> Any:
    """Runs Python, which may await. Returns the variable result, if it sets that."""
    running = eval(compile(code, "test", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), globals())
    if inspect.iscoroutine(running):
        await running
    return globals().pop("result", "")


async def main() -> None:
    global server, index
    logging.disable(logging.CRITICAL)
    server = Server(user_manager=Users())
    await server.init()
    server.set_endpoint("opc.tcp://" + options["Addr"])
    if not (folder / "server.der").exists():
        make_certificate()
    await server.load_certificate(folder / "server.der")
    await server.load_private_key(folder / "key.der")
    server.set_certificate_validator(check_client)
    if options["Policies"]:
        server.set_security_policy([ua.SecurityPolicyType[name] for name in options["Policies"]])
    for uri in options["Namespaces"] or []:
        await server.register_namespace(uri)
    index = await server.register_namespace("urn:plant")
    await run(options["Setup"])
    async with server:
        print("ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(await run(json.loads(line)), flush=True)


asyncio.run(main())
