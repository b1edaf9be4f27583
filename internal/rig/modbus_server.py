"""Serves Modbus with pymodbus. The first line of its input is JSON; see ModbusOptions in pymodbus.go."""

import asyncio
import json
import struct
import sys
from typing import Any

from pymodbus.datastore import ModbusServerContext, ModbusSlaveContext, ModbusSparseDataBlock
from pymodbus.framer.rtu_framer import ModbusRtuFramer
from pymodbus.framer.socket_framer import ModbusSocketFramer
from pymodbus.payload import BinaryPayloadBuilder
from pymodbus.server.async_io import ModbusSerialServer, ModbusTcpServer

TABLES = {"coil": "co", "discrete": "di", "holding": "hr", "input": "ir"}
# The order of the bytes in a register, and of the registers.
ORDERS = {"ABCD": ">>", "CDAB": "><", "BADC": "<>", "DCBA": "<<"}


def cells(value: dict[str, Any]) -> list[int]:
    """Has pymodbus lay out a value."""
    kind, text = value["Type"] or "16bit_uint", value["Value"]
    if kind == "bit":
        return [int(text)]
    builder = BinaryPayloadBuilder(None, *ORDERS[value["Order"] or "ABCD"])
    parse = str if kind == "string" else float if kind.endswith("float") else int
    getattr(builder, "add_" + kind)(parse(text))
    return [struct.unpack(">H", register)[0] for register in builder.build()]


def context(values: list[dict[str, Any]]) -> ModbusServerContext:
    """Only the addresses that are given exist."""
    units: dict[int, dict[str, dict[int, int]]] = {}
    for value in values:
        tables = units.setdefault(value["Unit"] or 1, {name: {65536: 0} for name in TABLES.values()})
        tables[TABLES[value["Table"] or "holding"]].update(enumerate(cells(value), value["Address"]))
    slaves = {
        unit: ModbusSlaveContext(zero_mode=True, **{name: ModbusSparseDataBlock(t) for name, t in tables.items()})
        for unit, tables in units.items()
    }
    return ModbusServerContext(slaves, single=False)


async def serve(options: dict[str, Any]) -> None:
    store = context(options["Values"])
    if options["Port"]:
        line = ModbusSerialServer(store, ModbusRtuFramer, port=options["Port"], ignore_missing_slaves=True)
        await line.start()
    else:
        host, port = options["Addr"].split(":")
        framer = ModbusRtuFramer if options["RTU"] else ModbusSocketFramer
        server = ModbusTcpServer(store, framer, address=(host, int(port)), allow_reuse_address=True)
        serving = asyncio.create_task(server.serve_forever())
        await asyncio.wait([serving, server.serving], return_when=asyncio.FIRST_COMPLETED)
    print("ready", flush=True)
    # It ends with the process that started it.
    await asyncio.get_running_loop().run_in_executor(None, sys.stdin.read)


asyncio.run(serve(json.loads(sys.stdin.readline())))
